"""A body over the ordinary limit, which only its files may make it. It waits on disk, and is read in its turn."""

import hashlib
import string
from typing import IO, Any

from django.conf import settings

from agents.files import MAX_TOTAL_BYTES
from hubsite.http import bounded_json
from routing.errors import TooLarge

# Where the server puts such a body in an ASGI scope.
SCOPE_KEY = "hub.large_body"

_BASE64 = (string.ascii_letters + string.digits + "+/=-_\\").encode()
_SLICE_BYTES = 2**20
_LONGEST_NUMBER = 100


def max_bytes() -> int:
    """Base64 takes four bytes for three, and a few more if it has line breaks."""
    return int(settings.DATA_UPLOAD_MAX_MEMORY_SIZE + MAX_TOTAL_BYTES * 1.4)


def too_large(*, with_files: bool) -> TooLarge:
    if with_files:
        return TooLarge(f"The request body is larger than the limit of {max_bytes() // 2**20} MB.")
    limit = settings.DATA_UPLOAD_MAX_MEMORY_SIZE // 2**20
    return TooLarge(
        f"The request body is larger than the limit of {limit} MB. Only files sent with a key may add to that."
    )


def read(body: IO[bytes]) -> tuple[Any, str]:
    """Return the body's JSON and its digest. This blocks, and raises `ValueError` for what is not JSON.

    Parsing costs by the number of values and not by their length, so what could part values is counted first.
    """
    digest = hashlib.sha256()
    outline = bytearray()
    with body:
        body.seek(0)
        while piece := body.read(_SLICE_BYTES):
            if (len(piece) - len(piece.rstrip(b"\\"))) % 2:  # it ends in the middle of an escape
                piece += body.read(1)
            digest.update(piece)
            outline += bounded_json.without_escaped_quotes(piece).translate(None, _BASE64)
            if len(outline) > settings.DATA_UPLOAD_MAX_MEMORY_SIZE:
                raise too_large(with_files=False)
        body.seek(0)
        text = body.read().decode("utf-8-sig")
    return bounded_json.loads(text, bounded_json.punctuation_of(outline), _short_int), digest.hexdigest()


def _short_int(digits: str) -> int:
    if len(digits) > _LONGEST_NUMBER:
        raise ValueError("a number is too long")
    return int(digits)
