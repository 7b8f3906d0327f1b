"""Finds who a call is for, and refuses one that needs an account which its asker has not connected."""

import uuid
from dataclasses import replace

from django.conf import settings

from agents.models import AccountRecord
from agents.tool_errors import NotConnected
from agents.tools.asker import Asker
from agents.tools.registry import RegisteredTool
from routing.access.accounts import current_access
from routing.access.callers import CallerId
from routing.access.holders import holder_of, why_no_person
from routing.gate.judge import ACCESS_LOST, Judgement
from routing.models import ToolCall
from routing.models.states import GateVerdict


def named_asker(call: ToolCall) -> Asker:
    """Go by the stored call, so that after an approval it is still who asked and not who approved."""
    return Asker(call.owner, call.user or call.caller)


def look_up_asker(call: ToolCall, tool: RegisteredTool) -> Asker | Judgement:
    """Return the asker as they are at this moment, with their own groups, or else why the call is refused."""
    access = current_access(CallerId.parse(call.owner))
    if access is None:
        return ACCESS_LOST
    asker = replace(named_asker(call), caller=replace(access.caller, user=call.user))
    if not tool.account_at:
        return asker
    person = holder_of(access)
    if person is None:
        reason = f"{tool.account_at} works with each person's own account, and {why_no_person(access)}"
        return Judgement(GateVerdict.NO_PERSON, reason)
    tokens = AccountRecord.objects.filter(server__name=tool.account_at, user=person, key=AccountRecord.TOKENS)
    return replace(asker, person=person) if tokens.exists() else not_connected(call)


def not_connected(call: ToolCall) -> Judgement:
    message = f"{NotConnected(call.server)}. Connect it at {link_for(call.id)} and try again"
    return Judgement(GateVerdict.NOT_CONNECTED, message)


def link_for(call: uuid.UUID) -> str:
    """Return the link to connect for a call. It holds no secret: the page asks who is signed in."""
    return f"{settings.HUB_SERVED_URL}/connections/?call={call.hex}"


def holder_behind(call: ToolCall) -> int | None:
    """Return the one person for whom the call's link works."""
    access = current_access(CallerId.parse(call.owner))
    return holder_of(access) if access else None
