"""The `Idempotency-Key` header: replays a stored response, or records this one."""

import json
from functools import partial
from typing import Any

from django import db

from agents.base import Caller
from agents.marks import UNMARKED, Marks
from agents.support import database
from hubsite.boot.running import running_hub
from hubsite.http.context import HttpContext
from routing.errors import Rejected
from routing.hub import Hub
from routing.journal.idempotency import MAX_REPLY_BYTES, IdempotencyKey, StoredReply
from routing.marks import storing
from routing.models import TurnToken

# Beside the body, these say what a request is.
_REQUEST_HEADERS = ("x-hub-conversation", "x-openwebui-chat-id", "x-openwebui-task")
_NOT_REPLAYED = ("Content-Length", "RateLimit", "RateLimit-Policy")


async def replayed(http: HttpContext, caller: Caller, turn: TurnToken | None = None) -> bool:
    """True if this is a repeat, which has now had the first response. Otherwise the door goes on to answer it."""
    if not _given_key(http):
        return False
    first = await claim(http, caller, await http.content_key(), turn)
    if first:
        await replay(http, first)
    return first is not None


async def claim(http: HttpContext, caller: Caller, content: Any, turn: TurnToken | None = None) -> StoredReply | None:
    """The first response, if this is a repeat. `content` is what the body asks for."""
    given = _given_key(http)
    if not given:
        return None
    if turn:  # a remote agent's keys last for its turn, and are never the caller's own
        given = f"{turn.pk} {given}"
    address = [http.scope["path"].rstrip("/"), http.scope["query_string"].decode("latin-1")]
    request = [*address, [http.headers.get(name) for name in _REQUEST_HEADERS]]
    key = IdempotencyKey(caller, given, json.dumps([*request, content], sort_keys=True))
    hub = await running_hub()
    http.recorder = IdempotentRecorder(http, key, hub, turn.marks if turn else UNMARKED)
    try:
        first = await database.run_with_timeout(key.claim)
    except (Rejected, db.Error) as error:
        http.recorder = None
        if isinstance(error, db.Error):
            hub.services.background.start(database.run_until_done(key.free))
        raise
    if first:
        http.recorder = None
    return first


async def replay(http: HttpContext, first: StoredReply) -> None:
    http.response_headers |= first.headers | {"Idempotent-Replayed": "true"}
    await http.respond_with(first.body.encode(), first.headers["Content-Type"], first.status)


def _given_key(http: HttpContext) -> str:
    return http.headers.get("idempotency-key", "").strip()


class IdempotentRecorder:
    def __init__(self, http: HttpContext, key: IdempotencyKey, hub: Hub, marks: Marks) -> None:
        self._http = http
        self._key = key
        self._hub = hub
        self._marks = marks
        self._body = bytearray()

    async def add(self, body: bytes, *, last: bool) -> None:
        """The record is complete before the response is, so that a repeat which follows at once finds it."""
        if len(self._body) <= MAX_REPLY_BYTES:
            self._body += body
        if not last:
            return
        if self._ran_nothing():
            await self._hub.services.background.write(self._key.free)
        else:
            await self._hub.services.background.write(partial(self._key.finish, self._reply()))

    def _ran_nothing(self) -> bool:
        """Of the errors, only a reply that was cut off or a failure inside the hub may hide something that ran."""
        http = self._http
        if http.may_have_acted:
            return False
        is_error = http.status >= 400 or http.has_error_in_body
        if http.draft is None:
            return is_error or http.is_stream_of_nothing
        return http.draft.ran_nothing or (http.status >= 400 and http.status not in (500, 502))

    def _reply(self) -> StoredReply | None:
        http = self._http
        marks = http.draft.marks if http.draft else self._hub.snapshot.logging_of(()).join(self._marks)
        if not storing.may_store(marks) or http.tells_secret or len(self._body) > MAX_REPLY_BYTES:
            return None
        headers = {name: value for name, value in http.response_headers.items() if name not in _NOT_REPLAYED}
        return StoredReply(http.status, headers, self._body.decode())
