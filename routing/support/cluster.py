"""The Redis that a hub's workers share. Nothing in it has to last: while it is away, each worker carries on alone."""

import asyncio
import logging
import os
from collections.abc import Awaitable, Callable
from typing import Any

from django.conf import settings

TIMEOUT_SECONDS = 2
RETRY_SECONDS = 0.5
CONNECTIONS = 32

logger = logging.getLogger(__name__)


class Cluster:
    """Without REDIS_URL it is never `up`, so one worker takes the same path as one that is cut off."""

    def __init__(self) -> None:
        self.up = False
        self._id = os.urandom(8)
        self._channel = f"{settings.HUB_REDIS_PREFIX}:feed"
        self._listener: asyncio.Task[None] | None = None
        self._tried = asyncio.Event()

    @property
    def degraded(self) -> bool:
        return bool(settings.REDIS_URL) and not self.up

    async def start(self, hear: Callable[[bytes], None]) -> None:
        """`hear` gets what other workers `publish`."""
        if not settings.REDIS_URL:
            return
        from redis import RedisError
        from redis.asyncio import BlockingConnectionPool, Redis

        self._errors = (RedisError, OSError)
        self._redis: Any = Redis.from_pool(
            BlockingConnectionPool.from_url(
                settings.REDIS_URL,
                max_connections=CONNECTIONS,
                timeout=TIMEOUT_SECONDS,
                socket_timeout=TIMEOUT_SECONDS,
                socket_connect_timeout=TIMEOUT_SECONDS,
            )
        )
        self._scripts: dict[str, Any] = {}
        self._listener = asyncio.create_task(self._listen(hear))
        await self._tried.wait()

    async def run(self, script: str, keys: list[str], *args: str | bytes | float) -> Any:
        """A Lua script's result, or None if Redis is away."""
        if not self.up:
            return None
        if script not in self._scripts:
            self._scripts[script] = self._redis.register_script(script)
        named = [f"{settings.HUB_REDIS_PREFIX}:{key}" for key in keys]
        try:
            return await _cancellable(self._scripts[script](named, args))
        except self._errors as error:
            self._mark_down(error)
            return None

    async def publish(self, data: bytes) -> None:
        try:
            if self.up:
                await _cancellable(self._redis.publish(self._channel, self._id + data))
        except self._errors as error:
            self._mark_down(error)

    async def close(self) -> None:
        self.up = False
        if self._listener:
            self._listener.cancel()
            await asyncio.wait([self._listener])
            await self._redis.aclose()

    async def _listen(self, hear: Callable[[bytes], None]) -> None:
        """This is also how the worker learns that Redis has gone, and that it is back."""
        clock = asyncio.get_running_loop().time
        while True:
            try:
                async with self._redis.pubsub(ignore_subscribe_messages=True) as subscription:
                    await _cancellable(subscription.subscribe(self._channel))
                    while True:
                        # A write, since a Redis that is full or read-only still answers a ping.
                        await _cancellable(self._redis.set(f"{settings.HUB_REDIS_PREFIX}:alive", 1, ex=60))
                        self._mark_up()
                        due = clock() + RETRY_SECONDS
                        while clock() < due:
                            message = await _cancellable(subscription.get_message(timeout=RETRY_SECONDS))
                            if message and not message["data"].startswith(self._id):
                                hear(message["data"][len(self._id) :])
            except Exception as error:  # whatever the error, the worker must subscribe again
                self._mark_down(error)
                await asyncio.sleep(RETRY_SECONDS)

    def _mark_up(self) -> None:
        if self._tried.is_set() and not self.up:
            logger.info("Redis is back")
        self.up = True
        self._tried.set()

    def _mark_down(self, error: Exception) -> None:
        if self.up or not self._tried.is_set():
            logger.error("REDIS_URL: until Redis answers, this worker counts limits alone: %s", error)
        self.up = False
        self._tried.set()


async def _cancellable(command: Awaitable[Any]) -> Any:
    """redis-py sends with `asyncio.wait_for`, which on Python 3.11 loses a cancellation that comes as it finishes."""
    task = asyncio.current_task()
    assert task
    before = task.cancelling()
    try:
        return await command
    finally:
        if task.cancelling() > before:
            raise asyncio.CancelledError
