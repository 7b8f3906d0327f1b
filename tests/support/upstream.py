"""A scripted provider on loopback, with all three APIs. Each model name has a script of its own.

It answers 400 to what the real providers would, and lists those requests in `refused`. `reply`, `say`, `call_tools` and
`error` work on any API. It plays remote agents too, whose scripts go by the first part of the path.
"""

import asyncio
import json
import threading
from dataclasses import dataclass

from aiohttp import web

from tests.support.wires.base import Call, Refusal, Reply, Tokens
from tests.support.wires.chat import Chat
from tests.support.wires.messages import Messages
from tests.support.wires.responses import Responses

USAGE = {"prompt_tokens": 11, "completion_tokens": 7, "cost": 0.002}
HANG, DROP = object(), object()
WIRES = {"/v1/chat/completions": Chat, "/v1/responses": Responses, "/v1/messages": Messages}
WIRE = web.RequestKey("wire", object)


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


def reply(*parts, tokens=None, ending="finished", streamed=True, novelties=False, fails=None):
    """Answer in the API that was called. Each part is text, a `Thought` or a `Call`.

    `novelties` adds events and parts that no client knows. `fails` ends the stream early, with an error of those words
    or, if they are empty, with nothing.
    """

    async def respond(request):
        wire, body = request[WIRE], await request.json()
        answer = wire.whole(Reply(parts, tokens or Tokens(), ending), body)
        if novelties:
            answer = wire.with_novelties(answer)
        if not (streamed and body.get("stream")):
            return web.json_response(answer)
        events = list(wire.events(answer))
        if novelties:
            events[1:1] = [{"type": "ping"}, {"type": "novelty.delta", "delta": "Unseen"}]
        if fails is not None:
            events[-2:] = [wire.error_event(fails)] if fails else []
        steps = [_framed(event) for event in events]
        if isinstance(wire, Chat) and fails is None:
            steps.append(b"data: [DONE]\n\n")
        return await stream(*steps)(request)

    return respond


def _framed(event):
    name = f"event: {event['type']}\n" if "type" in event else ""
    return f"{name}data: {json.dumps(event)}\n\n".encode()


def _by_api(chat, other):
    """Chat completions get the terse replies of a compatible server, and so does a remote agent."""

    async def respond(request):
        return await (other if isinstance(request.get(WIRE), Responses | Messages) else chat)(request)

    return respond


def say(*pieces):
    steps = [delta(piece) if isinstance(piece, str) else piece for piece in pieces]
    chat = stream(*steps, delta(finish_reason="stop"), {"choices": [], "usage": USAGE}, b"data: [DONE]\n\n")
    return _by_api(chat, reply("".join(piece for piece in pieces if isinstance(piece, str))))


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
    chat = stream(delta(text), *fragments, delta(finish_reason="tool_calls"), {"usage": USAGE})
    said = [text] if text else []
    return _by_api(chat, reply(*said, *(Call(name, args) for name, args in calls)))


def whole(body, status=200, headers=None):
    async def respond(request):
        if isinstance(body, str):
            return web.Response(text=body, status=status, headers=headers, content_type="text/html")
        return web.json_response(body, status=status, headers=headers)

    return respond


def error(status, message="upstream detail", headers=None, **metadata):
    async def in_its_own_shape(request):
        return web.json_response(request[WIRE].error(status, message), status=status, headers=headers)

    chat = whole({"error": {"code": status, "message": message, "metadata": metadata}}, status, headers)
    return _by_api(chat, in_its_own_shape)


@dataclass
class Received:
    name: str
    path: str
    body: dict
    headers: dict
    hung_up: bool = False


class Upstream:
    def __init__(self):
        self.reset()
        self._loop = asyncio.new_event_loop()
        threading.Thread(target=self._loop.run_forever, daemon=True).start()
        asyncio.run_coroutine_threadsafe(self._start(), self._loop).result()

    def script(self, model, *responses):
        """Answer with each response in turn, and then go on with the last."""
        self._scripts[model] = list(responses)

    def calls(self, model):
        return [each for each in self._received if each.name == model and each.body]

    def reset(self):
        self._scripts, self._received, self.refused = {}, [], []
        self._wires = {path: wire() for path, wire in WIRES.items()}

    def close(self):
        asyncio.run_coroutine_threadsafe(self._runner.cleanup(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)

    async def _start(self):
        app = web.Application(client_max_size=2**27)
        for path in WIRES:
            app.router.add_post(path, self._complete)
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
        if body and (wire := self._wires.get(request.path)):
            request[WIRE] = wire
            try:
                wire.check(body, request.headers)
            except Refusal as refusal:
                self.refused.append(str(refusal))
                return web.json_response(wire.error(400, str(refusal), refusal.path), status=400)
        name = received.name if body else f"GET {received.name}"
        script = self._scripts.get(name) or [say(f"{name} speaking") if body else whole({}, 404)]
        try:
            return await (script.pop(0) if len(script) > 1 else script[0])(request)
        except (asyncio.CancelledError, ConnectionError):
            received.hung_up = True
            raise
