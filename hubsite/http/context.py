"""One HTTP request and its response, as a door sees them."""

import json
from collections.abc import Awaitable, Callable, Mapping, MutableMapping
from typing import Any, Protocol, TypeVar
from urllib.parse import quote, unquote

from django.conf import settings
from pydantic import BaseModel, ValidationError

from agents.config.spec import describe, problems
from agents.support.text import did_you_mean, storable
from routing.errors import Invalid, TooLarge
from routing.pipeline.draft import DecisionDraft
from routing.pipeline.events import Admitted, Event, Routed, TextChunk
from routing.support.rate import Quota

Scope = MutableMapping[str, Any]
AsgiMessage = MutableMapping[str, Any]
Receive = Callable[[], Awaitable[AsgiMessage]]
Send = Callable[[AsgiMessage], Awaitable[None]]
Model = TypeVar("Model", bound=BaseModel)

MAX_DEPTH = 64

_JSON = "application/json"
_EVENTS = "text/event-stream; charset=utf-8"


class ResponseRecorder(Protocol):
    async def add(self, body: bytes, *, last: bool) -> None: ...


class HttpContext:
    def __init__(self, scope: Scope, receive: Receive, send: Send) -> None:
        self.scope = scope
        self.headers = headers_of(scope)
        self.body = b""
        self.response_headers = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"}
        self.started = False
        self.finished = False
        self._receive, self._send = receive, send
        self._unsent: list[bytes] = []
        self.status = 0
        # The request's decision, once the hub has admitted it.
        self.draft: DecisionDraft | None = None
        # For a request with no decision: whether sending it again could do something twice.
        self.acted = False
        # Set for a request with an Idempotency-Key, which is answered to its end even if its client goes.
        self.recorder: ResponseRecorder | None = None
        self.client_has_gone = False

    @property
    def may_have_acted(self) -> bool:
        return self.acted or bool(self.draft and self.draft.may_have_acted)

    async def read(self) -> None:
        body, more = bytearray(), True
        while more:
            message = await self._receive()
            body += message.get("body", b"")
            more = message.get("more_body", False)
            if len(body) > settings.DATA_UPLOAD_MAX_MEMORY_SIZE:
                raise TooLarge(f"The request body is larger than {settings.DATA_UPLOAD_MAX_MEMORY_SIZE:,} bytes.")
        self.body = bytes(body)

    async def disconnected(self) -> None:
        while (await self._receive())["type"] != "http.disconnect":
            pass
        self.client_has_gone = True

    def parse(self, model: type[Model]) -> Model:
        return parse(self.body, model)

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

    def conversation(self) -> str:
        return unquote(self.headers.get("x-hub-conversation", ""), errors="surrogateescape")

    def report(self, quota: Quota) -> None:
        self.response_headers["RateLimit-Policy"] = f'"chat";q={quota.rate.count};w={quota.rate.seconds}'
        self.response_headers["RateLimit"] = f'"chat";r={quota.remaining};t={quota.reset}'

    async def respond(self, data: Any, status: int = 200) -> None:
        await self.respond_with(json.dumps(data).encode(), _JSON, status)

    async def respond_with(self, body: bytes, content_type: str, status: int = 200) -> None:
        self.response_headers["Content-Length"] = str(len(body))
        self._unsent = [body]
        await self._start(status, content_type)
        await self.flush(last=True)

    def event(self, data: Any, name: str = "") -> None:
        """Queue a server-sent event for the next `flush`."""
        self.raw_event(json.dumps(data), name)

    def raw_event(self, data: str, name: str = "") -> None:
        heading = f"event: {name}\n" if name else ""
        self._unsent.append(f"{heading}data: {data}\n\n".encode())

    async def flush(self, *, last: bool = False) -> None:
        if not self.started:
            self.response_headers["X-Accel-Buffering"] = "no"
            await self._start(200, _EVENTS)
        body = b"".join(self._unsent)
        self._unsent = []
        self.finished = last
        if self.recorder:
            await self.recorder.add(body, last=last)
        if not self.client_has_gone:
            await self._send({"type": "http.response.body", "body": body, "more_body": not last})

    async def _start(self, status: int, content_type: str) -> None:
        self.started = True
        self.status = status
        self.response_headers["Content-Type"] = content_type
        encoded = [(name.encode(), value.encode()) for name, value in self.response_headers.items()]
        if not self.client_has_gone:
            await self._send({"type": "http.response.start", "status": status, "headers": encoded})


def headers_of(scope: Scope) -> Mapping[str, str]:
    """Bytes that are not UTF-8 stay distinct, and are refused where they matter: two users must never merge."""
    return {name.decode("latin-1"): value.decode(errors="surrogateescape") for name, value in scope["headers"]}


def load_object(data: bytes | str) -> dict[str, Any]:
    try:
        parsed = json.loads(data)
    except RecursionError:
        raise Invalid("The body is nested too deeply.") from None
    except ValueError as error:
        raise Invalid(f"The body is not valid JSON: {error}") from None
    if not isinstance(parsed, dict):
        raise Invalid("The body must be a JSON object.")
    if _is_too_deep(parsed):  # what the parser can read may still be too deep to validate or to store
        raise Invalid("The body is nested too deeply.")
    return parsed


def _is_too_deep(parsed: dict[str, Any]) -> bool:
    level: list[Any] = [parsed]
    for _ in range(MAX_DEPTH):
        inside = (each.values() if isinstance(each, dict) else each for each in level)
        level = [value for values in inside for value in values if isinstance(value, (dict, list))]
        if not level:
            return False
    return True


def parse(data: bytes | str, model: type[Model]) -> Model:
    try:
        return model.model_validate(load_object(data))
    except ValidationError as error:
        found = []
        for location, message in list(problems(error))[:5]:
            if message == "unknown field":
                message += did_you_mean(str(location[-1]), model.model_fields)
            found.append(describe((location, message)))
        raise Invalid(storable("; ".join(found))[:1000]) from None
