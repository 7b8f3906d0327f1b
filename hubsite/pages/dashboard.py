from django.core.exceptions import PermissionDenied
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_POST

from agents.kinds.llm.provider import has_default_model
from agents.models import AgentConfig
from hubsite.auth.staff import staff_only
from hubsite.http.hub_bridge import current_hub
from routing.admin.agents import set_enabled
from routing.classify.router_model import ROUTER
from routing.models import Breaker
from routing.models.outcome import Outcome
from routing.stats.status import PERIODS


@staff_only
def page(request: HttpRequest) -> HttpResponse:
    hub, period = current_hub(), request.GET.get("period")
    context = {
        "encoder_warning": hub.encoder_warning,
        "needs_model": not has_default_model()
        and any(a.kind == "llm" and not a.provider for a in hub.snapshot.agents.values()),
        "periods": PERIODS,
        "period": period if period in PERIODS else "1h",
        "agents": list(hub.snapshot.agents),
        "outcomes": list(Outcome),
    }
    return render(request, "hub/dashboard.html", context)


@staff_only
@require_POST
def operate(request: HttpRequest) -> HttpResponse:
    """The buttons on an agent's card. They take the same permissions as the admin."""
    name, action = request.POST.get("agent", ""), request.POST.get("action")
    if name not in (*current_hub().snapshot.agents, ROUTER) or action not in ("open", "reset", "enable", "disable"):
        raise Http404
    if not request.user.has_perm(
        "routing.change_breaker" if action in ("open", "reset") else "agents.change_agentconfig"
    ):
        raise PermissionDenied
    if action in ("open", "reset"):
        (Breaker.force_open if action == "open" else Breaker.reset)(name, request.user.get_username())
    else:
        set_enabled(request, AgentConfig.objects.filter(name=name), enabled=action == "enable")
    current_hub()
    return HttpResponse(status=204)
