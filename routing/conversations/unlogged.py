"""Text that must not be stored. A conversation still needs it, so it is kept in memory for a while."""

import json
import time
import uuid
from collections import OrderedDict
from collections.abc import Sequence
from typing import Any

from routing.models import Exchange
from routing.models.records import ExchangePart, FileRecord
from routing.support.cluster import SET_FOR_A_WHILE, Cluster

KEPT_SECONDS = 3600
MAX_KEPT = 5000

_GET = "return redis.call('mget', unpack(KEYS))"


class UnloggedText:
    """In Redis while that is up, so that every worker has it, and otherwise in this worker."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._kept: OrderedDict[uuid.UUID, tuple[float, str]] = OrderedDict()

    async def keep(self, exchange: Exchange) -> None:
        parts = [part.model_dump() for part in exchange.parts]
        text = json.dumps([exchange.message, parts, *(file.model_dump() for file in exchange.files)])
        # Here too until Redis has it, which in an outage is not known for a while.
        kept = self._kept[exchange.decision] = (time.monotonic() + KEPT_SECONDS, text)
        self._kept.move_to_end(exchange.decision)
        is_shared = await self._cluster.run(SET_FOR_A_WHILE, [f"unlogged:{exchange.decision}"], text, KEPT_SECONDS)
        if is_shared and self._kept.get(exchange.decision) is kept:
            del self._kept[exchange.decision]

    async def restore(self, exchanges: Sequence[Exchange]) -> bool:
        """Give withheld exchanges their text back. Returns whether any got it."""
        withheld = [each for each in exchanges if each.is_withheld]
        if not withheld:
            return False
        shared = await self._cluster.run(_GET, [f"unlogged:{each.decision}" for each in withheld])
        for exchange, text in zip(withheld, shared or [None] * len(withheld), strict=True):
            if exchange.decision in self._kept:  # Redis has not taken it, so any copy there is older
                _, text = self._kept[exchange.decision]
            if text:
                exchange.message, parts, *files = json.loads(text)
                exchange.files = [FileRecord(**file) for file in files]
                exchange.parts = list(map(_with_stored_names, parts, exchange.parts))
        return not all(each.is_withheld for each in withheld)

    def evict(self) -> None:
        while self._kept and (len(self._kept) > MAX_KEPT or next(iter(self._kept.values()))[0] < time.monotonic()):
            self._kept.popitem(last=False)


def _with_stored_names(kept: dict[str, Any], stored: ExchangePart) -> ExchangePart:
    """An agent may have been renamed since its text was kept."""
    part = ExchangePart(**kept)
    return part.with_agents_renamed({part.intent: stored.intent, part.agent: stored.agent})
