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
# With this much unsent, a response waits for its client. One that takes none of it for so long is cut off.
MAX_UNSENT = 2**20
STALL_SECONDS = 10


class SizeLimitedRequest(WebRequest):
    """Daphne would take in a body of any size before the application saw it."""

    received = 0
    refused = False

    def __init__(self, channel: Any, *args: Any, **kwargs: Any) -> None:
        super().__init__(channel, parsePOSTFormSubmission=False)  # that is Django's job, and no door's

    def gotLength(self, length: int | None) -> None:
        super().gotLength(0)  # keeps the body in memory instead of in a temporary file
        if (length or 0) > settings.DATA_UPLOAD_MAX_MEMORY_SIZE:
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
        _allow_many_sockets()
        asyncio.get_event_loop().run_until_complete(running_hub())
        _spare_the_collector()
        self._listener.setblocking(False)
        self._port = reactor.adoptStreamPort(self._listener.fileno(), self._listener.family, SizeLimitedFactory(self))
        self._listener.close()
        reactor.callWhenRunning(self._on_ready)

    async def handle_reply(self, protocol: Any, message: Any) -> None:
        """Daphne would buffer without bound for a client that never reads."""
        if _unsent(protocol) > MAX_UNSENT and not await _drained(protocol, MAX_UNSENT):
            protocol.transport.abortConnection()
            await asyncio.sleep(0.01)  # the application hears of the disconnect
        else:
            await super().handle_reply(protocol, message)

    def kill_all_applications(self) -> Any:
        """Daphne's own raises on an idle connection, and would not wait for decisions to be logged."""
        return defer.Deferred.fromFuture(asyncio.ensure_future(self._shut_down()))

    async def _shut_down(self) -> None:
        self._port.stopListening()
        hub, deadline = await running_hub(), time.monotonic() + settings.HUB_GRACE_SECONDS
        hub.services.readiness.stopping = True
        await self._finish_responses(deadline)
        await hub.close(max(deadline - time.monotonic(), 0))
        await self._finish_responses(time.monotonic() + LINGER_SECONDS)  # the last events of those that were stopped
        running = [task for details in self.connections.values() if (task := details.get("application_instance"))]
        for task in running:
            task.cancel()
        await asyncio.gather(*running, return_exceptions=True)

    async def _finish_responses(self, deadline: float) -> None:
        def busy() -> bool:
            tasks = [
                about.get("application_instance")
                for each, about in self.connections.items()
                if type(each) is SizeLimitedRequest
            ]
            return any(task and not task.done() for task in tasks) or bool(reactor.getWriters())

        await asyncio.sleep(0.05)
        while busy() and time.monotonic() < deadline:
            await asyncio.sleep(0.05)


def _unsent(protocol: Any) -> int:
    transport = protocol.transport
    return len(transport.dataBuffer) - transport.offset + transport._tempDataLen if transport else 0


async def _drained(protocol: Any, level: int) -> bool:
    least, deadline = math.inf, 0.0
    while (unsent := _unsent(protocol)) > level and protocol.transport.connected:
        if unsent < least:
            least, deadline = unsent, time.monotonic() + STALL_SECONDS
        if time.monotonic() > deadline:
            return False
        await asyncio.sleep(0.02)
    return True


def _allow_many_sockets() -> None:
    """A stream takes two, and many systems begin a process with room for 1,024."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, 65536) if hard > 0 else 10240), hard))


def _spare_the_collector() -> None:
    """What start-up made lasts, and most of what a request makes goes by reference counting."""
    gc.freeze()
    gc.set_threshold(20_000, 10, 10)
