import uuid
from collections.abc import Sequence
from typing import Any

from django.contrib.auth.decorators import login_required
from django.contrib.auth.models import User
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import render
from django.template.loader import render_to_string
from django.utils.safestring import SafeString

from agents.base import FALLBACK
from agents.llm.provider import has_default_model
from agents.models import AgentConfig
from hubsite.pages import markdown
from routing.access import login_access
from routing.models import Conversation, Decision
from routing.request import MAX_MESSAGE_CHARS

SIDEBAR_LENGTH = 200
STARTER_PROMPTS = 6


@login_required
def page(request: HttpRequest) -> HttpResponse:
    assert isinstance(request.user, User)
    caller = login_access(request.user).caller
    conversation = None
    if name := request.GET.get("c"):
        conversation = Conversation.objects.filter(pk=Conversation.pk_for(caller, name)).first()
        if not conversation:
            raise Http404
    agents = list(AgentConfig.objects.filter(enabled=True, routed=True).exclude(name=FALLBACK))
    exchanges = conversation.exchanges.all() if conversation else []
    thumbs = dict(Decision.objects.filter(pk__in=[each.decision for each in exchanges]).values_list("pk", "good"))
    context = {
        "conversations": Conversation.objects.filter(owner=caller.id)[:SIDEBAR_LENGTH],
        "conversation": conversation,
        "exchanges": [
            (exchange.message, render_reply(exchange.parts, exchange.decision, thumbs.get(exchange.decision)))
            for exchange in exchanges
        ],
        "prompts": [(agent.name, agent.examples[0]) for agent in agents if agent.examples][:STARTER_PROMPTS],
        "needs_model": not has_default_model() and any(a.kind == "llm" and not a.provider_id for a in agents),
        "max_chars": MAX_MESSAGE_CHARS,
    }
    return render(request, "hub/chat.html", context)


def render_reply(
    parts: Sequence[dict[str, Any]], decision: uuid.UUID, good: bool | None = None, *, live: bool = False
) -> SafeString:
    """`live` is for a reply that is still being written."""
    shown = [part | {"html": markdown.render(part["response"])} for part in parts]
    return render_to_string("hub/reply.html", {"parts": shown, "decision": decision, "good": good, "live": live})
