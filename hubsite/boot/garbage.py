"""A start makes objects that last as long as the process, and leaves memory that it no longer needs."""

import ctypes
import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def long_lived() -> Iterator[None]:
    """Exempt what the block makes from garbage collection. Imports and the like last as long as the process."""
    gc.disable()
    try:
        yield
        gc.freeze()
    finally:
        gc.enable()


def release_unused_memory() -> None:
    """Give back what migrating and training have freed. glibc keeps it until it is asked, and only glibc can be."""
    gc.collect()
    trim = getattr(ctypes.CDLL(None), "malloc_trim", None)
    if trim:
        trim(0)
