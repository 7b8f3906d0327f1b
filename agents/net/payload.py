"""A JSON body that has files in it. Their base64 is made as it is sent, and is never in memory whole."""

import asyncio
import base64
import json
import uuid
from collections.abc import AsyncIterator
from dataclasses import dataclass, field
from typing import Any

_SLICE_BYTES = 3 * 2**16


@dataclass(frozen=True)
class Base64:
    """Stands in a body for the string `prefix` and then `data` in base64."""

    data: bytes = field(repr=False)
    prefix: str = ""


class JsonPayload:
    def __init__(self, body: Any) -> None:
        self._files: list[bytes] = []
        self._marker = uuid.uuid4().hex
        text = json.dumps(body, default=self._mark)
        self._between = text.encode().split(self._marker.encode())

    def __len__(self) -> int:
        return sum(map(len, self._between)) + sum(4 * ((len(data) + 2) // 3) for data in self._files)

    def content(self) -> bytes | AsyncIterator[bytes]:
        return self._pieces() if self._files else self._between[0]

    def _mark(self, value: Any) -> str:
        if not isinstance(value, Base64):
            raise TypeError(f"{type(value).__name__} is not JSON")
        self._files.append(value.data)
        return value.prefix + self._marker

    async def _pieces(self) -> AsyncIterator[bytes]:
        for before, data in zip(self._between, [*self._files, b""], strict=True):
            yield before
            for start in range(0, len(data), _SLICE_BYTES):
                yield base64.b64encode(data[start : start + _SLICE_BYTES])
                await asyncio.sleep(0)  # a fast reader would never make the socket wait
