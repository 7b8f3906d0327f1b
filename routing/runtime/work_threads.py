"""Threads for the doors' parsing and rendering, which belong on neither the event loop nor the database's pool."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

T = TypeVar("T")


class WorkThreads:
    """They are few, because each one that is busy takes turns with the event loop."""

    def __init__(self) -> None:
        self._ordinary = ThreadPoolExecutor(2, thread_name_prefix="work")
        self._large = ThreadPoolExecutor(1, thread_name_prefix="large")

    async def run(self, function: Callable[..., T], /, *args: Any) -> T:
        return await asyncio.get_running_loop().run_in_executor(self._ordinary, function, *args)

    async def run_large(self, function: Callable[..., T], /, *args: Any) -> T:
        """Run work on a large input. Only one runs at a time, which bounds the memory."""
        return await asyncio.get_running_loop().run_in_executor(self._large, function, *args)

    def close(self) -> None:
        self._ordinary.shutdown(wait=False, cancel_futures=True)
        self._large.shutdown(wait=False, cancel_futures=True)
