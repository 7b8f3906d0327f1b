"""OpenAI's chat completions, so that any of its clients gets routing from the model `auto`."""

import json
import re
import time
from functools import partial
from typing import Any

from agents.base import TASK
from agents.client_tools import ClientCall
from agents.config.spec import AgentSpec
from hubsite.doors.openai_common import (
    access_for,
    answering_model,
    error_body,
    finish_reason,
    hub_request,
    name_ignored,
    returned_files,
    usage_of,
)
from hubsite.doors.openai_request import CompletionRequest
from hubsite.doors.openai_tools import ToolOffer
from hubsite.doors.openai_transcript import SentConversation
from hubsite.http.bodies import validate
from hubsite.http.context import HttpContext
from hubsite.http.idempotent import replayed
from hubsite.http.plain_reply import PlainReply
from hubsite.http.route import HttpRoute
from routing.access.rights import Access
from routing.errors import UnknownAgent
from routing.hub import Hub
from routing.request.draft import DecisionDraft
from routing.request.request import Door

DOOR = Door("openai")


async def complete(http: HttpContext, hub: Hub, access: Access) -> None:
    body, sent, offer = await http.interpret(partial(_read, http))
    ignored = body.ignored() + offer.ignored
    name_ignored(http, ignored)
    access = await access_for(hub, access, body.user)
    request = hub_request(http, access, DOOR, model=body.model, sent=sent, offer=offer, parameters=body.parameters())
    if await replayed(http, request.access.caller):
        return None
    if body.stream:
        http.keep_alive()
    async with hub.handle(request) as stream:
        reply = PlainReply(http, stream)
        if not body.stream:
            text = await reply.text()
            name_ignored(http, ignored + reply.draft.ignored_parameters)
            return await http.respond(await _whole_reply(hub, body, reply.draft, text))

        chunks: _Chunks | None = None
        # Unless it is slow to come, the headers go with the first text, since only then is it known who answers.
        async for piece in reply:
            if chunks:
                chunks.text(piece)
            else:
                name_ignored(http, ignored + reply.draft.ignored_parameters)
                chunks = _Chunks(http, _envelope(reply.draft, body))
                chunks.delta({"role": "assistant", "content": piece})
            if stream.caught_up or not http.started:
                await http.flush()
    if not chunks:
        name_ignored(http, ignored + reply.draft.ignored_parameters)
        chunks = _Chunks(http, _envelope(reply.draft, body))
        chunks.delta({"role": "assistant", "content": None if reply.draft.client_calls else ""})
    if reply.draft.returned_files:
        chunks.delta(await returned_files(hub, reply.draft))
    for index, call in enumerate(reply.draft.client_calls):
        chunks.delta({"tool_calls": [{"index": index, **_tool_call(call)}]})
    chunks.delta({}, finish_reason(reply.draft))
    if body.stream_options and body.stream_options.include_usage:
        http.event(chunks.envelope | {"choices": [], "usage": _usage(reply.draft)})
    http.raw_event("[DONE]")
    return await http.flush(last=True)


def _read(http: HttpContext, parsed: dict[str, Any]) -> tuple[CompletionRequest, SentConversation, ToolOffer]:
    body = validate(parsed, CompletionRequest)
    http.check_size_without(body.file_chars())
    return body, body.take_conversation(remembered=bool(http.conversation())), body.tool_offer()


async def _whole_reply(hub: Hub, body: CompletionRequest, draft: DecisionDraft, text: str) -> dict[str, Any]:
    message = {"role": "assistant", "content": text} | await returned_files(hub, draft)
    if calls := draft.client_calls:
        message |= {"content": text or None, "tool_calls": [_tool_call(call) for call in calls]}
    choice = {"index": 0, "message": message, "finish_reason": finish_reason(draft)}
    return _envelope(draft, body) | {"choices": [choice], "usage": _usage(draft)}


def _tool_call(call: ClientCall) -> dict[str, Any]:
    return {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": call.arguments}}


class _Chunks:
    """All but the text is the same in most chunks of a stream, so it is encoded once."""

    def __init__(self, http: HttpContext, envelope: dict[str, Any]) -> None:
        self._http, self.envelope = http, envelope
        self._before, _, self._after = json.dumps(self._chunk({"content": ""}, None)).rpartition('""')

    def text(self, piece: str) -> None:
        self._http.raw_event(self._before + json.dumps(piece) + self._after)

    def delta(self, delta: dict[str, Any], reason: str | None = None) -> None:
        self._http.event(self._chunk(delta, reason))

    def _chunk(self, delta: dict[str, Any], reason: str | None) -> dict[str, Any]:
        return self.envelope | {"choices": [{"index": 0, "delta": delta, "finish_reason": reason}]}


async def list_models(http: HttpContext, hub: Hub, access: Access) -> None:
    await http.respond({"object": "list", "data": list(_models(hub, access).values())})


async def read_model(http: HttpContext, hub: Hub, access: Access, model: str) -> None:
    if not (found := _models(hub, access).get(model)):
        raise UnknownAgent("There is no such model. GET /v1/models lists them.")
    await http.respond(found)


def _models(hub: Hub, access: Access) -> dict[str, dict[str, Any]]:
    names = ["auto", *(agent.name for agent in hub.snapshot.listed_for(access) if _is_an_id(agent))]
    names += [TASK] if access.reaches(TASK) else []
    return {name: {"id": name, "object": "model", "created": 0, "owned_by": "agent-hub"} for name in names}


def _is_an_id(agent: AgentSpec) -> bool:
    """A plug-in's entry is named by its pattern, which can be called only if it matches itself."""
    return agent.name != agent.pattern or bool(re.fullmatch(r"[\w-]+", agent.name))


def _envelope(draft: DecisionDraft, body: CompletionRequest) -> dict[str, Any]:
    return {
        "id": f"chatcmpl-{draft.id}",
        "object": "chat.completion.chunk" if body.stream else "chat.completion",
        "created": int(time.time()),
        "model": answering_model(draft, body.model),
    }


def _usage(draft: DecisionDraft) -> dict[str, Any]:
    return usage_of(draft, "prompt_tokens", "completion_tokens")


ROUTES = [
    HttpRoute("POST", "/v1/chat/completions", complete, error_body, error_event="", takes_files=True),
    HttpRoute("GET", "/v1/models", list_models, error_body),
    HttpRoute("GET", "/v1/models/(?P<model>[^/]+)", read_model, error_body),
]
