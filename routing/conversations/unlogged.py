"""Text that must not be stored. A conversation still needs it, so it is kept in memory for a while."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from agents.marks import Marks
from routing.marks import storing
from routing.models import Erasure, Exchange
from routing.models.records import ExchangePart, FileRecord
from routing.support.cluster import Cluster
from routing.support.short_lived import ShortLived

MAX_KEPT = 5000
MAX_KEPT_BYTES = 32 * 2**20


class UnloggedText:
    def __init__(self, cluster: Cluster) -> None:
        self._kept = ShortLived(cluster, "unlogged", MAX_KEPT_BYTES)

    async def keep(self, exchange: Exchange, marks: Marks) -> None:
        """Keep the exchange's text, if its marks keep that out of the database."""
        if storing.may_store(marks):
            return
        parts = [part.model_dump() for part in exchange.parts]
        files = [file.model_dump() for file in exchange.files]
        text = json.dumps([exchange.message, parts, *files], ensure_ascii=False).encode(errors="surrogatepass")
        await self._kept.put(str(exchange.decision), text, [Erasure.digest_of(exchange.conversation_id)])

    async def restore(self, exchanges: Sequence[Exchange]) -> bool:
        """Give withheld exchanges their text back. Returns whether any got it."""
        withheld = [each for each in exchanges if each.is_withheld]
        if not withheld:
            return False
        texts = await self._kept.get([str(each.decision) for each in withheld])
        for exchange, text in zip(withheld, texts, strict=True):
            if text:
                exchange.message, parts, *files = json.loads(text)
                exchange.files = [FileRecord(**file) for file in files]
                exchange.parts = list(map(_with_stored_names, parts, exchange.parts))
        return not all(each.is_withheld for each in withheld)

    async def forget(self, erased: Mapping[str, float]) -> None:
        await self._kept.forget(erased)

    def evict(self) -> None:
        self._kept.evict(MAX_KEPT)


def _with_stored_names(kept: dict[str, Any], stored: ExchangePart) -> ExchangePart:
    """Return the kept text with the stored row's names and marks, since an agent may have been renamed."""
    part = ExchangePart(**kept)
    part = part.with_agents_renamed({part.intent: stored.intent, part.agent: stored.agent})
    part.marks = stored.marks
    for aside, stored_aside in zip(part.asides, stored.asides, strict=True):
        aside.marks = stored_aside.marks
    return part
