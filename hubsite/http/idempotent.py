"""The `Idempotency-Key` header: replays a stored response, or records this one."""

import json
import logging

from django import db
from django.conf import settings

from agents.base import Caller
from agents.support import database
from hubsite.http.context import HttpContext
from routing.journal.idempotency import MAX_REPLY_BYTES, IdempotencyKey, StoredReply

logger = logging.getLogger(__name__)

# Beside the body, these say what a request is.
_REQUEST_HEADERS = ("x-hub-conversation", "x-openwebui-chat-id", "x-openwebui-task")
_NOT_REPLAYED = ("Content-Length", "RateLimit", "RateLimit-Policy")


async def replayed(http: HttpContext, caller: Caller) -> bool:
    """True if this is a repeat, which has now had the first response. Otherwise the door goes on to answer it."""
    given = http.headers.get("idempotency-key", "").strip()
    if not given:
        return False
    address = [http.scope["path"].rstrip("/"), http.scope["query_string"].decode("latin-1")]
    request = [*address, [http.headers.get(name) for name in _REQUEST_HEADERS]]
    key = IdempotencyKey(caller, given, json.dumps([*request, await http.content_key()], sort_keys=True))
    http.recorder = IdempotentRecorder(http, key)
    try:
        first = await database.run_with_timeout(key.claim)
    except Exception:
        http.recorder = None
        raise
    if not first:
        return False
    http.recorder = None
    http.response_headers |= first.headers | {"Idempotent-Replayed": "true"}
    await http.respond_with(first.body.encode(), first.headers["Content-Type"], first.status)
    return True


class IdempotentRecorder:
    def __init__(self, http: HttpContext, key: IdempotencyKey) -> None:
        self._http = http
        self._key = key
        self._body = bytearray()

    async def add(self, body: bytes, *, last: bool) -> None:
        """The record is complete before the response is, so that a repeat which follows at once finds it."""
        if len(self._body) <= MAX_REPLY_BYTES:
            self._body += body
        if not last:
            return
        try:
            if self._ran_nothing():
                await database.run_with_timeout(self._key.free)
            else:
                await database.run_with_timeout(self._key.finish, self._reply())
        except db.Error as error:
            logger.error("The reply to a request with an Idempotency-Key could not be stored: %s", error)

    def _ran_nothing(self) -> bool:
        """Of the errors, only a reply that was cut off or a failure inside the hub may hide something that ran."""
        http = self._http
        if http.status < 400 or http.may_have_acted:
            return False
        return http.status not in (500, 502) or http.draft is None

    def _reply(self) -> StoredReply | None:
        http = self._http
        is_logged = http.draft.logged if http.draft else settings.HUB_LOG_TEXT
        if not is_logged or len(self._body) > MAX_REPLY_BYTES:
            return None
        headers = {name: value for name, value in http.response_headers.items() if name not in _NOT_REPLAYED}
        return StoredReply(http.status, headers, self._body.decode())
