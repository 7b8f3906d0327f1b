"""Values that must not be stored. They are kept for an hour, and the oldest make room for new ones."""

import json
import time
from collections import OrderedDict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from routing.support.cluster import Cluster

KEPT_SECONDS = 3600
# What a value's key and bookkeeping count for, so that tiny values are bounded too.
OVERHEAD_BYTES = 1024

# The keys are the value's, a list that describes all values, oldest first, and the sum of their sizes.
_PUT = """
redis.call('set', KEYS[1], ARGV[1], 'ex', ARGV[2])
redis.call('rpush', KEYS[2], cjson.encode({KEYS[1], ARGV[3], ARGV[5], cjson.decode(ARGV[6])}))
local used = redis.call('incrby', KEYS[3], ARGV[3])
while used > tonumber(ARGV[4]) do
    local oldest = redis.call('lpop', KEYS[2])
    if not oldest then
        redis.call('del', KEYS[3])
        break
    end
    local key, size = unpack(cjson.decode(oldest))
    redis.call('del', key)
    used = redis.call('decrby', KEYS[3], size)
end
redis.call('expire', KEYS[2], ARGV[2])
redis.call('expire', KEYS[3], ARGV[2])
return 1
"""
_GET = "return redis.call('mget', unpack(KEYS))"
_FORGET = """
local erased = cjson.decode(ARGV[1])
for _, described in ipairs(redis.call('lrange', KEYS[1], 0, -1)) do
    local key, _, kept_at, subjects = unpack(cjson.decode(described))
    for _, subject in ipairs(subjects) do
        if tonumber(kept_at) < (erased[subject] or 0) then redis.call('del', key) end
    end
end
"""


@dataclass(frozen=True)
class _Entry:
    value: bytes
    subjects: Sequence[str]
    kept_at: float

    @property
    def size(self) -> int:
        return len(self.value) + OVERHEAD_BYTES


class ShortLived:
    """In Redis while that is up, so that every worker has them, and otherwise in this worker.

    Each of the two holds at most `max_bytes`.
    """

    def __init__(self, cluster: Cluster, name: str, max_bytes: int) -> None:
        self._cluster = cluster
        self._name = name
        self._max_bytes = max_bytes
        self._entries: OrderedDict[str, _Entry] = OrderedDict()
        self._size = 0

    async def put(self, key: str, value: bytes, subjects: Sequence[str]) -> None:
        """`subjects` say whose it is, for `forget`."""
        entry = _Entry(value, subjects, time.time())
        self._drop(key)
        if entry.size > self._max_bytes:
            return
        # Here too until Redis has it, which in an outage is not known for a while.
        self._entries[key] = entry
        self._size += entry.size
        while self._size > self._max_bytes:
            self._drop(next(iter(self._entries)))
        keys = [f"{self._name}:{key}", f"{self._name}-list", f"{self._name}-size"]
        described = (entry.size, self._max_bytes, entry.kept_at, json.dumps(subjects))
        is_shared = await self._cluster.run(_PUT, keys, value, KEPT_SECONDS, *described)
        if is_shared and self._entries.get(key) is entry:
            self._drop(key)

    async def get(self, keys: Sequence[str]) -> list[bytes | None]:
        shared = await self._cluster.run(_GET, [f"{self._name}:{key}" for key in keys])
        values: list[bytes | None] = shared or [None] * len(keys)
        for position, key in enumerate(keys):
            if key in self._entries:  # Redis has not taken it, so any copy there is older
                values[position] = self._entries[key].value
        return values

    async def forget(self, erased: Mapping[str, float]) -> None:
        """Drop what was kept of each subject before its time."""
        for key, entry in list(self._entries.items()):
            if any(entry.kept_at < erased.get(subject, 0) for subject in entry.subjects):
                self._drop(key)
        await self._cluster.run(_FORGET, [f"{self._name}-list"], json.dumps(erased))

    def evict(self, max_count: int) -> None:
        """Drop this worker's values that have expired, and the oldest beyond `max_count`."""
        while self._entries:
            key, oldest = next(iter(self._entries.items()))
            if len(self._entries) <= max_count and oldest.kept_at + KEPT_SECONDS > time.time():
                return
            self._drop(key)

    def _drop(self, key: str) -> None:
        entry = self._entries.pop(key, None)
        if entry:
            self._size -= entry.size
