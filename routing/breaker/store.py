"""Breakers' states in the database, changed by compare-and-set on a generation number."""

from collections.abc import Callable
from dataclasses import asdict, replace
from typing import Any

from django.db import transaction
from django.db.models.signals import post_delete
from django.dispatch import receiver

from agents.models import AgentConfig, CallTrouble
from routing.alerts import outages
from routing.breaker import rules
from routing.breaker.rules import BreakerState
from routing.models import Breaker, BreakerChange, Outage
from routing.models.states import BreakerStatus


def load_states() -> dict[str, BreakerState]:
    return {row.agent: _state_of(row) for row in Breaker.objects.all()}


def swap(agent: str, proposed: BreakerState) -> tuple[bool, BreakerState]:
    """Store `proposed` if it follows the stored generation. Returns whether it did, and what is stored."""

    def accept_if_next(state: BreakerState) -> BreakerState:
        if proposed.generation == state.generation + 1:
            return proposed
        return state

    stored = _change_and_tell(agent, accept_if_next)
    return stored is proposed, stored


def force_open(agent: str, by: str) -> BreakerState:
    return _change_and_tell(agent, lambda state: rules.force_open(state, f"forced open by {by}"))


@transaction.atomic
def reset(agent: str, by: str) -> BreakerState:
    _forget_failures(agent, f"reset by {by}")
    return _change_and_tell(agent, lambda state: rules.close(state, f"reset by {by}"))


def start_afresh(agent: str) -> None:
    """Forget an agent's failures after its configuration has changed. A breaker that staff forced open stays open."""

    def close_unless_forced(state: BreakerState) -> BreakerState:
        if state.status in (BreakerStatus.OPEN, BreakerStatus.HALF_OPEN):
            return rules.close(state, "its configuration changed")
        return state

    _forget_failures(agent, "its configuration changed")
    _change(agent, close_unless_forced)


def rename(old: str, new: str) -> None:
    """Workers take up only a later generation than they have seen for a name, so both names keep their rows."""
    carried = load_states().get(old)
    if not carried:
        return
    BreakerChange.objects.filter(agent=old).update(agent=new)
    _change(new, lambda state: replace(carried, generation=state.generation + 1))
    _change(old, lambda state: rules.close(state, f"the agent was renamed to {new}"))


def _forget_failures(agent: str, why: str) -> None:
    """Leave an agent that was failing as unproven, since only an answer shows that it is back."""
    has_tripped = Breaker.objects.filter(agent=agent, trips__gt=0).exists()
    if has_tripped or CallTrouble.objects.filter(agent=agent).exists():
        CallTrouble(agent=agent, summary=f"{why}, and it has answered no call since it failed", forgotten=True).store()


@transaction.atomic
def _change_and_tell(agent: str, rule: Callable[[BreakerState], BreakerState]) -> BreakerState:
    state = _change(agent, rule)
    outages.review()
    return state


def _change(agent: str, rule: Callable[[BreakerState], BreakerState]) -> BreakerState:
    with transaction.atomic():
        row, _ = Breaker.objects.select_for_update().get_or_create(agent=agent)
        state = rule(_state_of(row))
        if state.generation != row.generation:
            Breaker.objects.filter(pk=row.pk).update(**asdict(state))
            BreakerChange.objects.create(agent=agent, status=state.status, reason=state.reason)
        return state


def _state_of(row: Breaker) -> BreakerState:
    return BreakerState(BreakerStatus(row.status), row.generation, row.trips, row.until, row.reason)


@receiver(post_delete, sender=AgentConfig)
def _close_on_removal(instance: AgentConfig, **kwargs: Any) -> None:
    """A new agent of the same name must not start out open."""
    Outage.objects.filter(agent=instance.name).delete()
    if Breaker.objects.filter(agent=instance.name).exists():
        _change(instance.name, lambda state: rules.close(state, "the agent was removed"))
