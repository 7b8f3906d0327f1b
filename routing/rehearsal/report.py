"""A report puts each case's result beside what the log says happened. The command and the page both show it."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from statistics import median
from typing import Any

from routing.models import Decision, Rehearsal, RehearsalCase
from routing.models.records import UsageRecord
from routing.models.rehearsal import CaseResult, ChangeKind, Ending, Obstacle, RehearsalStatus, RehearsedCall
from routing.rehearsal.cases import record_of
from routing.transcripts.reading import read_turn

NOT_RUN = "not_run"
REMOVED = "removed"

REASONS = {
    Obstacle.UNLOGGED.value: "Its text was not logged, or the agent's text is not logged today.",
    Obstacle.NO_TRANSCRIPT.value: "It is from before the hub kept transcripts.",
    Obstacle.NOT_ASKED.value: "The agent's model was not asked, as when its breaker was open.",
    Obstacle.INCOMPLETE.value: "Some of what the model was given has been pruned or deleted, or was never stored.",
    Obstacle.PRIVATE.value: "It holds text that has since become private to another agent.",
    NOT_RUN: "The rehearsal ended before it was answered.",
    REMOVED: "It has since been pruned or erased.",
}
EARLY_ENDS = {
    RehearsalStatus.STOPPED: "It was stopped before the end.",
    RehearsalStatus.CAPPED: "It ended early, because its cost reached the cap.",
    RehearsalStatus.OVER_BUDGET: "It ended early, because a budget of whoever ran it is used up.",
    RehearsalStatus.UNPRICED: "It ended early: the provider reports no cost, so the budget of whoever ran it cannot "
    "count it. Set a price, which may be 0.",
    RehearsalStatus.INTERRUPTED: "It was cut off, because the process that ran it stopped or failed.",
}
UNCOUNTED = "The cap counts only costs that the provider reports, or that a price gives."

_ENDINGS = {
    Ending.REFUSED: "The model declined to answer.",
    Ending.HANDED_OVER: "It ends with a hand-over.",
    Ending.NO_RESULT: "It ends where the logged turn did, at a call whose result came later or never.",
    Ending.NEW_ACTION: "It ends at an action that the log has no result for.",
    Ending.NEW_READ: "It ends at a call that the log has no result for.",
}


@dataclass(frozen=True)
class Side:
    """This is one version's turn."""

    response: str
    calls: list[RehearsedCall]
    usage: UsageRecord
    # The time that the model took.
    ms: float
    error: str

    def as_json(self) -> dict[str, Any]:
        return {
            "response": self.response,
            "calls": [{"tool": call.tool, "args": call.args} for call in self.calls],
            "cost_usd": self.usage.cost,
            "ms": round(self.ms),
            "error": self.error,
        }


@dataclass(frozen=True)
class Change:
    kind: ChangeKind
    before: RehearsedCall | None
    after: RehearsedCall | None

    @property
    def tool(self) -> str:
        call = self.after or self.before
        return call.tool if call else ""

    def as_json(self) -> dict[str, Any]:
        return {
            "change": self.kind.value,
            "tool": self.tool,
            "before": self.before.args if self.before else None,
            "after": self.after.args if self.after else None,
            "gate": self.after.verdict if self.after else None,
            "why": self.after.why if self.after else "",
        }


@dataclass(frozen=True)
class Item:
    """This is a case that was replayed."""

    id: int
    decision: Decision
    part: int
    message: str
    # Whether the logged answer was itself a candidate's.
    was_candidate: bool
    before: Side
    after: Side
    ending: Ending
    changes: list[Change]

    @property
    def has_failed(self) -> bool:
        return self.ending is Ending.FAILED

    @property
    def is_reworded(self) -> bool:
        return self.ending is Ending.ANSWERED and self.before.response.split() != self.after.response.split()

    @property
    def is_same(self) -> bool:
        """Return whether the model said and called just what it had."""
        calls = [[(call.tool, call.args) for call in side.calls] for side in (self.before, self.after)]
        is_same_text = self.before.response.split() == self.after.response.split()
        return is_same_text and calls[0] == calls[1] and not (self.before.error or self.after.error)

    @property
    def how_it_ends(self) -> str:
        return _ENDINGS.get(self.ending, "")

    def key_of(self, change: Change) -> tuple[object, ...]:
        """Return what is equal for the same change in another rehearsal of this case."""
        return self.decision.pk, self.part, change.kind, change.tool

    def as_json(self) -> dict[str, Any]:
        return {
            "decision": str(self.decision.pk),
            "message": self.message,
            "complaint": self.decision.good is False,
            "before": self.before.as_json(),
            "after": self.after.as_json(),
            "ending": self.ending.value,
            "actions_changed": bool(self.changes),
            "actions": [change.as_json() for change in self.changes],
        }


@dataclass(frozen=True)
class Totals:
    usage: UsageRecord
    median_ms: float | None

    @classmethod
    def of(cls, sides: list[Side]) -> "Totals":
        times = [side.ms for side in sides]
        return cls(UsageRecord.total([side.usage for side in sides]), median(times) if times else None)


@dataclass(frozen=True)
class Report:
    rehearsal: Rehearsal
    items: list[Item]
    # How many cases were not replayed, by the keys of `REASONS`.
    left_out: dict[str, int]

    @classmethod
    def of(cls, rehearsal: Rehearsal) -> "Report":
        items, left_out = [], Counter[str]()
        cases = list(rehearsal.cases.select_related("decision"))
        for case in cases:
            item = _item(case, case.result, rehearsal.agent) if case.result else None
            if item:
                items.append(item)
            else:
                left_out[REMOVED if case.result else case.obstacle or NOT_RUN] += 1
        left_out[REMOVED] += rehearsal.total - len(cases)
        return cls(rehearsal, items, dict(+left_out))

    @cached_property
    def changed(self) -> list[Item]:
        return [item for item in self.items if item.changes]

    @cached_property
    def failed(self) -> list[Item]:
        return [item for item in self.items if item.has_failed]

    @property
    def answered(self) -> int:
        """Return how many cases were replayed without a failure."""
        return len(self.items) - len(self.failed)

    @property
    def failed_before(self) -> int:
        return sum(bool(item.before.error) for item in self.items)

    @property
    def reworded(self) -> int:
        return sum(item.is_reworded for item in self.items)

    @property
    def cut_short(self) -> int:
        """Return how many cases ended at a read, after which the model might have taken any action."""
        return sum(item.ending is Ending.NEW_READ for item in self.items)

    @cached_property
    def change_keys(self) -> list[tuple[object, ...]]:
        return [item.key_of(change) for item in self.items for change in item.changes]

    @cached_property
    def comparable(self) -> list[Item]:
        """Return the cases that both sides took to their end. One that was cut short would look cheap and quick."""
        cut_short = (Ending.FAILED, Ending.NEW_ACTION, Ending.NEW_READ)
        return [item for item in self.items if item.ending not in cut_short and not item.before.error]

    @cached_property
    def before(self) -> Totals:
        return Totals.of([item.before for item in self.comparable])

    @cached_property
    def after(self) -> Totals:
        return Totals.of([item.after for item in self.comparable])

    @property
    def reasons(self) -> list[tuple[int, str]]:
        return [(self.left_out[key], reason) for key, reason in REASONS.items() if key in self.left_out]

    @property
    def early_end(self) -> str:
        return EARLY_ENDS.get(self.rehearsal.state, "")

    def as_json(self) -> dict[str, Any]:
        rehearsal = self.rehearsal
        return {
            "id": str(rehearsal.pk),
            "agent": rehearsal.agent,
            "baseline": rehearsal.is_baseline,
            "provider": rehearsal.provider,
            "model": rehearsal.model,
            "status": rehearsal.state.value,
            "cost_usd": round(rehearsal.cost, 9),
            "max_cost_usd": rehearsal.max_cost,
            "unpriced": rehearsal.unpriced,
            "items": [item.as_json() for item in self.items],
            "not_replayed": self.left_out,
        }


def _item(case: RehearsalCase, result: CaseResult, agent: str) -> Item | None:
    decision = case.decision
    record = record_of(decision, case.part, agent)
    if not record:
        return None
    turn = read_turn(decision, record.model_copy(update={"history": []}))
    calls = [
        RehearsedCall(tool=call.tool, args=call.args, verdict=call.row.verdict if call.row else "")
        for step in turn.steps
        for call in step.calls
    ]
    tried = [each for each in decision.parts[case.part].attempts if each.agent == agent and each.result != "skipped"]
    attempt = tried[-1]
    before = Side(
        response="\n\n".join(step.reply for step in turn.steps if step.reply),
        calls=calls,
        usage=attempt.usage,
        ms=sum(step.record.ms for step in turn.steps),
        error="" if attempt.result in ("answered", "refused") else attempt.result.replace("_", " "),
    )
    after = Side(result.response, result.calls, result.usage, result.ms, result.error)
    changes = [
        Change(
            each.kind,
            None if each.before is None else before.calls[each.before],
            None if each.after is None else after.calls[each.after],
        )
        for each in result.changes
    ]
    return Item(
        case.pk, decision, case.part, turn.message.text, record.is_candidate, before, after, result.ending, changes
    )
