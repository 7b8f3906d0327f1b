"""Daphne, with every workaround that the hub needs of it."""

import asyncio
import json
import socket
from collections.abc import Callable
from typing import Any

# Importing daphne.server installs the reactor, so it comes before anything of Twisted's.
import daphne.server  # isort: skip
from daphne.http_protocol import HTTPFactory, WebRequest
from django.conf import settings
from twisted.internet import defer

from routing.hub import running_hub

reactor: Any = daphne.server.reactor

LINGER_SECONDS = 2


class Request(WebRequest):
    """Daphne would take in a body of any size before the application saw it."""

    received = 0
    refused = False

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


class Factory(HTTPFactory):
    def buildProtocol(self, addr: Any) -> Any:
        protocol = super().buildProtocol(addr)
        protocol.requestFactory = Request
        return protocol

    def log(self, request: Request) -> None:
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
        asyncio.get_event_loop().run_until_complete(running_hub())
        self._listener.setblocking(False)
        self._port = reactor.adoptStreamPort(self._listener.fileno(), self._listener.family, Factory(self))
        self._listener.close()
        reactor.callWhenRunning(self._on_ready)

    def kill_all_applications(self) -> Any:
        """Daphne's own raises on an idle connection, and would not wait for decisions to be logged."""
        return defer.Deferred.fromFuture(asyncio.ensure_future(self._shut_down()))

    async def _shut_down(self) -> None:
        self._port.stopListening()
        await (await running_hub()).close(settings.HUB_GRACE_SECONDS)
        await asyncio.sleep(0.05)  # the doors send their last events
        running = [task for details in self.connections.values() if (task := details.get("application_instance"))]
        for task in running:
            task.cancel()
        await asyncio.gather(*running, return_exceptions=True)
