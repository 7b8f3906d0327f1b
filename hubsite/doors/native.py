"""The hub's own protocol: `/api/chat`, `/api/route` and `/api/tools/NAME`."""

from functools import partial
from typing import Any

from hubsite.http.bodies import ClosedBody, validate
from hubsite.http.context import HttpContext
from hubsite.http.idempotent import replayed
from hubsite.http.route import HttpRoute
from routing.access.rights import Access
from routing.errors import Invalid, Rejected
from routing.files.uploads import Upload, check_count, decode_upload
from routing.hub import Hub
from routing.models.states import CallStatus, GateVerdict
from routing.request.events import Admitted, Done, Interrupted, Progressed, Routed, TextChunk, ToolUsed
from routing.request.request import Door, HubRequest

DOOR = Door("api", carries_files=True, fetches_results=True)
_TOOL_STATUSES: dict[str, int] = {
    GateVerdict.UNKNOWN_TOOL: 404,
    GateVerdict.NOT_GRANTED: 403,
    GateVerdict.DENIED: 403,
    GateVerdict.NOT_CONNECTED: 403,
    GateVerdict.NO_PERSON: 403,
    GateVerdict.INVALID: 422,
    CallStatus.DECLINED: 409,
    CallStatus.FAILED: 502,
    CallStatus.UNKNOWN: 504,
}


class NativeBody(ClosedBody):
    user: str | None = None


class RouteBody(NativeBody):
    message: str
    conversation: str | None = None


class FileBody(ClosedBody):
    name: str = ""
    media_type: str = ""
    # In base64.
    data: str


class ChatBody(RouteBody):
    # It may be left out if there are files.
    message: str = ""
    files: list[FileBody] | None = None
    agent: str | None = None
    stream: bool | None = None


class ToolBody(NativeBody):
    args: Any = {}


async def chat(http: HttpContext, hub: Hub, access: Access) -> None:
    """Routes a message and answers it. With `stream`, as server-sent events."""
    body, files = await http.interpret(partial(_read_chat, http))
    access = await hub.match_user(access.on_behalf_of(body.user))
    request = HubRequest(access, body.message, DOOR, body.conversation or "", body.agent or "", files=files)
    if await replayed(http, request.access.caller):
        return None
    if body.stream:
        http.keep_alive()
    # A named agent that is down is a 503, so its stream begins only with its first text, unless that is slow to come.
    flowing = not request.agent
    async with hub.handle(request) as stream:
        async for event in stream:
            http.note(event)
            match event:
                case Done(draft) if not body.stream:
                    return await http.respond(draft.for_caller())
                case _ if not body.stream:
                    continue
                case Admitted(draft):
                    ids = {"decision": str(draft.id), "conversation": draft.conversation}
                case Routed(part):
                    http.event(ids | part.intent.as_dict(), "routed")
                case TextChunk(text, agent):
                    http.event({"text": text, "agent": agent}, "text")
                    flowing = True
                case Progressed(text, agent):
                    http.progress_event({"text": text, "agent": agent}, "progress")
                case ToolUsed(used):
                    http.event(used, "tool")
                case Interrupted(message):
                    http.event(_error("interrupted", message), "error")
                case Done(draft):
                    http.event(draft.for_caller(), "done")
                    return await http.flush(last=True)
            if (flowing or http.started) and stream.caught_up:
                await http.flush()
    return None


def _read_chat(http: HttpContext, parsed: dict[str, Any]) -> tuple[ChatBody, list[Upload]]:
    if isinstance(parsed.get("files"), list):
        check_count(len(parsed["files"]))
    body = validate(parsed, ChatBody)
    sent, body.files = body.files or [], None
    if not sent and "message" not in parsed:
        raise Invalid("message: is required")
    http.check_size_without(sum(len(file.data) for file in sent))
    files = [decode_upload(f"files[{at}].data", file.name, file.media_type, file.data) for at, file in enumerate(sent)]
    return body, files


async def route(http: HttpContext, hub: Hub, access: Access) -> None:
    """Classifies a message and calls no agent."""
    body = await http.parse(RouteBody)
    intents, quota = await hub.route(
        HubRequest(access.on_behalf_of(body.user), body.message, DOOR, body.conversation or "")
    )
    http.report(quota)
    await http.respond(intents[0].as_dict() | {"intents": [intent.agent for intent in intents]})


async def call_tool(http: HttpContext, hub: Hub, access: Access, name: str) -> None:
    """Calls a tool through the gate: 200 with its result, or 202 with the approval that it waits for."""
    body = await http.parse(ToolBody)
    access = await hub.match_user(access.on_behalf_of(body.user))
    if await replayed(http, access.caller, access.turn):
        return
    made, quota = await hub.call_tool(access, name, body.args, DOOR)
    http.note_call(made)
    if quota:
        http.report(quota)
    if made.status == CallStatus.SUCCEEDED:
        files = {"files": [file.for_caller() for file in made.files]} if made.files else {}
        await http.respond({"result": made.real_result, **files})
    elif made.status == CallStatus.WAITING:
        await http.respond({"approval": str(made.approval_id)}, 202)
    else:
        code = made.verdict if made.status == CallStatus.REFUSED else made.status
        if made.acted:
            http.response_headers["X-Should-Retry"] = "false"
        await http.respond(_error(code, made.error), _TOOL_STATUSES[code])


def _error(code: str, message: str) -> dict[str, Any]:
    return {"error": {"code": code, "message": message}}


def error_body(error: Rejected) -> dict[str, Any]:
    return _error(error.code, str(error))


ROUTES = [
    HttpRoute("POST", "/api/chat", chat, error_body, takes_files=True),
    HttpRoute("POST", "/api/route", route, error_body),
    HttpRoute("POST", "/api/tools/(?P<name>[^/]+)", call_tool, error_body, takes_turn_token=True),
]


def _schema_of(body: type[NativeBody]) -> dict[str, Any]:
    """Return the body's schema with its files written inline, since the OpenAPI document lacks its `$defs`."""
    schema = body.model_json_schema()
    if schema.pop("$defs", None):
        schema["properties"]["files"] = {"type": "array", "items": FileBody.model_json_schema()}
    return schema


def openapi_paths() -> dict[str, Any]:
    name = {"name": "name", "in": "path", "required": True, "schema": {"type": "string"}}
    routes: list[tuple[str, Any, type[NativeBody]]] = [
        ("/api/chat", chat, ChatBody),
        ("/api/route", route, RouteBody),
        ("/api/tools/{name}", call_tool, ToolBody),
    ]
    return {
        path: {
            "post": {
                "operationId": handler.__name__,
                "summary": handler.__doc__,
                "tags": ["doors"],
                "security": [{"AnyKey": []}],
                "parameters": [name] if "{" in path else [],
                "requestBody": {
                    "required": True,
                    "content": {"application/json": {"schema": _schema_of(body)}},
                },
                "responses": {"200": {"description": "OK"}, "default": {"description": "See docs/api.md"}},
            }
        }
        for path, handler, body in routes
    }
