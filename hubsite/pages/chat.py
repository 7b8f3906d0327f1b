import uuid
from collections.abc import Sequence

from django.contrib import messages
from django.contrib.auth.views import redirect_to_login
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.template.loader import render_to_string
from django.urls import reverse
from django.utils.safestring import SafeString
from django.views.decorators.http import require_POST

from agents.base import FALLBACK, Caller
from agents.kinds.llm.provider import has_default_model
from agents.models import AgentConfig
from agents.support.text import excerpt, storable
from hubsite.auth import visitors
from hubsite.http.hub_bridge import on_hub
from hubsite.pages import markdown
from routing.errors import Conflict
from routing.gate.deciders import Decider
from routing.gate.inbox import ApprovalCard, Inbox
from routing.journal.feedback import MAX_COMMENT_CHARS
from routing.models import Approval, Conversation, Decision, Exchange
from routing.models.records import ExchangePart
from routing.models.states import CallStatus
from routing.pipeline.draft import PART_SEPARATOR
from routing.pipeline.request import MAX_MESSAGE_CHARS
from routing.pipeline.retry import can_retry
from routing.support.inputs import MAX_ID_CHARS

SIDEBAR_LENGTH = 200
STARTER_PROMPTS = 6


def page(request: HttpRequest) -> HttpResponse:
    visitors.welcome(request)
    access = visitors.chat_access(request)
    if not access:
        return redirect_to_login(request.get_full_path())
    # A conversation is stored with its first reply, so one that is not there may be on its way.
    name = storable(request.GET.get("c", ""))[:MAX_ID_CHARS]
    conversation = Conversation.objects.filter(pk=Conversation.pk_for(access.caller, name)).first()
    enabled = AgentConfig.objects.filter(enabled=True).exclude(name=FALLBACK)
    usable = [agent for agent in enabled if access.reaches(agent.name)]
    routed = [agent for agent in usable if agent.routed]
    context = {
        "conversations": Conversation.objects.filter(owner=access.caller.id)[:SIDEBAR_LENGTH],
        "conversation": conversation,
        "name": name,
        "choices": [agent.name for agent in usable],
        "exchanges": _rendered_exchanges(conversation, access.caller, request.user.is_staff) if conversation else [],
        "prompts": [(agent.name, agent.examples[0]) for agent in routed if agent.examples][:STARTER_PROMPTS],
        "needs_model": not has_default_model() and any(a.kind == "llm" and not a.provider_id for a in routed),
        "max_chars": MAX_MESSAGE_CHARS,
    }
    return render(request, "hub/chat.html", context)


def _rendered_exchanges(
    conversation: Conversation, caller: Caller, is_staff: bool
) -> list[tuple[Exchange, SafeString]]:
    exchanges = list(conversation.exchanges.all())
    unlogged = {exchange.pk for exchange in exchanges if not exchange.message}
    if unlogged:
        on_hub(lambda hub: hub.services.unlogged.restore(exchanges))
    rated = Decision.objects.filter(pk__in=[each.decision for each in exchanges], good__isnull=False)
    thumbs = {pk: (good, comment) for pk, good, comment in rated.values_list("pk", "good", "comment")}
    rendered = []
    for exchange in exchanges:
        good, comment = thumbs.get(exchange.decision, (None, ""))
        reply = render_reply(
            exchange.parts,
            exchange.decision,
            good=good,
            comment=comment,
            caller=caller,
            is_staff=is_staff,
            may_retry=exchange is exchanges[-1] and can_retry(exchange),
            fleeting=exchange.pk in unlogged and bool(exchange.message),
        )
        rendered.append((exchange, reply))
    return rendered


@require_POST
def rename(request: HttpRequest) -> HttpResponse:
    name = request.POST.get("c", "")
    title = excerpt(storable(request.POST.get("title", "")), 200)
    if title:
        Conversation.objects.filter(pk=Conversation.pk_for(_caller(request), name)).update(title=title)
    return redirect(reverse("chat", query={"c": name}))


@require_POST
def delete(request: HttpRequest) -> HttpResponse:
    caller = _caller(request)
    name = request.POST.get("c", "")
    try:
        on_hub(lambda hub: hub.approvals.delete_conversation(caller, name))
    except Conflict as conflict:
        messages.error(request, str(conflict))
        return redirect(reverse("chat", query={"c": name}))
    return redirect("chat")


def _caller(request: HttpRequest) -> Caller:
    access = visitors.chat_access(request)
    if not access:
        raise PermissionDenied
    return access.caller


def render_reply(
    parts: Sequence[ExchangePart],
    decision: uuid.UUID,
    *,
    caller: Caller,
    is_staff: bool,
    good: bool | None = None,
    comment: str = "",
    may_retry: bool = False,
    live: bool = False,
    fleeting: bool = False,
) -> SafeString:
    """A `live` reply is still being written, and a `fleeting` one is unlogged."""
    shown = [
        dict(part) | {"html": markdown.render(part.response), "approvals": [] if live else _cards(part, caller)}
        for part in parts
    ]
    context = {
        "parts": shown,
        "decision": decision,
        "good": good,
        "comment": comment,
        "max_comment_chars": MAX_COMMENT_CHARS,
        "is_logged": not fleeting and any(part.response or part.error for part in parts),
        "live": live,
        "fleeting": fleeting,
        "is_staff": is_staff,
        "may_retry": may_retry,
        "text": "" if live else PART_SEPARATOR.join(part.response for part in parts),
    }
    return render_to_string("hub/reply.html", context)


def _cards(part: ExchangePart, caller: Caller) -> list[ApprovalCard]:
    ids = [call.id for call in part.calls if call.status == CallStatus.WAITING]
    if not ids:
        return []
    inbox = Inbox(Decider.of(caller))
    approvals = Approval.objects.filter(pk__in=ids).select_related("call").reverse()
    return [inbox.card(approval, is_own=True) for approval in approvals]
