"""What the websockets share: the origin check, and a login that is checked again while they stay open."""

import asyncio
import logging
import time
from typing import Any

from channels.consumer import get_handler_name
from channels.generic.websocket import AsyncJsonWebsocketConsumer
from django import db

from agents.support import database
from hubsite.auth import sessions, visitors
from hubsite.http import hosts
from hubsite.http.addresses import client_address
from hubsite.http.context import headers_of
from routing.access.rights import Access
from routing.support.tasks import BackgroundTasks

SIGNED_OUT = 4401
TRY_LATER = 4503
RECHECK_SECONDS = 2

logger = logging.getLogger(__name__)


class RefuseConsumer(AsyncJsonWebsocketConsumer):
    async def connect(self) -> None:
        await self.close()


class SignedInConsumer(AsyncJsonWebsocketConsumer):
    access: Access
    is_staff: bool

    async def is_admitted(self) -> bool:
        """Read what the socket's user may do now, and return whether they may have it open."""
        access, self.is_staff = await database.run_with_timeout(self._read_access)
        if not access:
            return False
        self.access = access
        return True

    async def opened(self) -> None:
        """Runs once the socket is accepted."""

    async def tick(self) -> None:
        """Runs every few seconds, after the login has been checked."""

    async def __call__(self, *args: Any) -> None:
        # A consumer handles one message at a time, so what takes long runs here. It ends with the socket.
        self.tasks = BackgroundTasks()
        try:
            await super().__call__(*args)
        finally:
            self.tasks.cancel()

    async def dispatch(self, message: dict[str, Any]) -> None:
        """Skips Channels' switch to a thread before each message, to close connections that the hub never opens."""
        try:
            await getattr(self, get_handler_name(message))(message)
        except database.OUTAGE:
            await self.close(TRY_LATER)

    async def connect(self) -> None:
        headers = self.headers = headers_of(self.scope)
        self._address = client_address(self.scope["client"][0], headers.get("x-forwarded-for", ""))
        if not hosts.is_own_origin(headers.get("origin", ""), headers.get("host", "")):
            await self.close()
        elif await self.signed_in():
            await self.accept()
            await self.opened()
            self.tasks.start(self._recheck_login_forever())

    async def receive(self, text_data: str | None = None, bytes_data: bytes | None = None) -> None:
        """Messages from the client are ignored, unless a subclass overrides this."""

    async def signed_in(self) -> bool:
        """Signing out does not close a socket, so the session is read afresh. Closes the socket if it has ended."""
        if await self.is_admitted():
            return True
        await self.close(SIGNED_OUT)
        return False

    async def join(self, group: str) -> None:
        self.groups = [group]  # Channels leaves these groups on disconnect
        await self.channel_layer.group_add(group, self.channel_name)

    async def _recheck_login_forever(self) -> None:
        while True:
            await asyncio.sleep(RECHECK_SECONDS - time.monotonic() % RECHECK_SECONDS)
            try:
                if not await self.signed_in():
                    return
                await self.tick()
            except db.Error as error:
                logger.debug("A websocket could not read the database: %s", error)

    def _read_access(self) -> tuple[Access | None, bool]:
        request = sessions.request_of(self.headers)
        return visitors.chat_access(request, self._address), request.user.is_staff
