import os
import time
import uuid


def new_id() -> uuid.UUID:
    """A version 7 UUID. Ids that grow with time keep the log's index compact."""
    bits = time.time_ns() // 1_000_000 << 80 | int.from_bytes(os.urandom(10))
    return uuid.UUID(int=bits & ~(0xF << 76 | 0x3 << 62) | 0x7 << 76 | 0x2 << 62)
