"""One agent through a period: its figures step by step, and the changes that were made to it."""

from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from routing.classify.router_model import ROUTER
from routing.config import diff
from routing.models import ConfigRevision
from routing.stats import thumbs
from routing.stats.rollups import Counts, total
from routing.stats.status import PERIODS, buckets_of, figures, teamwork


@dataclass(frozen=True)
class AgentChange:
    revision: int
    at: datetime
    by: str
    fields: list[str]


@dataclass(frozen=True)
class AgentHistory:
    step_seconds: int
    starts: list[datetime]
    steps: list[dict[str, Any]]
    total: dict[str, Any]
    changes: list[AgentChange]


def agent_history(agent: str, period: str) -> AgentHistory:
    step_seconds = PERIODS[period][0]
    buckets = buckets_of(period)
    starts = [datetime.fromtimestamp(start, UTC) for start in buckets]
    counts = [_own_counts(agent, bucket) for bucket in buckets.values()]
    for created, good in thumbs.given_to(agent, starts[0]):
        step = min(int((created - starts[0]).total_seconds()) // step_seconds, len(counts) - 1)
        name = "up" if good else "down"
        counts[step][name] = counts[step].get(name, 0) + 1
    steps = [_figures(each) for each in counts]
    return AgentHistory(step_seconds, starts, steps, _figures(total(counts)), _changes(agent, starts[0]))


def _own_counts(agent: str, bucket: Counts) -> Counts:
    return dict(bucket.get("router", {}) if agent == ROUTER else bucket.get("agents", {}).get(agent, {}))


def _figures(counts: Counts) -> dict[str, Any]:
    plain = {name: counts.get(name, 0) for name in ("attempts", "up", "down")}
    return figures(counts) | teamwork(counts) | plain | {"errors_by_kind": counts.get("errors", {})}


def _changes(agent: str, since: datetime) -> list[AgentChange]:
    changes = []
    for revision in ConfigRevision.objects.filter(at__gte=since, diff__contains=agent).defer("content"):
        words = diff.changes_to(revision.diff, "agents", agent)
        if words:
            changes.append(AgentChange(revision.pk, revision.at, revision.by, list(words.values())))
    return changes
