"""Work whose cost follows the length of a caller's text."""

import asyncio
from collections.abc import Callable
from typing import Any, TypeVar

T = TypeVar("T")

# Up to here, one pass over a text takes less time than the hop to a thread and back.
ON_LOOP_CHARS = 4000


async def run_by_size(chars: int, function: Callable[..., T], /, *args: Any) -> T:
    if chars <= ON_LOOP_CHARS:
        return function(*args)
    return await asyncio.to_thread(function, *args)
