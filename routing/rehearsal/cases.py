"""This chooses the turns to rehearse, and reads what the log has of each."""

import uuid
from collections.abc import Mapping
from dataclasses import dataclass

from django.db.models import Q

from routing.access.accounts import current_access
from routing.access.callers import CallerId
from routing.access.rights import Access
from routing.config.snapshot import Snapshot
from routing.gate.askers import recorded_caller
from routing.journal.search.query import DecisionQuery
from routing.marks import storing
from routing.models import Decision, Exchange, RehearsalCase
from routing.models.rehearsal import Obstacle
from routing.models.transcript import TurnRecord
from routing.transcripts.reading import RecordedTurn, read_turn, renamed_since


@dataclass(frozen=True)
class Case:
    decision: Decision
    turn: RecordedTurn
    # The access of whoever sent the message.
    access: Access


def latest_turns(agent: str, last: int) -> list[tuple[uuid.UUID, int]]:
    """Return the decision and the part of each of the agent's last turns: complaints first, and then the newest."""
    decisions = DecisionQuery(part=Q(agent=agent) | Q(intent=agent)).page(last, defer=["steps", "transcript"])
    turns = [
        (decision, position)
        for decision in decisions
        for position, part in enumerate(decision.parts)
        if agent in (part.agent, part.intent)
    ]
    complaints_first = sorted(turns[:last], key=lambda turn: turn[0].good is not False)
    return [(decision.pk, position) for decision, position in complaints_first]


def record_of(decision: Decision, part: int, agent: str) -> TurnRecord | None:
    """Return the agent's last try at the part. One before that was by a candidate which failed."""
    records: list[TurnRecord] = decision.transcript or []
    own = [each for each in records if each.agent == agent and each.part == part and not each.is_consulted]
    return own[-1] if own else None


def read_case(row: RehearsalCase, agent: str, snapshot: Snapshot) -> Case | Obstacle:
    decision = Decision.objects.filter(pk=row.decision_id).first()
    if not decision:
        return Obstacle.INCOMPLETE
    # The new answer would be stored, so it matters too whether the agent's text is logged today.
    if not storing.may_store(snapshot.logging_of([agent]).join(*(part.marks for part in decision.parts))):
        return Obstacle.UNLOGGED
    if decision.transcript is None:
        return Obstacle.NO_TRANSCRIPT
    record = record_of(decision, row.part, agent)
    names_then = renamed_since(decision)
    if not record or agent in names_then.values():  # the name was another agent's
        return Obstacle.NOT_ASKED
    turn = read_turn(decision, record)
    if not turn.is_whole:
        return Obstacle.INCOMPLETE
    made_private = {names_then.get(name, name) for name in snapshot.private - {agent}}
    made_private.difference_update(turn.steps[0].setup.private)
    if made_private and made_private & _agents_behind(decision, turn, names_then):
        return Obstacle.PRIVATE
    return Case(decision, turn, _access_of(decision))


def _agents_behind(decision: Decision, turn: RecordedTurn, names_then: Mapping[str, str]) -> set[str]:
    """Return each agent that had, or wrote, any of what the turn was given, by the name that it had then."""
    history = turn.given_history
    exchanges = Exchange.objects.filter(pk__in={message.exchange for message in history}).only("parts")
    earlier = [part.with_agents_renamed(names_then) for exchange in exchanges for part in exchange.parts]
    parts = [*earlier, *decision.parts[: turn.record.part + 1]]
    return {
        *(name for part in parts for name in (part.intent, part.agent)),
        *(message.agent for message in history),
        *(call.agent for call in turn.pending),
        *(call.row.consulted for step in turn.steps for call in step.calls if call.row),
    }


def _access_of(decision: Decision) -> Access:
    """Return the sender's access today. One who has lost theirs is judged by what the decision tells of them."""
    return current_access(CallerId.parse(decision.owner)) or Access(recorded_caller(decision))
