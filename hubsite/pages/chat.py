import re
from typing import Any

from django.contrib import messages
from django.contrib.auth.views import redirect_to_login
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.utils.crypto import salted_hmac
from django.views.decorators.http import require_POST

from agents import starter
from agents.base import FALLBACK, Caller
from agents.files import MAX_FILE_BYTES, MAX_FILES
from agents.kinds.registry import lacks_default_model
from agents.models import AgentConfig
from agents.support.text import excerpt, storable
from hubsite.auth import visitors
from hubsite.http.hub_bridge import on_hub
from hubsite.pages.thread import thread_of
from routing.access.rights import NO_ACCESS
from routing.errors import Conflict
from routing.files.uploads import total_bytes_for
from routing.hub import Hub
from routing.journal.search.conversations import conversations_of
from routing.marks.masking import Secrets
from routing.models import Conversation
from routing.request.request import MAX_MESSAGE_CHARS
from routing.support.inputs import MAX_ID_CHARS

SIDEBAR_LENGTH = 50
STARTER_PROMPTS = 6


def page(request: HttpRequest) -> HttpResponse:
    visitors.welcome(request)
    access = visitors.chat_access(request)
    if not access:
        return redirect_to_login(request.get_full_path())
    name, conversation = _opened(request, access.caller)
    enabled = AgentConfig.objects.filter(enabled=True).exclude(name=FALLBACK)
    usable = [agent for agent in enabled if access.reaches(agent.name)]
    routed = [agent for agent in usable if agent.routed]
    needs_model = lacks_default_model(agent.spec() for agent in routed)
    prompts = [(agent.name, agent.examples[0]) for agent in routed if agent.examples][:STARTER_PROMPTS]
    if not needs_model:
        prompts += _teamwork_prompts(routed)
    before = _number(request, "before")
    thread = None
    if conversation:
        thread = thread_of(conversation, access.caller, is_staff=request.user.is_staff, before=before)
    context = {
        **_sidebar(access.caller),
        "conversation": conversation,
        "name": name,
        "has_allowance": access.has_allowance,
        "no_access": NO_ACCESS,
        "choices": [agent.name for agent in usable],
        "thread": thread,
        "is_earlier_page": before is not None,
        "viewer": salted_hmac("chat viewer", access.caller.id).hexdigest(),
        "prompts": prompts,
        "needs_model": needs_model,
        "max_chars": MAX_MESSAGE_CHARS,
        "file_limits": {"count": MAX_FILES, "each": MAX_FILE_BYTES, "total": total_bytes_for(access.caller)},
    }
    return render(request, "hub/chat.html", context)


def _teamwork_prompts(routed: list[AgentConfig]) -> list[tuple[str, str]]:
    """Return the prompts that show the starter's hand-over and its consultation, if the hub still has those."""
    agents = {agent.name: agent for agent in routed}
    analyst = agents.get("analyst")
    prompts = []
    if analyst and "writer" in agents and "writer" in analyst.hands_over_to:
        prompts.append(("analyst hands over to writer", starter.HAND_OVER_PROMPT))
    if analyst and "research" in agents and "research" in analyst.consults:
        prompts.append(("analyst consults research", starter.CONSULTATION_PROMPT))
    return prompts


def conversation_list(request: HttpRequest) -> HttpResponse:
    """Render a page of the sidebar, or of what a search finds, with the open conversation's title."""
    if "text/html" in request.headers.get("Accept", ""):  # opened as a page, where its links would lead nowhere
        return redirect("chat")
    caller = _caller(request)
    name, conversation = _opened(request, caller)
    context = _sidebar(caller, storable(request.GET.get("q", "")), _number(request, "skip") or 0)
    return render(request, "hub/conversations.html", context | {"name": name, "conversation": conversation})


def _opened(request: HttpRequest, caller: Caller) -> tuple[str, Conversation | None]:
    """Return the name in the address, and its conversation. That is stored only once its first message is routed."""
    name = storable(request.GET.get("c", ""))[:MAX_ID_CHARS]
    return name, Conversation.objects.filter(pk=Conversation.pk_for(caller, name)).first()


def _sidebar(caller: Caller, search: str = "", skip: int = 0) -> dict[str, Any]:
    found = list(conversations_of(caller, search)[skip : skip + SIDEBAR_LENGTH + 1])
    next_skip = skip + SIDEBAR_LENGTH if len(found) > SIDEBAR_LENGTH else None
    return {"conversations": found[:SIDEBAR_LENGTH], "search": search, "next_skip": next_skip}


def _number(request: HttpRequest, name: str) -> int | None:
    text = request.GET.get(name, "")
    return int(text) if re.fullmatch("[0-9]{1,15}", text) else None


@require_POST
def rename(request: HttpRequest) -> HttpResponse:
    name = request.POST.get("c", "")
    typed = storable(request.POST.get("title", ""))[:4000]
    title = excerpt(Secrets().mask(typed), 200)
    if title:
        Conversation.objects.filter(pk=Conversation.pk_for(_caller(request), name)).update(title=title)
    return redirect(reverse("chat", query={"c": name}))


@require_POST
def delete(request: HttpRequest) -> HttpResponse:
    caller = _caller(request)
    name = request.POST.get("c", "")

    async def delete_and_tell_other_tabs(hub: Hub) -> None:
        await hub.delete_conversation(caller, name)
        hub.services.feed.conversation(caller.id, name)

    try:
        on_hub(delete_and_tell_other_tabs)
    except Conflict as conflict:
        messages.error(request, str(conflict))
        return redirect(reverse("chat", query={"c": name}))
    return redirect("chat")


def _caller(request: HttpRequest) -> Caller:
    access = visitors.chat_access(request)
    if not access:
        raise PermissionDenied
    return access.caller
