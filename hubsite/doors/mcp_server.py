"""What an MCP client can do: call the tools that it is granted, ask the agents, and look up an approval."""

import asyncio
import base64
import json
import uuid
from collections.abc import Sequence
from dataclasses import replace
from importlib.metadata import version
from typing import Any

from mcp import types
from mcp.server.lowlevel import Server
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from pydantic import BaseModel, ConfigDict, Field

from agents.support import database
from agents.support.extras import DISTRIBUTION
from agents.tools.registry import RegisteredTool
from hubsite.doors.mcp_names import ASK, CHECK_APPROVAL, listed_names
from hubsite.http import idempotent
from hubsite.http.bodies import ClosedBody, validate
from hubsite.http.context import AsgiMessage, HttpContext
from routing.access.callers import visible_to
from routing.access.rights import Access
from routing.errors import DatabaseDown, Forbidden, NotFound, Rejected
from routing.hub import Hub
from routing.models import Approval, ToolCall
from routing.models.outcome import Outcome
from routing.models.records import FileRecord
from routing.models.states import CallStatus
from routing.request import notices
from routing.request.events import Progressed
from routing.request.request import Door, HubRequest

DOOR = Door("mcp", fetches_results=True)
# A call by the hub's own name for a tool may have this in front, which tells a tool named `ask` from the hub's.
_PREFIX = "tool/"
_VERSION = version(DISTRIBUTION)


class AskArguments(ClosedBody):
    """Send a message to this team's agents. The hub hands it to the one that suits it, and returns the reply."""

    message: str
    agent: str | None = Field(default=None, description="An agent's name, to skip routing.")
    conversation: str | None = Field(default=None, description="From an earlier reply, to go on from there.")


class CheckArguments(ClosedBody):
    """Learn whether a call that needed approval has been decided, and its result. This runs nothing."""

    model_config = ConfigDict(strict=False)

    approval: uuid.UUID


class CallersTools:
    def __init__(self, http: HttpContext, hub: Hub, access: Access, progress_token: str | int | None) -> None:
        self._http = http
        self._progress_token = progress_token
        self._notes_sent = 0
        self._hub = hub
        self._access = access

    async def listing(self, context: Any, params: Any) -> types.ListToolsResult:
        names = self._listed_names()
        granted = [_describe(tool, names[tool.name]) for tool in self._hub.snapshot.callable_by(self._access)]
        if self._access.turn:
            return types.ListToolsResult(tools=granted)
        own = [_describe_own(ASK, AskArguments, read_only=False), _describe_own(CHECK_APPROVAL, CheckArguments)]
        return types.ListToolsResult(tools=[*own, *granted])

    async def call(self, context: Any, params: types.CallToolRequestParams) -> types.CallToolResult:
        result = await self._call(params)
        self._http.has_error_in_body = result.is_error
        return result

    async def _call(self, params: types.CallToolRequestParams) -> types.CallToolResult:
        """A refusal is a result too, so that the client's model can read it."""
        arguments = params.arguments or {}
        try:
            if self._access.turn and params.name in (ASK, CHECK_APPROVAL):
                raise Forbidden("A turn token only calls its agent's tools.")
            if params.name == ASK:
                return await self._ask(validate(arguments, AskArguments))
            if params.name == CHECK_APPROVAL:
                return await self._check(validate(arguments, CheckArguments).approval)
            call, _ = await self._hub.call_tool(self._access, self._tool_called(params.name), arguments, DOOR)
            self._http.note_call(call)
            return await self._result_of(call)
        except Rejected as error:
            return _error(str(error))
        except database.OUTAGE:
            return _error(str(DatabaseDown()))

    def _listed_names(self) -> dict[str, str]:
        return listed_names([tool.name for tool in self._hub.snapshot.tools])

    def _tool_called(self, name: str) -> str:
        """Return the hub's name for a listed tool. Any other name is left for the gate to judge."""
        tools = {listed: tool for tool, listed in self._listed_names().items()}
        return tools.get(name) or name.removeprefix(_PREFIX)

    async def _ask(self, asked: AskArguments) -> types.CallToolResult:
        request = HubRequest(self._access, asked.message, DOOR, asked.conversation or "", asked.agent or "")
        async with self._hub.handle(request) as stream:
            async for event in stream:
                self._http.note(event)
                if isinstance(event, Progressed) and self._progress_token is not None:
                    await self._notify(event.text)
        draft = self._http.draft
        assert draft
        reply = draft.for_caller()
        details = {name: reply[name] for name in ("conversation", "agent", "outcome", "approvals", "error")}
        return types.CallToolResult(
            content=[_text(draft.response), *await self._pictures(draft.returned_files), _text(details)],
            structured_content=reply,
            is_error=draft.has_failed,
        )

    async def _notify(self, text: str) -> None:
        self._notes_sent += 1
        params = {"progressToken": self._progress_token, "progress": self._notes_sent, "message": text}
        self._http.progress_event({"jsonrpc": "2.0", "method": "notifications/progress", "params": params})
        if self._http.started:
            await self._http.flush()

    async def _check(self, pk: uuid.UUID) -> types.CallToolResult:
        own = Approval.objects.filter(visible_to(self._access.caller, "call__owner")).select_related("call")
        approval = await database.run_with_timeout(own.filter(pk=pk).first)
        if not approval:
            raise NotFound("There is no such approval of yours.")
        call = approval.call
        state = {"approval": str(pk), "status": approval.state, "call_status": call.status, "result": call.result}
        if call.status != CallStatus.WAITING:
            state |= {"decided_by": approval.decided_by, "error": call.error}
            state |= await self._hub.services.held.result_and_reply(approval)
        return types.CallToolResult(content=[_text(state), *await self._files(call.files)], structured_content=state)

    async def _result_of(self, call: ToolCall) -> types.CallToolResult:
        if call.status == CallStatus.WAITING:
            state = {"status": Outcome.AWAITING_APPROVAL.value, "approval": str(call.approval_id)}
            advice = _while_it_waits(call)
            # Some clients show their model only the structured content.
            return types.CallToolResult(content=[_text(advice)], structured_content=state | {"text": advice})
        if call.status != CallStatus.SUCCEEDED:
            return _error(call.error)
        result = call.real_result
        structured = result if isinstance(result, dict) else {"result": result}
        content = [_text(result), *await self._files(call.files)]
        return types.CallToolResult(content=content, structured_content=structured)

    async def _files(self, records: Sequence[FileRecord]) -> list[types.ContentBlock]:
        return [*await self._pictures(records), *(_text(notices.file_link(record)) for record in records)]

    async def _pictures(self, records: Sequence[FileRecord]) -> list[types.ContentBlock]:
        pictures = await self._hub.services.files.read_pictures(records)
        return [
            types.ImageContent(data=base64.b64encode(picture.data).decode(), mime_type=picture.media_type)
            for picture in pictures
        ]


async def answer(http: HttpContext, hub: Hub, access: Access, message: dict[str, Any]) -> None:
    """Each request gets a server of its own, which knows only its caller. `message` is its body."""
    if await _replayed(http, access, message):
        return
    progress_token = None
    if message.get("method") == "tools/call" and "text/event-stream" in http.headers.get("accept", ""):
        http.keep_alive()
        progress_token = _progress_token(message)
    tools = CallersTools(http, hub, access, progress_token)
    server = Server("agent-hub", version=_VERSION, on_list_tools=tools.listing, on_call_tool=tools.call)
    manager = StreamableHTTPSessionManager(server, json_response=True, stateless=True)
    requests: asyncio.Queue[AsgiMessage] = asyncio.Queue()
    requests.put_nowait({"type": "http.request", "body": http.body})
    sent: list[AsgiMessage] = []

    async def send(message: AsgiMessage) -> None:
        sent.append(message)

    http.has_error_in_body = True  # until a call has given its result
    async with manager.run():
        await manager.handle_request(_with_accept(http), requests.get, send)
    start, *pieces = sent
    body = b"".join(piece.get("body", b"") for piece in pieces)
    if http.started:  # the call was slow, so its response has become a stream
        http.raw_event(body.decode())
        await http.flush(last=True)
    else:
        await http.respond_with(body, "application/json", start["status"])


def _progress_token(message: dict[str, Any]) -> str | int | None:
    """Return the token by which a call asks to be told of progress, if it does."""
    match message:
        case {"params": {"_meta": {"progressToken": str() | int() as token}}}:
            return token
    return None


def _while_it_waits(call: ToolCall) -> str:
    """Tell the client's model what to do about a call that waits."""
    if call.turn:
        return (
            f"{call.tool} has not run: it waits for a person, whom the hub asks when you have ended your reply. "
            "Do not call it again. The hub's next message to you will have its result."
        )
    return (
        f"{call.tool} has not run: it needs approval from {call.who_decides}, and will run once they give it. "
        f"Do not call it again. Call {CHECK_APPROVAL} with approval {call.approval_id} to learn its result."
    )


def _with_accept(http: HttpContext) -> dict[str, Any]:
    """Return the request's scope for the SDK, which refuses one with no Accept. In HTTP, that accepts anything."""
    if http.headers.get("accept", "").strip():
        return dict(http.scope)
    others = [(name, value) for name, value in http.scope["headers"] if name != b"accept"]
    return {**http.scope, "headers": [*others, (b"accept", b"*/*")]}


async def _replayed(http: HttpContext, access: Access, message: dict[str, Any]) -> bool:
    """A client sends its headers with every message, and numbers a repeat afresh. Only the call itself counts."""
    params = message.get("params")
    is_call = message.get("method") == "tools/call" and "id" in message and isinstance(params, dict)
    if not (is_call and params) or params.get("name") == CHECK_APPROVAL:
        return False
    call = [params.get("name"), params.get("arguments") or {}]
    first = await idempotent.claim(http, access.caller, call, access.turn)
    if first:
        renumbered = json.loads(first.body.removeprefix("data: ")) | {"id": message["id"]}  # it may have been a stream
        headers = {**first.headers, "Content-Type": "application/json"}
        await idempotent.replay(http, replace(first, body=json.dumps(renumbered), headers=headers))
    return first is not None


def _describe(tool: RegisteredTool, name: str) -> types.Tool:
    return types.Tool(
        name=name,
        title=None if name == tool.name else tool.name,
        description=tool.description,
        input_schema={**tool.schema, "type": "object"},
        annotations=types.ToolAnnotations(read_only_hint=not tool.side_effects),
    )


def _describe_own(name: str, arguments: type[BaseModel], *, read_only: bool = True) -> types.Tool:
    schema = arguments.model_json_schema()
    return types.Tool(
        name=name,
        description=schema.pop("description"),
        input_schema=schema,
        annotations=types.ToolAnnotations(read_only_hint=read_only),
    )


def _text(value: Any) -> types.ContentBlock:
    return types.TextContent(text=value if isinstance(value, str) else json.dumps(value, ensure_ascii=False))


def _error(message: str) -> types.CallToolResult:
    return types.CallToolResult(content=[_text(message)], is_error=True)
