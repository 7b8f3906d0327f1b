"""What both websockets share: the origin check, and a login that is checked again while they stay open."""

import asyncio
import logging
import time
from collections.abc import Coroutine
from importlib import import_module
from typing import Any

from channels.consumer import get_handler_name
from channels.generic.websocket import AsyncJsonWebsocketConsumer
from django import db
from django.conf import settings
from django.contrib import auth
from django.http import HttpRequest, parse_cookie

from agents.support import database
from agents.support.text import storable
from hubsite.auth import visitors
from hubsite.http import hosts
from hubsite.http.context import headers_of
from routing.access.rights import Access
from routing.models.decision import READ_TEXT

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
    reads_text: bool
    staff_only = False

    async def opened(self) -> None:
        """Runs once the socket is accepted."""

    async def tick(self) -> None:
        """Runs every few seconds, after the login has been checked."""

    async def __call__(self, *args: Any) -> None:
        self._tasks: set[asyncio.Task[None]] = set()
        try:
            await super().__call__(*args)
        finally:
            for task in self._tasks:
                task.cancel()

    async def dispatch(self, message: dict[str, Any]) -> None:
        """Channels' own visits a thread before each message, to close connections that the hub never opens there."""
        try:
            await getattr(self, get_handler_name(message))(message)
        except database.OUTAGE:
            await self.close(TRY_LATER)

    async def connect(self) -> None:
        headers = headers_of(self.scope)
        self._session_key = storable(parse_cookie(headers.get("cookie", "")).get(settings.SESSION_COOKIE_NAME, ""))
        self._address = hosts.client_address(self.scope["client"][0], headers.get("x-forwarded-for", ""))
        if not hosts.is_own_origin(headers.get("origin", ""), headers.get("host", "")):
            await self.close()
        elif await self.signed_in():
            await self.accept()
            await self.opened()
            self.spawn(self._keep_checking())

    async def receive(self, text_data: str | None = None, bytes_data: bytes | None = None) -> None:
        """Clients say nothing, unless a subclass listens."""

    async def signed_in(self) -> bool:
        """Signing out does not close a socket, so the session is read afresh. Closes the socket if it is over."""
        access, self.is_staff, self.reads_text = await database.run_with_timeout(self._look_up)
        if not access or (self.staff_only and not self.is_staff):
            await self.close(SIGNED_OUT)
            return False
        self.access = access
        return True

    async def join(self, group: str) -> None:
        self.groups = [group]  # which Channels leaves on disconnect
        await self.channel_layer.group_add(group, self.channel_name)

    def spawn(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        """Work beside the consumer, which handles one message at a time. It ends with the socket."""
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task

    async def _keep_checking(self) -> None:
        while True:
            await asyncio.sleep(RECHECK_SECONDS - time.monotonic() % RECHECK_SECONDS)
            try:
                if not await self.signed_in():
                    return
                await self.tick()
            except db.Error as error:
                logger.debug("A websocket could not read the database: %s", error)

    def _look_up(self) -> tuple[Access | None, bool, bool]:
        request = HttpRequest()
        request.session = import_module(settings.SESSION_ENGINE).SessionStore(self._session_key)
        user = request.user = auth.get_user(request)
        return visitors.chat_access(request, self._address), user.is_staff, self.staff_only and user.has_perm(READ_TEXT)
