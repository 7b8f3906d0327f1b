"""Files that must not be stored. Like unlogged text, they are kept in memory for a while."""

import json
import time
from collections import OrderedDict
from dataclasses import dataclass

from agents.files import File
from routing.support.cluster import SET_FOR_A_WHILE, Cluster

KEPT_SECONDS = 3600
# In one worker, where the oldest make room; and in Redis, which takes no more once it has had this much in an hour.
MAX_KEPT_BYTES = 100 * 2**20
_PIECE_BYTES = 2**20

_RESERVE = """
local used = redis.call('incrby', KEYS[1], ARGV[1])
if used == tonumber(ARGV[1]) then redis.call('expire', KEYS[1], ARGV[2]) end
return used
"""
_GET = "return redis.call('get', KEYS[1])"


@dataclass(frozen=True)
class UnloggedFile:
    owner: str
    conversation: str
    file: File


class UnloggedFiles:
    """In Redis while that is up and has room, so that every worker has them, and otherwise in this worker."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._kept: OrderedDict[str, tuple[float, UnloggedFile]] = OrderedDict()

    async def keep(self, file_id: str, kept: UnloggedFile) -> None:
        if not await self._share(file_id, kept):
            self._kept[file_id] = (time.monotonic() + KEPT_SECONDS, kept)
            self.evict()

    async def find(self, file_id: str) -> UnloggedFile | None:
        if file_id in self._kept:
            return self._kept[file_id][1]
        described = await self._cluster.run(_GET, [f"file:{file_id}"])
        if not described:
            return None
        owner, conversation, name, media_type, size = json.loads(described)
        pieces = [await self._cluster.run(_GET, [f"file:{file_id}:{at}"]) for at in range(0, size, _PIECE_BYTES)]
        if not all(pieces):
            return None
        return UnloggedFile(owner, conversation, File(name, media_type, b"".join(pieces)))

    def evict(self) -> None:
        size = sum(len(kept.file.data) for _, kept in self._kept.values())
        while self._kept:
            expires, oldest = next(iter(self._kept.values()))
            if size <= MAX_KEPT_BYTES and expires > time.monotonic():
                return
            self._kept.popitem(last=False)
            size -= len(oldest.file.data)

    async def _share(self, file_id: str, kept: UnloggedFile) -> bool:
        file, size = kept.file, len(kept.file.data)
        used = await self._cluster.run(_RESERVE, ["file-bytes"], size, KEPT_SECONDS)
        if used is None or used > MAX_KEPT_BYTES:
            return False
        for at in range(0, size, _PIECE_BYTES):
            piece = file.data[at : at + _PIECE_BYTES]
            if not await self._cluster.run(SET_FOR_A_WHILE, [f"file:{file_id}:{at}"], piece, KEPT_SECONDS):
                return False
        described = json.dumps([kept.owner, kept.conversation, file.name, file.media_type, size])
        return bool(await self._cluster.run(SET_FOR_A_WHILE, [f"file:{file_id}"], described, KEPT_SECONDS))
