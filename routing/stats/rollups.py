"""Counts decisions into minutes, hours and days. It works from the log, so a crash loses no count."""

import math
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from django.db import transaction

from agents.errors import Fault
from routing.classify.intent import Stage
from routing.models import Decision, Rollup
from routing.models.outcome import FAILURES, Outcome
from routing.models.records import AttemptRecord, UsageRecord

MINUTE, HOUR, DAY = 60, 3600, 86400
KEPT_SECONDS = {MINUTE: 2 * HOUR, HOUR: 8 * DAY}
BATCH = 500
# Latencies are counted in bins that each grow by this much, so a percentile is right to within 5%.
BIN_RATIO = 1.1

# Nested by name, with numbers at the leaves.
Counts = dict[str, Any]
# By their length and start, in seconds.
Buckets = dict[tuple[int, int], Counts]

_FAULTS = {fault.value for fault in Fault if fault is not Fault.DECLINED}


def roll_up() -> bool:
    """Count one batch. Returns whether more may be waiting."""
    waiting = Decision.objects.filter(counted=False)
    decisions = list(waiting.defer("message", "response", "steps", "reason", "transcript")[:BATCH])
    if not decisions:
        return False
    by_second: dict[int, list[tuple[Any, ...]]] = defaultdict(list)
    for decision in decisions:
        by_second[int(decision.created.timestamp())] += _count(decision)
    buckets: Buckets = defaultdict(dict)
    for second, amounts in by_second.items():
        _spread(buckets, second, amounts)
    with transaction.atomic():
        marked = waiting.filter(pk__in=[each.pk for each in decisions]).update(counted=True)
        if marked < len(decisions):
            transaction.set_rollback(True)  # another process was quicker
            return True
        _store(buckets)
    return len(decisions) == BATCH


def count_sample(usage: UsageRecord, agreed: bool | None) -> None:
    """Count the router model's check of a local decision. `agreed` is None if it gave no sure verdict."""
    amounts = [
        ("sample", "calls", 1),
        ("sample", "judged", int(agreed is not None)),
        ("sample", "agreed", int(bool(agreed))),
    ]
    _count_now([*amounts, *_count_usage((), usage), *_count_usage(("router",), usage)])


def count_routing(call: AttemptRecord) -> None:
    """Count a call of the router model for a message that was only routed, and so is in no decision."""
    _count_now([*_count_usage((), call.usage), *_count_attempt(("router",), call)])


def merge(into: Counts, counts: Mapping[str, Any]) -> Counts:
    for name, value in counts.items():
        if isinstance(value, dict):
            into[name] = merge(into.get(name, {}), value)
        else:
            into[name] = into.get(name, 0) + value
    return into


def total(many: Iterable[Counts]) -> Counts:
    summed: Counts = {}
    for counts in many:
        merge(summed, counts)
    return summed


def percentile(bins: Mapping[str, int], share: float) -> float | None:
    remaining = share * sum(bins.values())
    for index in sorted(bins, key=int):
        remaining -= bins[index]
        if remaining <= 0:
            return round(BIN_RATIO ** int(index), 1)
    return None


@transaction.atomic
def _count_now(amounts: Iterable[tuple[Any, ...]]) -> None:
    buckets: Buckets = defaultdict(dict)
    _spread(buckets, time.time(), amounts)
    _store(buckets)


def _spread(buckets: Buckets, when: float, amounts: Iterable[tuple[Any, ...]]) -> None:
    at = int(when)
    counts: Counts = {}
    for *path, amount in amounts:
        _add(counts, path, amount)
    for seconds in (MINUTE, HOUR, DAY):
        if at > time.time() - KEPT_SECONDS.get(seconds, math.inf):
            merge(buckets[seconds, at - at % seconds], counts)


def _store(buckets: Buckets) -> None:
    for (seconds, start), counts in sorted(buckets.items()):
        row, created = Rollup.objects.select_for_update().get_or_create(seconds=seconds, start=start)
        Rollup.objects.filter(pk=row.pk).update(counts=merge(row.counts, counts))
        if created and seconds in KEPT_SECONDS:
            Rollup.objects.filter(seconds=seconds, start__lt=time.time() - KEPT_SECONDS[seconds]).delete()


def _bin(ms: float) -> str:
    return str(round(math.log(max(ms, 0.1), BIN_RATIO)))


def _add(counts: Counts, path: list[str], amount: float) -> None:
    for name in path[:-1]:
        counts = counts.setdefault(name, {})
    counts[path[-1]] = counts.get(path[-1], 0) + amount


def _count(decision: Decision) -> Iterator[tuple[Any, ...]]:
    """Paths into `Counts`, each with an amount to add."""
    yield "outcomes", decision.outcome, 1
    yield "tokens", decision.input_tokens + decision.output_tokens
    yield "cost", decision.cost
    yield "unpriced", int(decision.usage.unpriced)
    if decision.router_call:
        yield from _count_attempt(("router",), decision.router_call)
    if decision.outcome == Outcome.LIMITED:
        return
    yield "requests", 1
    yield "errors", int(decision.outcome in FAILURES or any(part.outcome in FAILURES for part in decision.parts))
    yield "latency", _bin(decision.total_ms), 1
    if decision.stage not in ("", Stage.NAMED):
        yield "routed", 1
        yield "by_llm", int(decision.stage == Stage.LLM)
        yield "by_local_model", int(decision.stage == Stage.LOCAL and not decision.router_call)
        yield "confidence", str(min(int(decision.confidence * 10), 9)), 1
    for part in decision.parts:
        yield "stages", part.stage, part.intent, 1
        yield "agents", part.intent, "requests", 1
        if part.stand_in:
            yield "stand_ins", part.intent, part.agent, 1
        if part.is_handed_over:
            yield "agents", part.agent, "hand_overs_made", 1
        if part.stage == Stage.HAND_OVER:
            yield "agents", part.intent, "hand_overs_received", 1
        for attempt in part.consulted:
            yield "agents", attempt.agent, "times_consulted", int(attempt.result != "skipped")
        for attempt in part.all_attempts:
            yield from _count_attempt(("agents", attempt.agent), attempt)


def _count_usage(path: tuple[str, ...], usage: UsageRecord) -> Iterator[tuple[Any, ...]]:
    yield *path, "tokens", usage.tokens
    yield *path, "cost", usage.cost
    yield *path, "unpriced", int(usage.unpriced)


def _count_attempt(path: tuple[str, ...], attempt: AttemptRecord) -> Iterator[tuple[Any, ...]]:
    yield from _count_usage(path, attempt.usage)
    if attempt.is_candidates_failure:
        return
    yield *path, "attempts", int(attempt.result != "skipped")
    if attempt.result in _FAULTS:
        yield *path, "errors", attempt.result, 1
    elif attempt.result == "answered":
        yield *path, "latency", _bin(attempt.ms), 1
