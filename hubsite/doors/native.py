"""The hub's own protocol: `/api/chat` and `/api/route`."""

from typing import Any

from pydantic import BaseModel, ConfigDict

from hubsite.doors.call import Call
from hubsite.doors.http import Door
from routing.access import Access
from routing.errors import Rejected
from routing.events import Admitted, Done, Interrupted, Routed, Text
from routing.hub import Hub
from routing.request import Request


class RouteBody(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)

    message: str
    conversation: str | None = None


class ChatBody(RouteBody):
    agent: str | None = None
    stream: bool | None = None


async def chat(call: Call, hub: Hub, access: Access) -> None:
    body = call.parse(ChatBody)
    request = Request(access, body.message, "api", body.conversation or "", body.agent or "")
    # A named agent that is down is a 503, so its stream begins only with its first text.
    flowing = bool(body.stream and not request.agent)
    async with hub.handle(request) as stream:
        async for event in stream:
            match event:
                case Admitted(record, quota):
                    call.report(quota)
                    call.response_headers["X-Hub-Decision"] = str(record.id)
                    ids = {"decision": str(record.id), "conversation": record.conversation}
                case Done(record) if not body.stream:
                    return await call.respond(record.for_caller())
                case _ if not body.stream:
                    continue
                case Routed(part):
                    call.event(ids | part.intent.as_dict(), "routed")
                case Text(text, agent):
                    call.event({"text": text, "agent": agent}, "text")
                    flowing = True
                case Interrupted(message):
                    call.event(_error("interrupted", message), "error")
                case Done(record):
                    call.event(record.for_caller(), "done")
                    return await call.flush(last=True)
            if flowing and stream.caught_up:
                await call.flush()
    return None


async def route(call: Call, hub: Hub, access: Access) -> None:
    body = call.parse(RouteBody)
    intents, quota = await hub.route(Request(access, body.message, "api", body.conversation or ""))
    call.report(quota)
    await call.respond(intents[0].as_dict() | {"intents": [intent.agent for intent in intents]})


def _error(code: str, message: str) -> dict[str, Any]:
    return {"error": {"code": code, "message": message}}


def error_body(error: Rejected) -> dict[str, Any]:
    return _error(error.code, str(error))


DOORS = [Door("POST", "/api/chat", chat, error_body), Door("POST", "/api/route", route, error_body)]
