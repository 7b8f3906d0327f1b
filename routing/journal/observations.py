"""While a candidate has a share, each attempt by either version leaves a row by which the two are compared."""

from collections.abc import Iterator

from routing.journal.entry import JournalEntry
from routing.models.outcome import Outcome
from routing.models.rollout import Observation

# These results say nothing about a version.
_UNTRIED = ("skipped", "cancelled")


def observations_of(entry: JournalEntry) -> Iterator[Observation]:
    if not entry.exchange:
        return
    lot = entry.exchange.lot or entry.exchange.conversation_id
    for part in entry.decision.parts:
        previous_candidate = ""
        for attempt in part.all_attempts:
            version = attempt.candidate or attempt.compared_with
            if version and attempt.result not in _UNTRIED:
                ended_part = bool(part.attempts) and attempt is part.attempts[-1]
                yield Observation(
                    decision_id=entry.decision.pk,
                    agent=attempt.agent,
                    version=version,
                    is_candidate=bool(attempt.candidate),
                    is_fallback=not attempt.candidate and previous_candidate == version,
                    lot=lot,
                    failed=attempt.result != "answered",
                    replied=ended_part and not part.is_handed_over,
                    handed_over=ended_part and part.is_handed_over,
                    asked=ended_part and part.outcome == Outcome.AWAITING_APPROVAL,
                    ms=attempt.ms,
                    cost=None if attempt.usage.unpriced else attempt.usage.cost,
                )
            previous_candidate = attempt.candidate
