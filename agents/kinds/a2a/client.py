"""The JSON-RPC calls of A2A 1.0 and 0.3.

They go through `outbound` and not through the SDK, whose client would not be held to the hub's size cap and
address rule.
"""

import asyncio
import uuid
from collections.abc import AsyncGenerator, Mapping, Sequence
from contextlib import aclosing, suppress
from typing import Any

from agents.errors import AgentError, Fault
from agents.files import File
from agents.kinds.a2a.card import A2AEndpoint
from agents.kinds.a2a.wire import A2AResponse, A2AResult, A2AState, parse_a2a
from agents.net import outbound
from agents.net.payload import Base64

CANCEL_SECONDS = 2
FIRST_POLL_SECONDS = 0.1
LONGEST_POLL_SECONDS = 2

_LEGACY_METHODS = {
    "SendMessage": "message/send",
    "SendStreamingMessage": "message/stream",
    "GetTask": "tasks/get",
    "CancelTask": "tasks/cancel",
}


class A2ARpcError(AgentError):
    """A JSON-RPC error, which arrives under HTTP 200."""

    def __init__(self, code: int, message: str) -> None:
        super().__init__(Fault.UPSTREAM, f"A2A error {code}: {message}")
        self.code = code


class A2AClient:
    def __init__(self, endpoint: A2AEndpoint, headers: Mapping[str, str]) -> None:
        self.endpoint = endpoint
        self._headers = {**headers, "A2A-Version": "0.3" if endpoint.is_legacy else "1.0"}
        self._got_stream = False

    async def send(self, text: str, files: Sequence[File], context_id: str, task_id: str) -> AsyncGenerator[A2AResult]:
        """Send one message, and yield all that comes of it."""
        method = "SendStreamingMessage" if self.endpoint.streams else "SendMessage"
        last = A2AResult()
        async with aclosing(self._call(method, self._message_params(text, files, context_id, task_id))) as results:
            async for last in results:
                yield last
        if self._got_stream:
            return

        # Some servers answer at once, with a task that has only begun.
        pause = FIRST_POLL_SECONDS
        while last.task and last.task.id and last.task.status.state is A2AState.WORKING:
            await asyncio.sleep(pause)
            pause = min(pause * 2, LONGEST_POLL_SECONDS)
            polled = await self._call_about_task("GetTask", last.task.id)
            if polled != last:  # a task that does not change counts as silent
                yield polled
            last = polled

    async def cancel(self, task_id: str) -> None:
        with suppress(AgentError, TimeoutError):
            async with asyncio.timeout(CANCEL_SECONDS):
                await self._call_about_task("CancelTask", task_id)

    def _message_params(self, text: str, files: Sequence[File], context_id: str, task_id: str) -> dict[str, Any]:
        parts = [self._file_part(file) for file in files]
        if text:
            parts.insert(0, {"kind": "text", "text": text} if self.endpoint.is_legacy else {"text": text})
        message: dict[str, Any] = {"messageId": uuid.uuid4().hex, "role": "ROLE_USER", "parts": parts}
        if context_id:
            message["contextId"] = context_id
        if task_id:
            message["taskId"] = task_id
        if self.endpoint.is_legacy:
            message |= {"kind": "message", "role": "user"}
        return {"message": message}

    def _file_part(self, file: File) -> dict[str, Any]:
        if self.endpoint.is_legacy:
            described = {"name": file.name, "mimeType": file.media_type, "bytes": Base64(file.data)}
            return {"kind": "file", "file": described}
        return {"filename": file.name, "mediaType": file.media_type, "raw": Base64(file.data)}

    async def _call_about_task(self, method: str, task_id: str) -> A2AResult:
        async with aclosing(self._call(method, {"id": task_id})) as results:
            return await anext(results, A2AResult())

    async def _call(self, method: str, params: dict[str, Any]) -> AsyncGenerator[A2AResult]:
        if self.endpoint.is_legacy:
            method = _LEGACY_METHODS[method]
        elif self.endpoint.tenant:
            params = {**params, "tenant": self.endpoint.tenant}
        body = {"jsonrpc": "2.0", "id": uuid.uuid4().hex, "method": method, "params": params}
        async with outbound.request("POST", self.endpoint.url, self._headers, body) as response:
            await outbound.require_ok(response)
            self._got_stream = response.content_type == "text/event-stream"
            if not self._got_stream:
                yield _read_result(await outbound.read(response, outbound.MAX_BYTES_WITH_FILES))
                return
            async with aclosing(outbound.events(response, outbound.MAX_BYTES_WITH_FILES)) as events:
                async for _, data in events:
                    if data.strip():
                        yield _read_result(data)


def _read_result(data: bytes) -> A2AResult:
    response = parse_a2a(A2AResponse, data)
    if response.error:
        raise A2ARpcError(response.error.code, response.error.message)
    return response.result
