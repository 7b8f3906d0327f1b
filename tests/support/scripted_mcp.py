"""An MCP server on loopback, in this process, that lists and answers whatever a test tells it to."""

import json
import uuid
from dataclasses import dataclass

from aiohttp import web


@dataclass
class ReceivedCall:
    name: str
    args: dict
    session: str
    user: str | None


class ScriptedMcp:
    def __init__(self):
        self.tools = [{"name": "act", "inputSchema": {"type": "object", "additionalProperties": True}}]
        # A result, or an async function of the request and its id that gives the response.
        self.answer = {"content": [{"type": "text", "text": "done"}]}
        self.no_session = {"status": 404}
        self.sessions = {}  # each open session's X-User
        self.calls = []
        self.listed_for = []

    async def start(self):
        app = web.Application()
        app.router.add_post("/mcp", self._post)
        app.router.add_delete("/mcp", self._delete)
        self._runner = web.AppRunner(app, shutdown_timeout=0.1, access_log=None)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0).start()
        self.url = f"http://127.0.0.1:{self._runner.addresses[0][1]}/mcp"

    async def stop(self):
        await self._runner.cleanup()

    async def _delete(self, request):
        self.sessions.pop(request.headers["Mcp-Session-Id"], None)
        return web.Response()

    async def _post(self, request):
        message = await request.json()
        session = request.headers.get("Mcp-Session-Id")
        user = request.headers.get("X-User")
        if message["method"] == "initialize":
            return self._initialize(message["id"], user)
        if session not in self.sessions:
            return web.Response(**self.no_session)
        if "id" not in message:
            return web.Response(status=202)
        if message["method"] == "tools/list":
            self.listed_for.append(user)
            return rpc_response(message["id"], result={"tools": self.tools})
        self.calls.append(ReceivedCall(message["params"]["name"], message["params"]["arguments"], session, user))
        if callable(self.answer):
            return await self.answer(request, message["id"])
        return rpc_response(message["id"], result=self.answer)

    def _initialize(self, request_id, user):
        session = uuid.uuid4().hex
        self.sessions[session] = user
        about = {"name": "scripted", "version": "1"}
        result = {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": about}
        response = rpc_response(request_id, result=result)
        response.headers["Mcp-Session-Id"] = session
        return response


def rpc_response(request_id, **outcome):
    return web.json_response({"jsonrpc": "2.0", "id": request_id, **outcome})


def rpc_event(request_id, **outcome):
    message = json.dumps({"jsonrpc": "2.0", "id": request_id, **outcome})
    return web.Response(text=f"event: message\ndata: {message}\n\n", content_type="text/event-stream")
