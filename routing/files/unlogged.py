"""Files that must not be stored. Like unlogged text, they are kept in memory for a while."""

import json
import time
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime

from agents.files import File
from agents.support import database
from routing.models import Conversation, Erasure
from routing.support.cluster import Cluster
from routing.support.short_lived import ShortLived

MAX_KEPT_BYTES = 100 * 2**20
MAX_PIECES = 20_000
# A whole file in one command would hold Redis up.
_PIECE_BYTES = 2**20


@dataclass(frozen=True)
class UnloggedFile:
    owner: str
    conversation: str
    file: File


class UnloggedFiles:
    def __init__(self, cluster: Cluster) -> None:
        self._kept = ShortLived(cluster, "unlogged-file", MAX_KEPT_BYTES)

    async def keep(self, file_id: str, kept: UnloggedFile) -> None:
        file, size = kept.file, len(kept.file.data)
        subjects = _subjects(kept.owner, kept.conversation)
        described = json.dumps([kept.owner, kept.conversation, file.name, file.media_type, size, time.time()])
        await self._kept.put(file_id, described.encode(), subjects)
        for at in range(0, size, _PIECE_BYTES):
            await self._kept.put(f"{file_id}:{at}", file.data[at : at + _PIECE_BYTES], subjects)

    async def find(self, file_id: str) -> UnloggedFile | None:
        [described] = await self._kept.get([file_id])
        if not described:
            return None
        owner, conversation, name, media_type, size, kept_at = json.loads(described)
        # `forget` comes a moment after an erasure, and nobody may download the file meanwhile.
        erasures = Erasure.objects.filter(
            digest__in=_subjects(owner, conversation), until__gt=datetime.fromtimestamp(kept_at, UTC)
        )
        if await database.run_with_timeout(erasures.exists):
            return None
        pieces = []
        for at in range(0, size, _PIECE_BYTES):
            [piece] = await self._kept.get([f"{file_id}:{at}"])
            if not piece:
                return None
            pieces.append(piece)
        return UnloggedFile(owner, conversation, File(name, media_type, b"".join(pieces)))

    async def forget(self, erased: Mapping[str, float]) -> None:
        await self._kept.forget(erased)

    def evict(self) -> None:
        self._kept.evict(MAX_PIECES)


def _subjects(owner: str, conversation: str) -> list[str]:
    return [Erasure.digest_of(owner), Erasure.digest_of(Conversation.pk_of(owner, conversation))]
