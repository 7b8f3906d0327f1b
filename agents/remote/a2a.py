"""Agents behind A2A 1.0's JSON-RPC binding.

This speaks the protocol through `outbound` and not through the SDK, whose client would not be held to the
hub's size cap and address rule.
"""

import asyncio
import uuid
from collections.abc import AsyncGenerator, AsyncIterator, Mapping
from contextlib import aclosing, suppress
from typing import Any, TypeVar

from pydantic import ValidationError

from agents import addresses, outbound
from agents.base import Agent, Turn
from agents.errors import AgentError, Fault, Refusal
from agents.remote import template
from agents.remote.a2a_wire import Card, Interface, Reply, Result, Update, Wire

CARD_PATH = "/.well-known/agent-card.json"
CANCEL_SECONDS = 2

W = TypeVar("W", bound=Wire)

_WAITING = ("TASK_STATE_INPUT_REQUIRED", "TASK_STATE_AUTH_REQUIRED")
_ENDED = ("TASK_STATE_COMPLETED", "TASK_STATE_FAILED", "TASK_STATE_CANCELED", "TASK_STATE_REJECTED", *_WAITING)
# How servers answer when the task that a message continues has gone or ended.
_STALE_TASK = (-32001, -32004, -32602)

_cards: dict[str, Card] = {}


class _RpcError(AgentError):
    def __init__(self, code: int, message: str) -> None:
        super().__init__(Fault.UPSTREAM, f"A2A error {code}: {message}")
        self.code = code


async def read_card(url: str, headers: Mapping[str, str]) -> Card:
    address = url if url.endswith(".json") else url.rstrip("/") + CARD_PATH
    async with outbound.request("GET", address, headers) as response:
        await outbound.require_ok(response)
        card = _parse(Card, await outbound.read(response))
    _interface(url, card)
    _cards[url] = card
    return card


def _interface(url: str, card: Card) -> Interface:
    """The hub sends its credentials there, so a card may point only at its own origin."""
    usable = [
        i for i in card.supported_interfaces if i.protocol_binding == "JSONRPC" and i.protocol_version[:2] != "0."
    ]
    for interface in usable:
        with suppress(ValueError):
            if addresses.origin(addresses.check_url(interface.url)) == addresses.origin(url):
                return interface
    why = (
        f"points at {usable[0].url}, which is not its own origin"
        if usable
        else "offers no JSON-RPC interface of A2A 1.0"
    )
    raise AgentError(Fault.UNREACHABLE, f"the agent card {why}")


class A2AAgent(Agent):
    """Its context, and a task that waits for input, are kept in `turn.state`."""

    def __init__(self, agent_id: str, url: str, headers: Mapping[str, str]) -> None:
        super().__init__(agent_id)
        self._url, self._templates = url, headers
        self._task, self._last_said = "", ""

    async def reply(self, turn: Turn) -> AsyncIterator[str]:
        self._headers = template.fill_all(self._templates, template.values(self.id, turn)) | {"A2A-Version": "1.0"}
        card = _cards.get(self._url) or await read_card(self._url, self._headers)
        self._to = _interface(self._url, card)
        try:
            async with aclosing(self._converse(turn, streamed=card.capabilities.streaming)) as results:
                async for result in results:
                    text, ended = self._take(result, turn)
                    yield text
                    if ended:
                        return
            raise AgentError(Fault.BAD_REPLY, "the reply ended before its task did")
        finally:
            if self._task:  # hanging up does not stop an A2A task
                await self._cancel()

    async def _converse(self, turn: Turn, *, streamed: bool) -> AsyncGenerator[Result]:
        for task in dict.fromkeys([turn.state.pop("task", ""), ""]):
            ids = {name: value for name, value in (("contextId", turn.state.get("context")), ("taskId", task)) if value}
            message = {"messageId": uuid.uuid4().hex, "role": "ROLE_USER", "parts": [{"text": turn.text}], **ids}
            method, began, held = "SendStreamingMessage" if streamed else "SendMessage", False, None
            try:
                async with aclosing(self._call(method, message=message)) as results:
                    async for result in results:
                        # A continued task may first come back as it stood, with the question that was just answered.
                        stale = task and not began and result.task and result.task.status
                        began, held = True, result if stale and stale.state in _WAITING else None
                        if not held:
                            yield result
                if held:
                    yield held
                return
            except _RpcError as error:
                if began or not task or error.code not in _STALE_TASK:
                    raise

    def _take(self, result: Result, turn: Turn) -> tuple[str, bool]:
        """The text in `result`, and whether the turn is over."""
        update = result.task or result.status_update or result.artifact_update or Update()
        if context := update.context_id or (result.message and result.message.context_id):
            turn.state["context"] = context[:500]
        if result.message:
            return self._text(result.message.shown(), "message"), True
        task = (update.task_id or update.id)[:500]
        artifacts = [update.artifact] if update.artifact else update.artifacts
        text = "".join(self._text(artifact.shown(), f"artifact {artifact.artifact_id}") for artifact in artifacts)
        if not update.status or update.status.state not in _ENDED:
            self._task = task
            return text, False  # notes on progress are not the answer

        self._task, state = "", update.status.state
        said = update.status.message.shown() if update.status.message else ""
        if state == "TASK_STATE_REJECTED":
            raise Refusal(detail=said)
        if state in _WAITING:
            turn.state["task"] = task
        elif state != "TASK_STATE_COMPLETED":
            raise AgentError(Fault.UPSTREAM, f"{state}: {said}")
        return text + self._text(said, "status"), True

    def _text(self, text: str, source: str) -> str:
        """Pieces of one artifact run on. Anything else is a new paragraph."""
        if not text:
            return ""
        gap, self._last_said = "\n\n" * (self._last_said not in ("", source)), source
        return gap + text

    async def _call(self, method: str, **params: Any) -> AsyncGenerator[Result]:
        params |= {"tenant": self._to.tenant} if self._to.tenant else {}
        body = {"jsonrpc": "2.0", "id": uuid.uuid4().hex, "method": method, "params": params}
        async with outbound.request("POST", self._to.url, self._headers, body) as response:
            await outbound.require_ok(response)
            if response.content_type != "text/event-stream":
                yield _result(await outbound.read(response))
                return
            async with aclosing(outbound.events(response)) as events:
                async for _, data in events:
                    yield _result(data)

    async def _cancel(self) -> None:
        with suppress(AgentError, TimeoutError):
            async with asyncio.timeout(CANCEL_SECONDS), aclosing(self._call("CancelTask", id=self._task)) as results:
                await anext(results, None)


def _result(data: bytes) -> Result:
    reply = _parse(Reply, data)
    if reply.error:  # under HTTP 200
        raise _RpcError(reply.error.code, reply.error.message)
    return reply.result


def _parse(model: type[W], data: bytes) -> W:
    try:
        return model.model_validate_json(data)
    except ValidationError:
        raise AgentError(Fault.BAD_REPLY, f"not A2A: {outbound.quoted(data)}") from None
