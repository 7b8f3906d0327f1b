"""A scripted OpenAI-compatible provider on loopback. Each model name has a script of its own.

It plays remote agents too, whose scripts go by the first part of the path.
"""

import asyncio
import json
import threading
from dataclasses import dataclass

from aiohttp import web

USAGE = {"prompt_tokens": 11, "completion_tokens": 7, "cost": 0.002}
HANG, DROP = object(), object()


def delta(content=None, finish_reason=None, **more):
    return {"choices": [{"delta": {"content": content, **more}, "finish_reason": finish_reason}]}


def stream(*steps):
    """Each step is a chunk, raw bytes, seconds to wait, an event to wait for, a function to call, `HANG` or `DROP`."""

    async def respond(request):
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        await response.prepare(request)
        for step in steps:
            if step is DROP:
                request.transport.close()
            elif step is HANG or isinstance(step, float):
                await asyncio.sleep(3600 if step is HANG else step)
            elif isinstance(step, threading.Event):
                await asyncio.to_thread(step.wait, 20)
            elif callable(step):
                step()
            else:
                await response.write(step if isinstance(step, bytes) else f"data: {json.dumps(step)}\n\n".encode())
        return response

    return respond


def say(*pieces):
    steps = [delta(piece) if isinstance(piece, str) else piece for piece in pieces]
    return stream(*steps, delta(finish_reason="stop"), {"choices": [], "usage": USAGE}, b"data: [DONE]\n\n")


def call_tools(*calls, text=None):
    """Each call is a name and its arguments. Their fragments are interleaved, as parallel calls' are."""
    encoded = [(name, args if isinstance(args, str) else json.dumps(args)) for name, args in calls]
    heads = [{"index": at, "id": f"id{at}", "function": {"name": name}} for at, (name, _) in enumerate(encoded)]
    tails = [
        {"index": at, "function": {"arguments": args[part]}}
        for part in (slice(3), slice(3, None))
        for at, (_, args) in enumerate(encoded)
    ]
    fragments = [delta(tool_calls=[each]) for each in heads + tails]
    return stream(delta(text), *fragments, delta(finish_reason="tool_calls"), {"usage": USAGE})


def whole(body, status=200, headers=None):
    async def respond(request):
        if isinstance(body, str):
            return web.Response(text=body, status=status, headers=headers, content_type="text/html")
        return web.json_response(body, status=status, headers=headers)

    return respond


def error(status, message="upstream detail", headers=None, **metadata):
    return whole({"error": {"code": status, "message": message, "metadata": metadata}}, status, headers)


@dataclass
class Received:
    name: str
    path: str
    body: dict
    headers: dict
    hung_up: bool = False


class Upstream:
    def __init__(self):
        self._scripts, self._received = {}, []
        self._loop = asyncio.new_event_loop()
        threading.Thread(target=self._loop.run_forever, daemon=True).start()
        asyncio.run_coroutine_threadsafe(self._start(), self._loop).result()

    def script(self, model, *responses):
        """Answer with each response in turn, and then go on with the last."""
        self._scripts[model] = list(responses)

    def calls(self, model):
        return [each for each in self._received if each.name == model and each.body]

    def reset(self):
        self._scripts, self._received = {}, []

    def close(self):
        asyncio.run_coroutine_threadsafe(self._runner.cleanup(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)

    async def _start(self):
        app = web.Application(client_max_size=2**27)
        app.router.add_post("/v1/chat/completions", self._complete)
        app.router.add_route("*", "/{name}{rest:.*}", self._complete)
        self._runner = web.AppRunner(app, handler_cancellation=True, shutdown_timeout=0.1)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0, backlog=1024).start()
        self.root = f"http://127.0.0.1:{self._runner.addresses[0][1]}"
        self.url = f"{self.root}/v1"

    async def _complete(self, request):
        body = await request.json() if request.method == "POST" else {}
        received = Received(
            body.get("model") or request.match_info["name"], request.raw_path, body, dict(request.headers)
        )
        self._received.append(received)
        name = received.name if body else f"GET {received.name}"
        script = self._scripts.get(name) or [say(f"{name} speaking") if body else whole({}, 404)]
        try:
            return await (script.pop(0) if len(script) > 1 else script[0])(request)
        except (asyncio.CancelledError, ConnectionError):
            received.hung_up = True
            raise
