"""Database work from async code, on a small pool of its own.

Outside Django's request cycle `sync_to_async` would put every query on one thread, and nothing would
replace a connection that has died.
"""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import ParamSpec, TypeVar

from django import db

P = ParamSpec("P")
T = TypeVar("T")

_pool = ThreadPoolExecutor(4, thread_name_prefix="database")


async def run(function: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
    def work() -> T:
        try:
            return function(*args, **kwargs)
        except db.Error:
            db.close_old_connections()
            raise

    return await asyncio.get_running_loop().run_in_executor(_pool, work)
