"""The hub's own protocol: `/api/chat`, `/api/route` and `/api/tools/NAME`."""

from typing import Any

from pydantic import BaseModel, ConfigDict

from hubsite.http.context import Call
from hubsite.http.door import Door
from routing.access.rights import Access
from routing.errors import Rejected
from routing.hub import Hub
from routing.models.states import CallStatus, Verdict
from routing.pipeline.events import Admitted, Done, Interrupted, Routed, Text, ToolUsed
from routing.pipeline.request import Request

_TOOL_STATUSES: dict[str, int] = {
    Verdict.UNKNOWN_TOOL: 404,
    Verdict.NOT_GRANTED: 403,
    Verdict.DENIED: 403,
    Verdict.INVALID: 422,
    CallStatus.DECLINED: 409,
    CallStatus.FAILED: 502,
    CallStatus.UNKNOWN: 504,
}


class Body(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)

    user: str | None = None


class RouteBody(Body):
    message: str
    conversation: str | None = None


class ChatBody(RouteBody):
    agent: str | None = None
    stream: bool | None = None


class ToolBody(Body):
    args: Any = {}


async def chat(call: Call, hub: Hub, access: Access) -> None:
    """Routes a message and answers it. With `stream`, as server-sent events."""
    body = call.parse(ChatBody)
    request = Request(access.on_behalf_of(body.user), body.message, "api", body.conversation or "", body.agent or "")
    # A named agent that is down is a 503, so its stream begins only with its first text.
    flowing = not request.agent
    async with hub.handle(request) as stream:
        async for event in stream:
            call.note(event)
            match event:
                case Done(record) if not body.stream:
                    return await call.respond(record.for_caller())
                case _ if not body.stream:
                    continue
                case Admitted(record):
                    ids = {"decision": str(record.id), "conversation": record.conversation}
                case Routed(part):
                    call.event(ids | part.intent.as_dict(), "routed")
                case Text(text, agent):
                    call.event({"text": text, "agent": agent}, "text")
                    flowing = True
                case ToolUsed(used):
                    call.event(used, "tool")
                case Interrupted(message):
                    call.event(_error("interrupted", message), "error")
                case Done(record):
                    call.event(record.for_caller(), "done")
                    return await call.flush(last=True)
            if flowing and stream.caught_up:
                await call.flush()
    return None


async def route(call: Call, hub: Hub, access: Access) -> None:
    """Classifies a message and calls no agent."""
    body = call.parse(RouteBody)
    intents, quota = await hub.route(
        Request(access.on_behalf_of(body.user), body.message, "api", body.conversation or "")
    )
    call.report(quota)
    await call.respond(intents[0].as_dict() | {"intents": [intent.agent for intent in intents]})


async def call_tool(call: Call, hub: Hub, access: Access, name: str) -> None:
    """Calls a tool through the gate: 200 with its result, or 202 with the approval that it waits for."""
    body = call.parse(ToolBody)
    made, quota = await hub.call_tool(access.on_behalf_of(body.user), name, body.args)
    call.report(quota)
    if made.status == CallStatus.SUCCEEDED:
        await call.respond({"result": made.result})
    elif made.status == CallStatus.WAITING:
        await call.respond({"approval": str(made.id)}, 202)
    else:
        code = made.verdict if made.status == CallStatus.REFUSED else made.status
        await call.respond(_error(code, made.error), _TOOL_STATUSES[code])


def _error(code: str, message: str) -> dict[str, Any]:
    return {"error": {"code": code, "message": message}}


def error_body(error: Rejected) -> dict[str, Any]:
    return _error(error.code, str(error))


DOORS = [
    Door("POST", "/api/chat", chat, error_body),
    Door("POST", "/api/route", route, error_body),
    Door("POST", "/api/tools/(?P<name>[^/]+)", call_tool, error_body),
]


def openapi_paths() -> dict[str, Any]:
    name = {"name": "name", "in": "path", "required": True, "schema": {"type": "string"}}
    routes: list[tuple[str, Any, type[Body]]] = [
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
                    "content": {"application/json": {"schema": body.model_json_schema()}},
                },
                "responses": {"200": {"description": "OK"}, "default": {"description": "See docs/api.md"}},
            }
        }
        for path, handler, body in routes
    }
