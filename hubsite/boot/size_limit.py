"""Daphne would take in a body of any size before the application saw it. This refuses one as it arrives."""

import asyncio
import io
import json
import tempfile
from collections import Counter
from http import HTTPStatus
from pathlib import Path
from typing import IO, Any

# Importing daphne.server installs the reactor, so it comes before anything of Twisted's.
import daphne.server  # isort: skip
from daphne.http_protocol import HTTPFactory, WebRequest
from django import db
from django.conf import settings

from hubsite.boot.running import running_hub
from hubsite.doors import ROUTES
from hubsite.doors.native import error_body
from hubsite.http import large_body
from hubsite.http.context import headers_of
from hubsite.http.route import identify, status_of
from routing.errors import DatabaseDown, Limited, Rejected, Unauthenticated
from routing.files import disk

LINGER_SECONDS = 2
# For one key or login on one worker. It bounds the disk that they take.
MAX_LARGE_AT_ONCE = 32

_PATHS_WITH_FILES = [door.path.encode() for door in ROUTES if door.takes_files]

reactor: Any = daphne.server.reactor


class SizeLimitedRequest(WebRequest):
    """Nothing is read past the ordinary limit until the key has been checked. The body then goes to disk."""

    content: Any
    received = 0
    refused = False
    # For the application, in place of the body's events.
    large_body: IO[bytes] | None = None

    _checking: asyncio.Task[None] | None = None
    _account = ""

    def __init__(self, channel: Any, *args: Any, **kwargs: Any) -> None:
        super().__init__(channel, parsePOSTFormSubmission=False)  # Django parses forms, and doors take none
        self._large_counts: Counter[str] = channel.factory.large_counts

    def gotLength(self, length: int | None) -> None:
        super().gotLength(0)  # keeps the body in memory instead of in a temporary file
        self._check_size(length or 0)

    def handleContentChunk(self, data: bytes) -> None:
        self.received += len(data)
        self._check_size(self.received)
        if self.refused:
            return
        try:
            if self._account:  # it is going to disk
                disk.require_room(Path(tempfile.gettempdir()), len(data))
            super().handleContentChunk(data)
        except (disk.NoRoom, OSError):
            self._refuse(disk.NoRoom())

    def requestReceived(self, *args: Any) -> None:
        if self.refused:
            self.channel.transport.loseConnection()
            return
        if self._checking:
            if self._checking.cancel():  # the door checks the key in any case
                self.channel.transport.resumeProducing()
            self.large_body, self.content = self.content, io.BytesIO()
        super().requestReceived(*args)

    def connectionLost(self, reason: Any) -> None:
        self._release()
        super().connectionLost(reason)

    def finish(self) -> None:
        self._release()
        super().finish()

    def handle_exception(self, exception: BaseException) -> None:
        """Daphne's own would raise once a response has begun, which stops its clean-up loop for good."""
        if not self._response_started:
            super().handle_exception(exception)
        elif self.channel:
            self.channel.transport.abortConnection()

    def _check_size(self, size: int) -> None:
        if self.refused or size <= settings.DATA_UPLOAD_MAX_MEMORY_SIZE:
            return
        path = self.channel._path.partition(b"?")[0].removesuffix(b"/")
        may_have_files = path in _PATHS_WITH_FILES and self.requestHeaders.hasHeader(b"authorization")
        if not may_have_files or size > large_body.max_bytes():
            self._refuse(large_body.too_large(with_files=may_have_files))
        elif not self._checking:
            self.channel.transport.pauseProducing()
            self._checking = asyncio.ensure_future(self._allow_large_body())

    async def _allow_large_body(self) -> None:
        try:
            await self._take_place()
            on_disk = tempfile.TemporaryFile()  # noqa: SIM115 (Twisted or the door closes it)
            on_disk.write(self.content.getvalue())
            self.content = on_disk
        except Unauthenticated:
            self._refuse(large_body.too_large(with_files=False))
        except Rejected as error:
            self._refuse(error)
        except db.Error:
            self._refuse(DatabaseDown())
        except OSError:
            self._refuse(disk.NoRoom())
        self.channel.transport.resumeProducing()

    async def _take_place(self) -> None:
        headers = [(name.lower(), values[-1]) for name, values in self.requestHeaders.getAllRawHeaders()]
        access = await identify(await running_hub(), headers_of({"headers": headers}))
        if self._large_counts[access.caller.account] >= MAX_LARGE_AT_ONCE:
            raise Limited(f"This caller already has {MAX_LARGE_AT_ONCE} large requests under way.")
        self._account = access.caller.account
        self._large_counts[self._account] += 1

    def _release(self) -> None:
        if self._checking:
            self._checking.cancel()
        if self._account:
            self._large_counts -= Counter([self._account])
            self._account = ""

    def _refuse(self, error: Rejected) -> None:
        if self.refused:
            return
        self.refused = True
        body = json.dumps(error_body(error)).encode()
        status = HTTPStatus(status_of(error))
        head = f"HTTP/1.1 {status.value} {status.phrase}\r\nContent-Type: application/json\r\nConnection: close\r\n"
        transport = self.channel.transport
        transport.write(f"{head}Content-Length: {len(body)}\r\n\r\n".encode() + body)
        # Closing while the client still sends would reset the connection before it read the answer.
        reactor.callLater(LINGER_SECONDS, transport.abortConnection)


class SizeLimitedFactory(HTTPFactory):
    def __init__(self, server: Any) -> None:
        super().__init__(server)
        self.large_counts: Counter[str] = Counter()

    def buildProtocol(self, addr: Any) -> Any:
        protocol = super().buildProtocol(addr)
        protocol.requestFactory = SizeLimitedRequest
        return protocol

    def log(self, request: SizeLimitedRequest) -> None:
        """Twisted would format an access line for each request, which Daphne then throws away."""
