"""Daphne, with every workaround that the hub needs of it."""

import asyncio
import gc
import json
import math
import resource
import socket
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

# Importing daphne.server installs the reactor, so it comes before anything of Twisted's.
import daphne.server  # isort: skip
from daphne.http_protocol import HTTPFactory, WebRequest
from django.conf import settings
from twisted.internet import defer

from hubsite.boot.running import running_hub

reactor: Any = daphne.server.reactor

LINGER_SECONDS = 2
# A response pauses while more than MAX_UNSENT bytes are unsent. A client that then reads nothing for STALL_SECONDS
# is disconnected.
MAX_UNSENT = 2**20
STALL_SECONDS = 10


class SizeLimitedRequest(WebRequest):
    """Daphne would take in a body of any size before the application saw it."""

    received = 0
    refused = False

    def __init__(self, channel: Any, *args: Any, **kwargs: Any) -> None:
        super().__init__(channel, parsePOSTFormSubmission=False)  # Django parses forms, and doors take none

    def gotLength(self, length: int | None) -> None:
        super().gotLength(0)  # keeps the body in memory instead of in a temporary file
        if length is not None and length > settings.DATA_UPLOAD_MAX_MEMORY_SIZE:
            self._refuse()

    def handleContentChunk(self, data: bytes) -> None:
        self.received += len(data)
        if self.received > settings.DATA_UPLOAD_MAX_MEMORY_SIZE:
            self._refuse()
        if not self.refused:
            super().handleContentChunk(data)

    def requestReceived(self, *args: Any) -> None:
        if self.refused:
            self.channel.transport.loseConnection()
        else:
            super().requestReceived(*args)

    def _refuse(self) -> None:
        if self.refused:
            return
        self.refused = True
        message = f"The request body is larger than the limit of {settings.DATA_UPLOAD_MAX_MEMORY_SIZE // 2**20} MB."
        body = json.dumps({"error": {"code": "too_large", "message": message}}).encode()
        head = b"HTTP/1.1 413 Content Too Large\r\nContent-Type: application/json\r\nConnection: close\r\n"
        transport = self.channel.transport
        transport.write(b"%bContent-Length: %d\r\n\r\n%b" % (head, len(body), body))
        # Closing while the client still sends would reset the connection before it read the answer.
        reactor.callLater(LINGER_SECONDS, transport.abortConnection)

    def handle_exception(self, exception: BaseException) -> None:
        """Daphne's own would raise once a response has begun, which stops its clean-up loop for good."""
        if not self._response_started:
            super().handle_exception(exception)
        elif self.channel:
            self.channel.transport.abortConnection()


class SizeLimitedFactory(HTTPFactory):
    def buildProtocol(self, addr: Any) -> Any:
        protocol = super().buildProtocol(addr)
        protocol.requestFactory = SizeLimitedRequest
        return protocol

    def log(self, request: SizeLimitedRequest) -> None:
        """Twisted would format an access line for each request, which Daphne then throws away."""


class Server(daphne.server.Server):
    """Serves on a socket that is already bound, and only once the hub is ready."""

    def __init__(self, application: Any, listener: socket.socket, on_ready: Callable[[], None]) -> None:
        super().__init__(
            application,
            endpoints=["adopted"],
            ready_callable=self._listen,
            server_name="agent-hub",
            websocket_max_message_size=settings.DATA_UPLOAD_MAX_MEMORY_SIZE,
            websocket_max_frame_size=settings.DATA_UPLOAD_MAX_MEMORY_SIZE,
        )
        self.endpoints: list[str] = []
        self._listener = listener
        self._on_ready = on_ready

    def _listen(self) -> None:
        _raise_open_file_limit()
        asyncio.get_event_loop().run_until_complete(running_hub())
        _tune_garbage_collector()
        self._listener.setblocking(False)
        self._port = reactor.adoptStreamPort(self._listener.fileno(), self._listener.family, SizeLimitedFactory(self))
        self._listener.close()
        reactor.callWhenRunning(self._on_ready)

    async def handle_reply(self, protocol: Any, message: Any) -> None:
        """Daphne would buffer without bound for a client that never reads."""
        if _unsent_bytes(protocol) > MAX_UNSENT and not await _wait_for_drain(protocol, MAX_UNSENT):
            protocol.transport.abortConnection()
            await asyncio.sleep(0.01)  # lets the application receive the disconnect
        else:
            await super().handle_reply(protocol, message)

    def kill_all_applications(self) -> Any:
        """Daphne's own raises on an idle connection, and would not wait for decisions to be logged."""
        return defer.Deferred.fromFuture(asyncio.ensure_future(self._shut_down()))

    async def _shut_down(self) -> None:
        self._port.stopListening()
        hub = await running_hub()
        deadline = time.monotonic() + settings.HUB_GRACE_SECONDS
        hub.services.readiness.stopping = True
        await self._finish_responses(deadline)
        await hub.close(max(deadline - time.monotonic(), 0))
        # Requests that closing the hub stopped still have their last events to send.
        await self._finish_responses(time.monotonic() + LINGER_SECONDS)
        running = []
        for details in self.connections.values():
            task = details.get("application_instance")
            if task:
                running.append(task)
        for task in running:
            task.cancel()
        await asyncio.gather(*running, return_exceptions=True)

    async def _finish_responses(self, deadline: float) -> None:
        await asyncio.sleep(0.05)
        while self._has_unfinished_responses() and time.monotonic() < deadline:
            await asyncio.sleep(0.05)

    def _has_unfinished_responses(self) -> bool:
        for protocol, details in self.connections.items():
            if type(protocol) is not SizeLimitedRequest:
                continue
            task = details.get("application_instance")
            if task and not task.done():
                return True
        return bool(reactor.getWriters())


def _unsent_bytes(protocol: Any) -> int:
    transport = protocol.transport
    if not transport:
        return 0
    unsent: int = len(transport.dataBuffer) - transport.offset + transport._tempDataLen
    return unsent


async def _wait_for_drain(protocol: Any, level: int) -> bool:
    """Wait until at most `level` bytes are unsent, or the client has gone. False if the client stops reading."""
    least_unsent = math.inf
    deadline = 0.0
    while True:
        unsent = _unsent_bytes(protocol)
        if unsent <= level or not protocol.transport.connected:
            return True
        if unsent < least_unsent:
            least_unsent = unsent
            deadline = time.monotonic() + STALL_SECONDS
        if time.monotonic() > deadline:
            return False
        await asyncio.sleep(0.02)


def _raise_open_file_limit() -> None:
    """Each stream uses two sockets, and many systems limit a process to 1,024 open files by default."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = min(hard, 65536) if hard > 0 else 10240
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, wanted), hard))


def _tune_garbage_collector() -> None:
    """Collect rarely: start-up's objects are never garbage, and reference counting frees most of a request's."""
    gc.freeze()
    gc.set_threshold(20_000, 10, 10)
