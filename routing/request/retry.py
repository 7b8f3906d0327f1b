"""Answering a conversation's last message again, in that message's own context."""

import uuid

from agents.support import database
from routing.access.rights import Access
from routing.classify.intent import Stage
from routing.conversations.unlogged import UnloggedText
from routing.errors import Conflict
from routing.models import Conversation, Exchange, ToolCall
from routing.request import notices
from routing.request.request import Door, HubRequest


def can_retry(exchange: Exchange) -> bool:
    """Return whether the message can be answered again. The caller must check that it is the newest."""
    if exchange.is_withheld or exchange.unanswered:  # nothing tells what was done for a message that has no reply
        return False
    if not all(file.id for file in exchange.files):  # most refused messages' files are not kept
        return False
    return exchange.typed and not any(part.may_have_acted for part in exchange.parts)


async def retry_request(
    access: Access, door: Door, conversation: str, decision: uuid.UUID, agent: str, unlogged: UnloggedText
) -> HubRequest:
    """Return the request that repeats a decision's message. With no `agent`, it goes the way that it went before."""
    newest = await _newest(access, conversation, unlogged)
    if not (newest and newest.decision == decision and can_retry(newest)):
        raise Conflict("Only the last reply can be retried, and only if it changed nothing.")
    named = [part.intent for part in newest.parts if part.stage == Stage.NAMED]
    if named and not agent:
        agent = named[0]
    files = [file.info() for file in newest.files]
    return HubRequest(access, newest.message, door, conversation, agent, retry_of=decision, files=files)


async def request_after_connecting(access: Access, door: Door, call: ToolCall, unlogged: UnloggedText) -> HubRequest:
    """Return the request that goes on from a call which lacked an account. Nothing that has been done is repeated."""
    newest = await _newest(access, call.conversation, unlogged)
    with_link = [part for part in newest.parts if call.id.hex in part.response] if newest else []
    if not (newest and with_link):
        raise Conflict("The conversation has gone on since then.")
    if can_retry(newest):
        return await retry_request(access, door, call.conversation, newest.decision, "", unlogged)
    # Naming the agent would free an inferred request from the gate's question.
    agent = "" if call.was_inferred else with_link[0].intent
    return HubRequest(access, notices.has_connected(call), door, call.conversation, agent)


async def _newest(access: Access, conversation: str, unlogged: UnloggedText) -> Exchange | None:
    exchanges = Exchange.objects.filter(conversation=Conversation.pk_for(access.caller, conversation))
    newest = await database.run_with_timeout(exchanges.filter(unanswered=False).last)
    if newest:
        await unlogged.restore([newest])
    return newest
