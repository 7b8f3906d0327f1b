"""ai-query's protocol, in which the agent's id is also the conversation."""

import hashlib
from typing import Any
from urllib.parse import parse_qs

from django.conf import settings
from pydantic import BaseModel, ConfigDict

from agents.support.text import excerpt, storable
from hubsite.http.context import HttpContext
from hubsite.http.idempotent import replayed
from hubsite.http.plain_reply import PlainReply
from hubsite.http.route import HttpRoute
from routing.access.rights import Access
from routing.errors import Invalid, NotFound, Rejected
from routing.hub import Hub
from routing.request.request import Door, HubRequest
from routing.support.inputs import check_id

DOOR = Door("ai-query")


class AiQueryBody(BaseModel):
    model_config = ConfigDict(strict=True)

    action: str = "chat"
    message: str = ""
    user: str | None = None
    attachments: Any = None


async def chat(http: HttpContext, hub: Hub, access: Access, agent_id: str) -> None:
    body = await http.parse(AiQueryBody)
    mode = parse_qs(http.scope["query_string"].decode()).get("stream", ["false"])[0].lower()
    if body.action != "chat":
        raise Invalid(f'The action "{storable(excerpt(body.action))}" is not supported. The hub takes "chat".')
    if mode not in ("true", "false"):
        raise Invalid(f"stream={storable(excerpt(mode))} is not supported. The hub takes stream=true.")
    if body.attachments:
        raise Invalid("attachments are not supported. The hub takes text.")

    access = await hub.match_user(access.on_behalf_of(body.user))
    request = HubRequest(access, body.message, DOOR, _conversation(http, agent_id), agent_id)
    if await replayed(http, request.access.caller):
        return None
    if mode == "true":
        http.keep_alive()
    async with hub.handle(request) as stream:
        reply = PlainReply(http, stream)
        if mode == "false":
            return await http.respond({"agent_id": agent_id, "response": await reply.text()})
        http.event({}, "start")
        pieces = []
        async for piece in reply:
            pieces.append(piece)
            http.event(piece, "chunk")
            if stream.caught_up or not http.started:
                await http.flush()
    http.event("".join(pieces), "end")
    return await http.flush(last=True)


async def forget(http: HttpContext, hub: Hub, access: Access, agent_id: str) -> None:
    """Delete the conversation. This protocol has no other way to start a new one."""
    if http.body:
        access = access.on_behalf_of((await http.parse(AiQueryBody)).user)
    caller = access.caller
    name = _conversation(http, agent_id)
    check_id("conversation", name)
    await hub.delete_conversation(caller, name)
    await http.respond({"status": "deleted", "agent_id": agent_id})


async def list_instances(http: HttpContext, hub: Hub, access: Access) -> None:
    if not settings.HUB_LIST_INSTANCES:
        raise NotFound("Listing instances is off. Set HUB_LIST_INSTANCES=true to turn it on.")
    live = [{"id": agent_id, "agent": name} for name, agent_id in hub.services.instances.live() if access.reaches(name)]
    await http.respond({"agents": live})


async def refuse(http: HttpContext, hub: Hub, access: Access, agent_id: str) -> None:
    raise Invalid('The action "invoke" is not supported. The hub takes "chat".')


def _conversation(http: HttpContext, agent_id: str) -> str:
    short = agent_id if len(agent_id) <= 100 else hashlib.sha256(agent_id.encode()).hexdigest()
    return http.conversation() or f"agent/{short}"


def error_body(error: Rejected) -> dict[str, Any]:
    return {"error": str(error), "type": error.code}


ROUTES = [
    HttpRoute("POST", "/agent/(?P<agent_id>[^/]+)(?:/chat)?", chat, error_body),
    HttpRoute("DELETE", "/agent/(?P<agent_id>[^/]+)", forget, error_body),
    HttpRoute("POST", "/agent/(?P<agent_id>[^/]+)/invoke", refuse, error_body),
    HttpRoute("GET", "/agents", list_instances, error_body),
]
