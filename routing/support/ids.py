import os
import time
import uuid


def new_id() -> uuid.UUID:
    """A version 7 UUID. Ids that grow with time keep the log's index compact."""
    milliseconds = time.time_ns() // 1_000_000
    bits = (milliseconds << 80) | int.from_bytes(os.urandom(10))
    bits = (bits & ~(0xF << 76)) | (0x7 << 76)  # the version
    bits = (bits & ~(0x3 << 62)) | (0x2 << 62)  # the variant
    return uuid.UUID(int=bits)
