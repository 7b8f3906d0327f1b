"""The two OpenAI doors have the same models, headers and errors, and describe a reply's end in the same way."""

import base64
from collections.abc import Iterable
from itertools import islice
from typing import Any

from agents.base import TASK
from hubsite.doors.openai_tools import ToolOffer
from hubsite.doors.openai_transcript import SentConversation
from hubsite.http.context import HttpContext
from hubsite.http.route import status_of
from routing.access.rights import Access
from routing.errors import Rejected, UnknownAgent
from routing.hub import Hub
from routing.models.outcome import Outcome
from routing.request.draft import DecisionDraft
from routing.request.request import Door, HubRequest

_ERROR_TYPES = {401: "authentication_error", 403: "permission_error", 429: "rate_limit_error"}


async def access_for(hub: Hub, access: Access, user: str | None) -> Access:
    """Many clients fill `user` in unasked, so only a key that may name users is held to it."""
    return await hub.match_user(access.on_behalf_of(user if access.delegate else None))


def hub_request(
    http: HttpContext,
    access: Access,
    door: Door,
    *,
    model: str,
    sent: SentConversation,
    offer: ToolOffer,
    parameters: dict[str, Any],
) -> HubRequest:
    """Return the request for the hub, in the conversation that the headers name."""
    # A front end's own chores, such as titles, quote the chat. They must be neither routed nor part of it.
    is_task = model == TASK or bool(http.headers.get("x-openwebui-task"))
    remembered = http.conversation()
    conversation = remembered or http.headers.get("x-openwebui-chat-id", "")
    return HubRequest(
        access,
        sent.message.text,
        door,
        conversation="" if is_task else conversation,
        agent=TASK if is_task else model,
        # A client that names a conversation may send only what is new, and leave the rest to the hub.
        history=None if remembered and not (sent.history or is_task) else sent.history,
        instructions=sent.instructions,
        parameters=parameters | offer.parameters,
        files=sent.message.attached,
        continues=sent.continues,
        client_tools=offer.tools,
        results=sent.results,
    )


def fit_for_header(names: Iterable[str]) -> list[str]:
    """Return the first few of a body's unknown fields whose names a header can hold."""
    return list(islice((name for name in names if name.isascii() and name.isidentifier() and len(name) <= 64), 20))


def name_ignored(http: HttpContext, names: list[str]) -> None:
    if names:
        http.response_headers["X-Hub-Ignored"] = ", ".join(dict.fromkeys(names))


def answering_model(draft: DecisionDraft, asked_for: str) -> str:
    return draft.answering_parts[0].agent if draft.parts else asked_for


async def returned_files(hub: Hub, draft: DecisionDraft) -> dict[str, Any]:
    """A front end has no key with which to follow a link, so pictures also come inline, as OpenRouter's do."""
    members: dict[str, Any] = {}
    for record in draft.returned_files:
        members.setdefault("files", []).append(record.for_caller())
    pictures = await hub.services.files.read_pictures(draft.returned_files)
    for picture in pictures:
        url = f"data:{picture.media_type};base64,{base64.b64encode(picture.data).decode()}"
        members.setdefault("images", []).append({"type": "image_url", "image_url": {"url": url}})
    return members


def finish_reason(draft: DecisionDraft) -> str:
    """Return why the reply ended, as chat completions say it. A part with an error that did not fail hit a limit."""
    if draft.client_calls:
        return "tool_calls"
    if not draft.parts:
        return "stop"
    last = draft.parts[-1]
    if not last.error or last.outcome is Outcome.FAILED:
        return "stop"
    return "content_filter" if last.outcome is Outcome.REFUSED else "length"


def usage_of(draft: DecisionDraft, input_name: str, output_name: str) -> dict[str, Any]:
    """Return the reply's usage, with the door's own names for the tokens that went in and came out."""
    usage = draft.usage()
    described: dict[str, Any] = {
        input_name: usage.input_tokens,
        output_name: usage.output_tokens,
        "total_tokens": usage.input_tokens + usage.output_tokens,
        f"{input_name}_details": {"cached_tokens": usage.cached_tokens, "cache_write_tokens": usage.cache_write_tokens},
        "cost": usage.cost,
    }
    if usage.unpriced:
        described["unpriced"] = True
    return described


def error_body(error: Rejected) -> dict[str, Any]:
    status = status_of(error)
    kind = _ERROR_TYPES.get(status, "server_error" if status >= 500 else "invalid_request_error")
    code = "model_not_found" if isinstance(error, UnknownAgent) else error.code
    return {"error": {"message": str(error), "type": kind, "param": None, "code": code}}
