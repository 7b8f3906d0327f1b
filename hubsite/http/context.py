"""One HTTP request and its response, as a door sees them."""

import asyncio
import io
import json
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, MutableMapping
from functools import partial
from typing import IO, Any, Protocol, TypeVar
from urllib.parse import quote, unquote

from django.conf import settings

from hubsite.boot.running import running_hub
from hubsite.http import large_body
from hubsite.http.bodies import Model, load_object, require_object, validate
from hubsite.http.keep_alive import KeepAlive
from routing.marks.masking import each_text
from routing.models import ToolCall
from routing.request.draft import DecisionDraft
from routing.request.events import Admitted, Done, Event, Routed, TextChunk
from routing.support.rate import Quota

Scope = MutableMapping[str, Any]
AsgiMessage = MutableMapping[str, Any]
Receive = Callable[[], Awaitable[AsgiMessage]]
Send = Callable[[AsgiMessage], Awaitable[None]]
T = TypeVar("T")

# A longer body is read on a thread.
ON_LOOP_BYTES = 2**14

_JSON = "application/json"
_EVENTS = "text/event-stream; charset=utf-8"
# Progress begins a stream only after this long, so that an agent which then fails at once still gets its status.
_PROGRESS_WAIT_SECONDS = 1


class _Passing(bytes):
    """These bytes of a stream matter only while its client waits, and are not recorded for a replay."""


class ResponseRecorder(Protocol):
    async def add(self, body: bytes, *, last: bool) -> None: ...


class HttpContext:
    def __init__(self, scope: Scope, receive: Receive, send: Send) -> None:
        self.scope = scope
        self.headers = headers_of(scope)
        self.body = b""
        # In place of `body`, for one over the ordinary limit.
        self._large_body: IO[bytes] | None = scope.get(large_body.SCOPE_KEY)
        self._large_digest = ""
        self.size = 0
        self.response_headers = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"}
        self.started = False
        self.finished = False
        self._receive, self._send = receive, send
        self._unsent: list[bytes] = []
        self._sending = asyncio.Lock()
        self._keep_alive = KeepAlive()
        self.status = 0
        # The request's decision, once the hub has admitted it.
        self.draft: DecisionDraft | None = None
        # The call that a request with no decision has made.
        self._call: ToolCall | None = None
        # For a protocol whose errors come with a 200.
        self.has_error_in_body = False
        # Set for a request with an Idempotency-Key, which is answered to its end even if its client goes.
        self.recorder: ResponseRecorder | None = None
        self.client_has_gone = False

    @property
    def may_have_acted(self) -> bool:
        return bool((self._call and self._call.acted) or (self.draft and self.draft.may_have_acted))

    @property
    def is_stream_of_nothing(self) -> bool:
        """Return whether a stream has begun for a request that has been neither admitted nor made a call."""
        return self.response_headers.get("Content-Type") == _EVENTS and not (self.draft or self._call)

    @property
    def tells_secret(self) -> bool:
        """Return whether the response has a card or a key in it."""
        if self.draft:
            secrets = self.draft.secrets
            return bool(secrets.failure) or any(secrets.are_in(text) for text in _told_in(self.draft))
        return bool(self._call and self._call.real_result != self._call.result)

    def note_call(self, call: ToolCall) -> None:
        self._call = call

    async def read(self, *, with_files: bool) -> None:
        """Read the body, and refuse one that is too large. The hub's own server does so sooner, but another may not."""
        body, more = bytearray(), True
        while more:
            message = await self._receive()
            body += message.get("body", b"")
            more = message.get("more_body", False)
            if len(body) > (large_body.max_bytes() if with_files else settings.DATA_UPLOAD_MAX_MEMORY_SIZE):
                raise large_body.too_large(with_files=with_files)
        if len(body) > settings.DATA_UPLOAD_MAX_MEMORY_SIZE:
            self._large_body = io.BytesIO(body)
        else:
            self.body = bytes(body)
        self.size = self._large_body.seek(0, io.SEEK_END) if self._large_body else len(self.body)

    async def disconnected(self) -> None:
        try:
            while (await self._receive())["type"] != "http.disconnect":
                pass
        finally:
            self._keep_alive.stop()
        self.client_has_gone = True

    async def parse(self, model: type[Model]) -> Model:
        return await self.interpret(partial(validate, model=model))

    async def interpret(self, reader: Callable[[dict[str, Any]], T], *, max_fields: int | None = None) -> T:
        """Return what `reader` makes of the body's JSON, which must not hold on to the base64 of any file.

        `max_fields` is for a route that takes no files: it does not apply to a large body.
        """
        if self.size <= ON_LOOP_BYTES:
            return reader(load_object(self.body, max_fields=max_fields))
        threads = (await running_hub()).services.work_threads
        if self._large_body:
            return await threads.run_large(self._interpret_large, self._large_body, reader)
        return await threads.run(lambda: reader(load_object(self.body, max_fields=max_fields)))

    async def content_key(self) -> Any:
        """Return a value that is equal for two bodies with the same JSON, or for two large ones with the same bytes."""
        return self._large_digest or await self.interpret(lambda parsed: parsed)

    def check_size_without(self, file_bytes: int) -> None:
        """Refuse a body that is over the ordinary limit even without its `file_bytes` of files."""
        if self.size - file_bytes * 1.1 > settings.DATA_UPLOAD_MAX_MEMORY_SIZE:  # JSON may escape "/" and line breaks
            raise large_body.too_large(with_files=False)

    def _interpret_large(self, body: IO[bytes], reader: Callable[[dict[str, Any]], T]) -> T:
        try:
            parsed, self._large_digest = large_body.read(body)
        except ValueError:  # it is no JSON with files in it
            raise large_body.too_large(with_files=False) from None
        return reader(require_object(parsed))

    def note(self, event: Event) -> None:
        """Put what `event` tells into the response's headers, for as long as those have not been sent."""
        if isinstance(event, TextChunk):
            if "X-Hub-Agent" not in self.response_headers:
                self.response_headers["X-Hub-Agent"] = quote(event.agent)
        elif isinstance(event, Admitted):
            self.draft = event.draft
            self.response_headers["X-Hub-Decision"] = str(event.draft.id)
            self.response_headers["X-Hub-Conversation"] = quote(event.draft.conversation)
            if event.quota:
                self.report(event.quota)
        elif isinstance(event, Routed):
            self.response_headers.setdefault("X-Hub-Intent", quote(event.part.intent.agent))
            if self.draft and event.part is self.draft.answering_parts[0]:  # whoever spoke before has handed over
                self.response_headers.pop("X-Hub-Agent", None)
        elif isinstance(event, Done) and event.draft.client_calls:  # a reply that is only calls has had no text
            self.response_headers.setdefault("X-Hub-Agent", quote(event.draft.parts[-1].agent))

    def conversation(self) -> str:
        return unquote(self.headers.get("x-hub-conversation", ""), errors="surrogateescape")

    def report(self, quota: Quota) -> None:
        self.response_headers["RateLimit-Policy"] = f'"chat";q={quota.rate.count};w={quota.rate.seconds}'
        self.response_headers["RateLimit"] = f'"chat";r={quota.remaining};t={quota.reset}'

    async def respond(self, data: Any, status: int = 200) -> None:
        await self.respond_with(json.dumps(data).encode(), _JSON, status)

    async def respond_with(self, body: bytes, content_type: str, status: int = 200) -> None:
        self._keep_alive.stop()
        self.response_headers["Content-Length"] = str(len(body))
        self._unsent = [body]
        await self._start(status, content_type)
        await self.flush(last=True)

    async def respond_in_pieces(self, pieces: AsyncIterator[bytes], content_type: str, size: int) -> None:
        self.response_headers["Content-Length"] = str(size)
        await self._start(200, content_type)
        async for piece in pieces:
            self._unsent = [piece]
            await self.flush()
        await self.flush(last=True)

    def keep_alive(self) -> None:
        """Begin the response as a stream if it is slow to come, and send a comment whenever that is quiet."""
        self._keep_alive.start(self._send_keep_alive)

    def progress_event(self, data: Any, name: str = "") -> None:
        """Queue an event that a replay leaves out. If the stream has yet to begin, it soon does."""
        self.event(data, name)
        self._unsent[-1] = _Passing(self._unsent[-1])
        if not self.started:
            self._keep_alive.beat_within(_PROGRESS_WAIT_SECONDS)

    def event(self, data: Any, name: str = "") -> None:
        """Queue a server-sent event for the next `flush`."""
        self.raw_event(json.dumps(data), name)

    def raw_event(self, data: str, name: str = "") -> None:
        heading = f"event: {name}\n" if name else ""
        self._unsent.append(f"{heading}data: {data}\n\n".encode())

    async def flush(self, *, last: bool = False) -> None:
        async with self._sending:
            if last:
                self._keep_alive.stop()
            else:
                self._keep_alive.postpone()
            await self._send_unsent(last=last)

    async def _send_keep_alive(self) -> None:
        self._unsent.append(_Passing(b": keep-alive\n\n"))
        await self.flush()

    async def _send_unsent(self, *, last: bool) -> None:
        if not self.started:
            self.response_headers["X-Accel-Buffering"] = "no"
            await self._start(200, _EVENTS)
        pieces, self._unsent = self._unsent, []
        self.finished = last
        if self.recorder:
            await self.recorder.add(b"".join(piece for piece in pieces if not isinstance(piece, _Passing)), last=last)
        if not self.client_has_gone:
            await self._send({"type": "http.response.body", "body": b"".join(pieces), "more_body": not last})

    async def _start(self, status: int, content_type: str) -> None:
        self.started = True
        self.status = status
        self.response_headers["Content-Type"] = content_type
        encoded = [(name.encode(), value.encode()) for name, value in self.response_headers.items()]
        if not self.client_has_gone:
            await self._send({"type": "http.response.start", "status": status, "headers": encoded})


def _told_in(draft: DecisionDraft) -> list[str]:
    """Return a reply's text, and each text in its calls to a client's tools without the escapes that JSON gave it."""
    texts = [draft.response]

    def collect(text: str) -> str:
        texts.append(text)
        return text

    for call in draft.client_calls:
        each_text(json.loads(call.arguments), collect)
    return texts


def headers_of(scope: Scope) -> Mapping[str, str]:
    """Bytes that are not UTF-8 stay distinct, and are refused where they matter: two users must never merge."""
    headers: dict[str, str] = {}
    for raw_name, raw_value in scope["headers"]:
        name, value = raw_name.decode("latin-1"), raw_value.decode(errors="surrogateescape")
        if name == "x-forwarded-for" and name in headers:  # a proxy may add a line of its own
            value = f"{headers[name]},{value}"
        headers[name] = value
    return headers
