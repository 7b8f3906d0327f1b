"""Daphne, with every workaround that the hub needs of it."""

import asyncio
import gc
import math
import resource
import socket
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

# Importing daphne.server installs the reactor, so it comes before anything of Twisted's.
import daphne.server  # isort: skip
from django.conf import settings
from twisted.internet import defer

from hubsite.boot.running import running_hub
from hubsite.boot.size_limit import LINGER_SECONDS, SizeLimitedFactory, SizeLimitedRequest
from hubsite.http import large_body

reactor: Any = daphne.server.reactor

# A response pauses while more than MAX_UNSENT bytes are unsent. A client that then reads nothing for STALL_SECONDS
# is disconnected.
MAX_UNSENT = 2**20
STALL_SECONDS = 10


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
        gc.freeze()  # start-up's objects are never garbage
        _favour_the_event_loop()
        self._listener.setblocking(False)
        self._port = reactor.adoptStreamPort(self._listener.fileno(), self._listener.family, SizeLimitedFactory(self))
        self._listener.close()
        reactor.callWhenRunning(self._on_ready)

    def create_application(self, protocol: Any, scope: dict[str, Any]) -> Any:
        """Daphne would copy the whole of a large body into the application's queue."""
        if isinstance(protocol, SizeLimitedRequest) and protocol.large_body:
            scope[large_body.SCOPE_KEY] = protocol.large_body
        return super().create_application(protocol, scope)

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


def _favour_the_event_loop() -> None:
    """After each system call the loop waits this long for a busy thread to let go. Python's default is 5 ms."""
    sys.setswitchinterval(0.001)
