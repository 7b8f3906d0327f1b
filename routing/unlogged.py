"""Text that must not be stored. A conversation still needs it, so it stays in the cache for a while."""

import logging
from collections.abc import Sequence

from django.core.cache import cache

from routing.models import Exchange
from routing.record import Record
from routing.snapshot import Snapshot

KEPT_SECONDS = 3600

logger = logging.getLogger(__name__)


def applies(snapshot: Snapshot, record: Record) -> bool:
    """One part is enough. A message that was never routed might have been for any."""
    if not record.parts:
        return bool(snapshot.unlogged)
    return any(snapshot.unlogged & {part.intent.agent, part.intent.best} for part in record.parts)


def keep(exchange: Exchange) -> None:
    try:
        cache.set(str(exchange.decision), (exchange.message, exchange.parts), KEPT_SECONDS)
    except Exception as error:  # each cache backend has errors of its own
        logger.warning("A conversation will not remember its last turn: %s", error)


def restore(exchanges: Sequence[Exchange]) -> None:
    withheld = {str(each.decision): each for each in exchanges if not each.message}
    try:
        for key, kept in (cache.get_many(withheld) if withheld else {}).items():
            withheld[key].message, withheld[key].parts = kept
    except Exception as error:
        logger.warning("A conversation goes on without its earlier turns: %s", error)
