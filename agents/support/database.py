"""Database work from async code, on a small pool of its own.

Outside Django's request cycle `sync_to_async` would put every query on one thread, and nothing would
replace a connection that has died.
"""

import asyncio
import threading
import time
from collections.abc import AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from functools import partial
from typing import ParamSpec, TypeVar

from django import db

P = ParamSpec("P")
T = TypeVar("T")

# How long a caller is kept waiting for a database that is locked, frozen or away.
TIMEOUT_SECONDS = 4
# The database cannot be used just now, whatever the query.
OUTAGE = (db.OperationalError, db.InterfaceError)

RETRY_SECONDS = 0.25

_outages = 0


class DatabasePool:
    def __init__(self, threads: int, name: str) -> None:
        self._executor = ThreadPoolExecutor(threads, thread_name_prefix=name)
        self._thread = threading.local()
        self._last_success = 0.0

    async def run(self, function: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        work = partial(function, *args, **kwargs)
        return await asyncio.get_running_loop().run_in_executor(self._executor, self._do, work)

    async def run_with_timeout(self, function: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        """For work that a caller is waiting on. Work that has timed out may still be done later.

        The timeout runs from when the work starts. While it is queued, it runs from the pool's last successful job,
        so a long queue that keeps moving does not count as an outage.
        """
        began = 0.0

        def work() -> T:
            nonlocal began
            began = time.monotonic()
            return function(*args, **kwargs)

        job = asyncio.get_running_loop().run_in_executor(self._executor, self._do, work)
        try:
            seconds_left: float = TIMEOUT_SECONDS
            while seconds_left > 0:
                done, _ = await asyncio.wait([job], timeout=seconds_left)
                if done:
                    return job.result()
                last_progress = began or self._last_success
                seconds_left = last_progress + TIMEOUT_SECONDS - time.monotonic()
            raise _timeout_error()
        finally:
            job.cancel()

    def close(self) -> None:
        self._executor.submit(db.connections.close_all)
        self._executor.shutdown(wait=False)

    def _do(self, work: Callable[[], T]) -> T:
        global _outages
        # A restart that broke one thread's connection has broken them all.
        if getattr(self._thread, "outages", 0) != _outages:
            self._thread.outages = _outages
            db.connection.close()
        try:
            result = work()
        except OUTAGE:
            _outages += 1
            raise
        self._last_success = time.monotonic()
        return result


# Like Django's own connections, this belongs to the process: commands and pages use it too.
_shared = DatabasePool(4, "database")
run = _shared.run
run_with_timeout = _shared.run_with_timeout


def is_outage(error: Exception) -> bool:
    """Return whether the database is away, as opposed to refusing this one query.

    By PostgreSQL's codes, class 54 is a value too large to index, and 25006 a server that has become a standby.
    """
    code = getattr(error.__cause__, "sqlstate", None) or ""
    return code == "25006" or (isinstance(error, OUTAGE) and not code.startswith("54"))


async def run_until_done(function: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
    """Run the work, and again after each outage until it succeeds. It must be safe to repeat."""
    while True:
        try:
            return await run(function, *args, **kwargs)
        except db.Error as error:
            if not is_outage(error):
                raise
        await asyncio.sleep(RETRY_SECONDS)


def _timeout_error() -> db.OperationalError:
    return db.OperationalError(f"no answer in {TIMEOUT_SECONDS} s")


@asynccontextmanager
async def time_limit() -> AsyncIterator[None]:
    """Raises `OperationalError`, as an unreachable database would, if the block takes too long."""
    try:
        async with asyncio.timeout(TIMEOUT_SECONDS):
            yield
    except TimeoutError:
        raise _timeout_error() from None
