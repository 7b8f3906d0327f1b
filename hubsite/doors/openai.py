"""OpenAI's chat completions, so that any of its clients gets routing from the model `auto`."""

import base64
import json
import re
import time
from functools import partial
from typing import Any

from agents.base import TASK
from agents.config.spec import AgentSpec
from hubsite.doors.openai_request import CompletionRequest, SentConversation
from hubsite.http.bodies import validate
from hubsite.http.context import HttpContext
from hubsite.http.idempotent import replayed
from hubsite.http.plain_reply import PlainReply
from hubsite.http.route import HttpRoute, status_of
from routing.access.rights import Access
from routing.errors import Rejected, UnknownAgent
from routing.hub import Hub
from routing.models.outcome import Outcome
from routing.request.draft import DecisionDraft
from routing.request.request import Door, HubRequest

DOOR = Door("openai")
_ERROR_TYPES = {401: "authentication_error", 403: "permission_error", 429: "rate_limit_error"}


async def complete(http: HttpContext, hub: Hub, access: Access) -> None:
    body, sent = await http.interpret(partial(_read, http))
    ignored = body.ignored()
    _name_ignored(http, ignored)
    # Many clients fill `user` in unasked, so only a key that may name users is held to it.
    access = await hub.match_user(access.on_behalf_of(body.user if access.delegate else None))
    request = _request(http, access, body, sent)
    if await replayed(http, request.access.caller):
        return None
    async with hub.handle(request) as stream:
        reply = PlainReply(http, stream)
        if not body.stream:
            message = {"role": "assistant", "content": await reply.text()} | await _files(hub, reply.draft)
            _name_ignored(http, ignored + reply.draft.ignored_parameters)
            choice = {"index": 0, "message": message, "finish_reason": _finish_reason(reply.draft)}
            return await http.respond(
                _envelope(reply.draft, body) | {"choices": [choice], "usage": _usage(reply.draft)}
            )

        chunks: _Chunks | None = None
        # The headers go with the first text, since only then is it known who answers.
        async for piece in reply:
            if chunks:
                chunks.text(piece)
            else:
                _name_ignored(http, ignored + reply.draft.ignored_parameters)
                chunks = _Chunks(http, _envelope(reply.draft, body))
                chunks.delta({"role": "assistant", "content": piece})
            if stream.caught_up or not http.started:
                await http.flush()
    chunks = chunks or _Chunks(http, _envelope(reply.draft, body))
    if reply.draft.returned_files:
        chunks.delta(await _files(hub, reply.draft))
    chunks.delta({}, _finish_reason(reply.draft))
    if body.stream_options and body.stream_options.include_usage:
        http.event(chunks.envelope | {"choices": [], "usage": _usage(reply.draft)})
    http.raw_event("[DONE]")
    return await http.flush(last=True)


def _read(http: HttpContext, parsed: dict[str, Any]) -> tuple[CompletionRequest, SentConversation]:
    body = validate(parsed, CompletionRequest)
    http.check_size_without(body.file_chars())
    return body, body.take_conversation()


async def _files(hub: Hub, draft: DecisionDraft) -> dict[str, Any]:
    """A front end has no key with which to follow a link, so pictures also come inline, as OpenRouter's do."""
    members: dict[str, Any] = {}
    for record in draft.returned_files:
        members.setdefault("files", []).append(record.for_caller())
    pictures = await hub.services.files.read_pictures(draft.returned_files)
    for picture in pictures:
        url = f"data:{picture.media_type};base64,{base64.b64encode(picture.data).decode()}"
        members.setdefault("images", []).append({"type": "image_url", "image_url": {"url": url}})
    return members


def _name_ignored(http: HttpContext, names: list[str]) -> None:
    if names:
        http.response_headers["X-Hub-Ignored"] = ", ".join(dict.fromkeys(names))


class _Chunks:
    """All but the text is the same in most chunks of a stream, so it is encoded once."""

    def __init__(self, http: HttpContext, envelope: dict[str, Any]) -> None:
        self._http, self.envelope = http, envelope
        self._before, _, self._after = json.dumps(self._chunk({"content": ""}, None)).rpartition('""')

    def text(self, piece: str) -> None:
        self._http.raw_event(self._before + json.dumps(piece) + self._after)

    def delta(self, delta: dict[str, Any], finish_reason: str | None = None) -> None:
        self._http.event(self._chunk(delta, finish_reason))

    def _chunk(self, delta: dict[str, Any], finish_reason: str | None) -> dict[str, Any]:
        return self.envelope | {"choices": [{"index": 0, "delta": delta, "finish_reason": finish_reason}]}


async def list_models(http: HttpContext, hub: Hub, access: Access) -> None:
    await http.respond({"object": "list", "data": list(_models(hub, access).values())})


async def read_model(http: HttpContext, hub: Hub, access: Access, model: str) -> None:
    if not (found := _models(hub, access).get(model)):
        raise UnknownAgent("There is no such model. GET /v1/models lists them.")
    await http.respond(found)


def _request(http: HttpContext, access: Access, body: CompletionRequest, sent: SentConversation) -> HubRequest:
    # A front end's own chores, such as titles, quote the chat. They must be neither routed nor part of it.
    is_task = body.model == TASK or bool(http.headers.get("x-openwebui-task"))
    conversation = http.conversation() or http.headers.get("x-openwebui-chat-id", "")
    return HubRequest(
        access,
        sent.message.text,
        DOOR,
        conversation="" if is_task else conversation,
        agent=TASK if is_task else body.model,
        # With the hub's own header, a client may send only its new message and leave the rest to the hub.
        history=None if http.conversation() and not (sent.history or is_task) else sent.history,
        instructions=sent.instructions,
        parameters=body.parameters(),
        files=sent.message.attached,
        continues=sent.continues,
    )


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
        "model": draft.parts[0].agent if draft.parts else body.model,
    }


def _finish_reason(draft: DecisionDraft) -> str:
    """A part that has an error but did not fail was ended by the model."""
    if not draft.parts:
        return "stop"
    last = draft.parts[-1]
    if not last.error or last.outcome is Outcome.FAILED:
        return "stop"
    return "content_filter" if last.outcome is Outcome.REFUSED else "length"


def _usage(draft: DecisionDraft) -> dict[str, float]:
    usage = draft.usage()
    tokens = {"prompt_tokens": usage.input_tokens, "completion_tokens": usage.output_tokens}
    described = {**tokens, "total_tokens": sum(tokens.values()), "cost": usage.cost}
    if usage.unpriced:
        described["unpriced"] = True
    return described


def error_body(error: Rejected) -> dict[str, Any]:
    status = status_of(error)
    kind = _ERROR_TYPES.get(status, "server_error" if status >= 500 else "invalid_request_error")
    code = "model_not_found" if isinstance(error, UnknownAgent) else error.code
    return {"error": {"message": str(error), "type": kind, "param": None, "code": code}}


ROUTES = [
    HttpRoute("POST", "/v1/chat/completions", complete, error_body, error_event="", takes_files=True),
    HttpRoute("GET", "/v1/models", list_models, error_body),
    HttpRoute("GET", "/v1/models/(?P<model>[^/]+)", read_model, error_body),
]
