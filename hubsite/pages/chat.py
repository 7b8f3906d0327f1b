import uuid
from collections.abc import Sequence
from typing import Any

from django.contrib.auth.views import redirect_to_login
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import render
from django.template.loader import render_to_string
from django.utils.safestring import SafeString

from agents.base import FALLBACK
from agents.llm.provider import has_default_model
from agents.models import AgentConfig
from hubsite import visitors
from hubsite.pages import markdown
from routing.gate.states import CallStatus
from routing.models import Approval, Conversation, Decision
from routing.request import MAX_MESSAGE_CHARS

SIDEBAR_LENGTH = 200
STARTER_PROMPTS = 6


def page(request: HttpRequest) -> HttpResponse:
    visitors.welcome(request)
    if not (access := visitors.chat_access(request)):
        return redirect_to_login(request.get_full_path())
    conversation = None
    if name := request.GET.get("c"):
        conversation = Conversation.objects.filter(pk=Conversation.pk_for(access.caller, name)).first()
        if not conversation:
            raise Http404
    routed = AgentConfig.objects.filter(enabled=True, routed=True).exclude(name=FALLBACK)
    agents = [agent for agent in routed if access.reaches(agent.name)]
    exchanges = conversation.exchanges.all() if conversation else []
    thumbs = dict(Decision.objects.filter(pk__in=[each.decision for each in exchanges]).values_list("pk", "good"))
    is_staff = request.user.is_staff
    context = {
        "conversations": Conversation.objects.filter(owner=access.caller.id)[:SIDEBAR_LENGTH],
        "conversation": conversation,
        "exchanges": [
            (each, render_reply(each.parts, each.decision, good=thumbs.get(each.decision), is_staff=is_staff))
            for each in exchanges
        ],
        "prompts": [(agent.name, agent.examples[0]) for agent in agents if agent.examples][:STARTER_PROMPTS],
        "needs_model": not has_default_model() and any(a.kind == "llm" and not a.provider_id for a in agents),
        "max_chars": MAX_MESSAGE_CHARS,
    }
    return render(request, "hub/chat.html", context)


def render_reply(
    parts: Sequence[dict[str, Any]],
    decision: uuid.UUID,
    *,
    is_staff: bool,
    good: bool | None = None,
    live: bool = False,
) -> SafeString:
    """`live` is for a reply that is still being written."""
    shown = [
        part | {"html": markdown.render(part["response"]), "approvals": [] if live else _approvals(part)}
        for part in parts
    ]
    context = {"parts": shown, "decision": decision, "good": good, "live": live, "may_decide": is_staff}
    return render_to_string("hub/reply.html", context)


def _approvals(part: dict[str, Any]) -> list[Approval]:
    ids = [call["id"] for call in part["calls"] if call["status"] == CallStatus.WAITING]
    return list(Approval.objects.filter(pk__in=ids).select_related("call").reverse()) if ids else []
