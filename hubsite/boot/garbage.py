"""Keeps the garbage collector away from what a start makes."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def long_lived() -> Iterator[None]:
    """For imports and the like, whose objects last as long as the process. Looking through them only costs time."""
    gc.disable()
    try:
        yield
        gc.freeze()
    finally:
        gc.enable()
