from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_POST

from agents.kinds.registry import lacks_default_model
from hubsite.auth.staff import staff_only
from hubsite.http.hub_bridge import refreshed_hub
from routing.admin.agents import set_enabled
from routing.admin.base import service_for
from routing.classify.router_model import with_router
from routing.config.policy_findings import stored_problems
from routing.doctor.encoder_fit import find_poor_fit
from routing.models import Webhook
from routing.models.outcome import Outcome
from routing.stats.status import PERIODS


@staff_only
def page(request: HttpRequest) -> HttpResponse:
    hub = refreshed_hub()
    period = request.GET.get("period")
    encoder = hub.services.trainer.encoder
    context = {
        "encoder_warning": hub.services.encoder_warning,
        "poor_fit": find_poor_fit(encoder, hub.snapshot.examples) if encoder else None,
        "policy_problems": stored_problems(hub.snapshot.tools),
        "needs_model": lacks_default_model(hub.snapshot.agents.values()),
        "gone_webhooks": [webhook for webhook in Webhook.objects.all() if webhook.is_gone],
        "periods": PERIODS,
        "period": period if period in PERIODS else "1h",
        "agents": list(hub.snapshot.agents),
        "outcomes": list(Outcome),
    }
    return render(request, "hub/dashboard.html", context)


@staff_only
@require_POST
def operate(request: HttpRequest) -> HttpResponse:
    """The buttons on an agent's card."""
    name = request.POST.get("agent", "")
    if name not in with_router(refreshed_hub().snapshot.agents):
        raise Http404
    match request.POST.get("action"):
        case "open":
            service_for(request).force_open(name)
        case "reset":
            service_for(request).reset_breaker(name)
        case "enable" | "disable" as action:
            set_enabled(request, [name], enabled=action == "enable")
        case _:
            raise Http404
    refreshed_hub()
    return HttpResponse(status=204)
