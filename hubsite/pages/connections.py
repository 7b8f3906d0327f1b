"""A person's own accounts at MCP servers: connecting one, going on afterwards, and disconnecting."""

import uuid
from contextlib import aclosing, suppress
from typing import Any

from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.contrib.auth.models import User
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseRedirect
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.utils.crypto import constant_time_compare, salted_hmac
from django.views.decorators.http import require_GET, require_POST

from agents.errors import Refusal
from agents.models import AccountRecord, McpServer
from agents.tool_errors import ToolError
from agents.tools import catalogue
from agents.tools.asker import Asker
from agents.tools.mcp.account import Account, CannotConnect
from hubsite.consumers.chat import DOOR
from hubsite.http import hosts
from hubsite.http.hub_bridge import on_hub, wait_on_hub
from routing.access.allowances import login_access, login_caller
from routing.access.holders import holder_for
from routing.errors import Conflict, Forbidden, Rejected
from routing.gate.connections import holder_behind
from routing.hub import Hub
from routing.models import Conversation, ToolCall
from routing.models.states import GateVerdict
from routing.request.retry import request_after_connecting


@login_required
@require_GET
def page(request: HttpRequest) -> HttpResponse:
    """List the servers. With `call`, this is the link in a reply, and it leads with the server which that needs."""
    call = _call_of(request, request.GET.get("call", ""))
    servers = [_describe(request, server, call) for server in McpServer.objects.filter(auth="oauth")]
    context = {
        "servers": servers,
        "call": call,
        "has_expired": "call" in request.GET and not call,
        "needed": next((each for each in servers if call and each["name"] == call.server), None),
        "can_go_on": call and _is_in_own_chat(request, call),
    }
    return render(request, "hub/connections.html", context)


@login_required
@require_GET
def connect(request: HttpRequest, name: str) -> HttpResponse:
    """Send the person to consent. It is a link, since the pages' policy lets no form lead to another site."""
    account = _account(request, name)
    call = _call_of(request, request.GET.get("call", ""))
    if not constant_time_compare(request.GET.get("proof", ""), _proof(request)):
        return _back(call)
    origin, session = hosts.own_origin(request), _session(request)
    data = {"call": call.id.hex if call else ""}
    try:
        return HttpResponseRedirect(wait_on_hub(lambda hub: account.start(origin, session, data)))
    except CannotConnect as error:
        messages.error(request, f"{name} was not connected. {error}")
        return _back(call)


@login_required
@require_GET
def callback(request: HttpRequest, name: str, issuer: str = "") -> HttpResponse:
    account = _account(request, name)
    address, session = hosts.own_origin(request) + request.get_full_path(), _session(request)
    caller = login_caller(_user(request))

    async def finish(hub: Hub) -> str:
        data = await account.finish(address, session)
        with hub.services.resources.active(), suppress(ToolError, Refusal):  # their first call lists them otherwise
            await catalogue.list_for(account.spec, Asker(caller.id, caller.name, person=account.store.person))
        await hub.services.config.refresh()
        return str(data["call"])

    try:
        call = wait_on_hub(finish)
    except CannotConnect as error:
        messages.error(request, f"{name} was not connected. {error}")
        return _back(None)
    return _back(_call_of(request, call))


@login_required
@require_POST
def disconnect(request: HttpRequest, name: str) -> HttpResponse:
    account = _account(request, name)
    if wait_on_hub(lambda hub: account.disconnect()):
        messages.success(request, f"Disconnected from {name}, which has revoked the hub's access.")
    else:
        messages.success(request, f"Disconnected from {name}. It may still list the hub among your apps.")
    return _back(None)


@login_required
@require_POST
def go_on(request: HttpRequest) -> HttpResponse:
    """Take up the message that needed the connection, and show its conversation. A second click only shows it."""
    call = _call_of(request, request.POST.get("call", ""))
    if not (call and _is_in_own_chat(request, call)):
        raise Http404
    access = login_access(_user(request))

    async def begin(hub: Hub) -> None:
        await hub.services.config.refresh()
        await hub.services.conversations.require_idle(access.caller, call.conversation)
        asked = await request_after_connecting(access, DOOR, call, hub.services.unlogged)
        reply = hub.services.live_replies.start(hub.handle(asked))
        async with aclosing(reply.watch(lambda: 0)) as drafts:
            await anext(drafts, None)  # it has been admitted, so the page will find it

    try:
        with suppress(Conflict):
            wait_on_hub(begin)
    except Rejected as error:
        messages.error(request, str(error))
        return _back(call)
    return redirect(reverse("chat", query={"c": call.conversation}))


def _describe(request: HttpRequest, server: McpServer, call: ToolCall | None) -> dict[str, Any]:
    account = Account(server.spec(), holder_for(_user(request).pk))
    tokens = account.store.records().filter(key=AccountRecord.TOKENS).first()
    works = False
    if tokens:
        with suppress(CannotConnect):
            works = not on_hub(lambda hub: account.has_lapsed())
    query = {"proof": _proof(request)}
    if call and call.server == server.name:
        query["call"] = call.id.hex
    return {
        "name": server.name,
        "url": server.url,
        "since": tokens and tokens.created,
        "works": works,
        "connect_url": reverse("connection-start", args=[server.name], query=query),
    }


def _call_of(request: HttpRequest, named: str) -> ToolCall | None:
    """Return the call that a link was made for, if it is still stored. Refuse anyone but its person."""
    try:
        call = ToolCall.objects.filter(pk=uuid.UUID(named), verdict=GateVerdict.NOT_CONNECTED).first()
    except ValueError:
        return None
    if call and holder_behind(call) != holder_for(_user(request).pk):
        raise Forbidden("This link was made for someone else. Sign in as the person who asked.")
    return call


def _is_in_own_chat(request: HttpRequest, call: ToolCall) -> bool:
    caller = login_caller(_user(request))
    conversation = Conversation.objects.filter(pk=Conversation.pk_for(caller, call.conversation))
    return call.owner == caller.id and conversation.exists()


def _account(request: HttpRequest, name: str) -> Account:
    server = get_object_or_404(McpServer, name=name, auth="oauth")
    return Account(server.spec(), holder_for(_user(request).pk))


def _user(request: HttpRequest) -> User:
    assert isinstance(request.user, User)
    return request.user


def _session(request: HttpRequest) -> str:
    return request.session.session_key or ""


def _proof(request: HttpRequest) -> str:
    """Return what shows that a click came from the hub's own page, so that no other site can connect an account."""
    return salted_hmac("connect an account", _session(request), algorithm="sha256").hexdigest()


def _back(call: ToolCall | None) -> HttpResponse:
    return redirect(reverse("connections", query={"call": call.id.hex} if call else None))
