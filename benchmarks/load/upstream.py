"""A mock OpenAI-compatible provider, which also swallows OTLP. Its port is its argument.

Every reply is the same 50 words, streamed as 50 chunks with a write each. A message that ends in `pause=0.01` gets
that many seconds between chunks.
"""

import asyncio
import json
import sys
from typing import Any

from aiohttp import web

WORDS = [f"word{n} " for n in range(50)]
REPLY = "".join(WORDS)
USAGE = {"prompt_tokens": 20, "completion_tokens": 50, "total_tokens": 70}
HEAD = {"id": "chatcmpl-1", "created": 1, "model": "mock"}


def _event(choices: list[dict[str, Any]], **more: Any) -> bytes:
    return f"data: {json.dumps(HEAD | {'object': 'chat.completion.chunk', 'choices': choices, **more})}\n\n".encode()


CHUNKS = [_event([{"index": 0, "delta": {"content": word}, "finish_reason": None}]) for word in WORDS]
END = _event([{"index": 0, "delta": {}, "finish_reason": "stop"}]) + _event([], usage=USAGE) + b"data: [DONE]\n\n"


async def complete(request: web.Request) -> web.StreamResponse:
    body = await request.json()
    if not body.get("stream"):
        choice = {"index": 0, "message": {"role": "assistant", "content": REPLY}, "finish_reason": "stop"}
        return web.json_response(HEAD | {"object": "chat.completion", "choices": [choice], "usage": USAGE})
    pause = float(body["messages"][-1]["content"].partition("pause=")[2] or 0)
    response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
    await response.prepare(request)
    for chunk in CHUNKS:
        await response.write(chunk)
        if pause:
            await asyncio.sleep(pause)
    await response.write_eof(END)
    return response


async def swallow(request: web.Request) -> web.Response:
    await request.read()
    return web.Response(content_type="application/x-protobuf")


if __name__ == "__main__":
    app = web.Application(client_max_size=2**26)
    app.add_routes([web.post("/v1/chat/completions", complete), web.post("/v1/{signal}", swallow)])
    web.run_app(app, host="127.0.0.1", port=int(sys.argv[1]), backlog=2048, print=None, access_log=None)
