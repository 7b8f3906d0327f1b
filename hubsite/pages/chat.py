import uuid
from collections.abc import Sequence

from django.contrib.auth.views import redirect_to_login
from django.core.exceptions import PermissionDenied
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.template.loader import render_to_string
from django.urls import reverse
from django.utils.safestring import SafeString
from django.views.decorators.http import require_POST

from agents.base import FALLBACK
from agents.kinds.llm.provider import has_default_model
from agents.models import AgentConfig
from agents.support.text import excerpt, storable
from hubsite.auth import visitors
from hubsite.http.hub_bridge import on_hub
from hubsite.pages import markdown
from routing.models import Approval, Conversation, Decision
from routing.models.records import ExchangePart
from routing.models.states import CallStatus
from routing.pipeline.draft import PART_SEPARATOR
from routing.pipeline.request import MAX_MESSAGE_CHARS
from routing.support.inputs import MAX_ID_CHARS

SIDEBAR_LENGTH = 200
STARTER_PROMPTS = 6


def page(request: HttpRequest) -> HttpResponse:
    visitors.welcome(request)
    if not (access := visitors.chat_access(request)):
        return redirect_to_login(request.get_full_path())
    # A conversation is stored with its first reply, so one that is not there may be on its way.
    name = storable(request.GET.get("c", ""))[:MAX_ID_CHARS]
    conversation = Conversation.objects.filter(pk=Conversation.pk_for(access.caller, name)).first()
    usable = [
        agent for agent in AgentConfig.objects.filter(enabled=True).exclude(name=FALLBACK) if access.reaches(agent.name)
    ]
    agents = [agent for agent in usable if agent.routed]
    exchanges = list(conversation.exchanges.all()) if conversation else []
    if unlogged := {each.pk for each in exchanges if not each.message}:
        on_hub(lambda hub: hub.services.unlogged.restore(exchanges))
    thumbs = dict(Decision.objects.filter(pk__in=[each.decision for each in exchanges]).values_list("pk", "good"))
    is_staff = request.user.is_staff
    context = {
        "conversations": Conversation.objects.filter(owner=access.caller.id)[:SIDEBAR_LENGTH],
        "conversation": conversation,
        "name": name,
        "choices": [agent.name for agent in usable],
        "exchanges": [
            (
                each,
                render_reply(
                    each.parts,
                    each.decision,
                    good=thumbs.get(each.decision),
                    is_staff=is_staff,
                    typed=each.typed and bool(each.message),
                    fleeting=each.pk in unlogged and bool(each.message),
                ),
            )
            for each in exchanges
        ],
        "prompts": [(agent.name, agent.examples[0]) for agent in agents if agent.examples][:STARTER_PROMPTS],
        "needs_model": not has_default_model() and any(a.kind == "llm" and not a.provider_id for a in agents),
        "max_chars": MAX_MESSAGE_CHARS,
    }
    return render(request, "hub/chat.html", context)


@require_POST
def rename(request: HttpRequest) -> HttpResponse:
    if title := excerpt(storable(request.POST.get("title", "")), 200):
        _own(request).update(title=title)
    return redirect(reverse("chat", query={"c": request.POST.get("c", "")}))


@require_POST
def delete(request: HttpRequest) -> HttpResponse:
    _own(request).delete()
    return redirect("chat")


def _own(request: HttpRequest) -> QuerySet[Conversation]:
    if not (access := visitors.chat_access(request)):
        raise PermissionDenied
    return Conversation.objects.filter(pk=Conversation.pk_for(access.caller, request.POST.get("c", "")))


def render_reply(
    parts: Sequence[ExchangePart],
    decision: uuid.UUID,
    *,
    is_staff: bool,
    good: bool | None = None,
    typed: bool = True,
    live: bool = False,
    fleeting: bool = False,
) -> SafeString:
    """A `live` reply is still being written, and a `fleeting` one is unlogged. Only a `typed` one can be retried."""
    shown = [
        dict(part) | {"html": markdown.render(part.response), "approvals": [] if live else _approvals(part)}
        for part in parts
    ]
    calls = [call for part in parts for call in part.calls]
    acted = any(call.acted or call.status == CallStatus.WAITING for call in calls)
    context = {
        "parts": shown,
        "decision": decision,
        "good": good,
        "live": live,
        "fleeting": fleeting,
        "may_decide": is_staff,
        "may_retry": typed and not acted,
        "text": "" if live else PART_SEPARATOR.join(part.response for part in parts),
    }
    return render_to_string("hub/reply.html", context)


def _approvals(part: ExchangePart) -> list[Approval]:
    ids = [call.id for call in part.calls if call.status == CallStatus.WAITING]
    if not ids:
        return []
    return list(Approval.objects.filter(pk__in=ids).select_related("call").reverse())
