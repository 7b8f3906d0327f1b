"""A rehearsal's progress is in rows, so that any worker can show it and stop it."""

import uuid
from datetime import timedelta

from django.db import IntegrityError, transaction
from django.db.models import F, QuerySet
from django.utils import timezone

from routing.access.permissions import CHANGE_AGENTS, Actor
from routing.access.rights import Access
from routing.errors import Conflict
from routing.models import Rehearsal, RehearsalCase
from routing.models.locks import lock_until_commit
from routing.models.records import UsageRecord
from routing.models.rehearsal import RehearsalStatus
from routing.rehearsal.cases import latest_turns
from routing.rehearsal.order import Order
from routing.spend import ledger

# A rehearsal's name in the ledger. No agent can have it.
REHEARSAL = "(rehearsal)"
LEASE = timedelta(seconds=20)


class AlreadyStarted(Conflict):
    def __init__(self, rehearsal: Rehearsal) -> None:
        message = f"{rehearsal.started_by} has already started this rehearsal."
        if rehearsal.is_running:
            message = f"{rehearsal.started_by} is already rehearsing {rehearsal.agent}. Wait for that, or stop it."
        super().__init__(message)
        self.rehearsal = rehearsal


def create(order: Order, actor: Actor) -> tuple[Rehearsal, list[RehearsalCase]]:
    """Store a rehearsal with all of its cases. They are only ever updated, so nothing that is erased comes back."""
    target = order.target
    if order.baseline_of:
        turns = list(order.baseline_of.cases.filter(result__isnull=False).values_list("decision", "part"))
    else:
        turns = latest_turns(target.agent.name, order.last)
    rehearsal = Rehearsal(
        id=order.id,
        agent=target.agent.name,
        version=target.version,
        is_baseline=not target.agent.is_candidate,
        baseline_of=order.baseline_of,
        started_by=actor.name,
        provider=target.provider,
        model=target.model,
        max_cost=order.max_cost,
        total=len(turns),
        lease=timezone.now() + LEASE,
    )
    cases = [RehearsalCase(rehearsal=rehearsal, decision_id=decision, part=part) for decision, part in turns]
    try:
        with transaction.atomic():
            lock_until_commit("rehearsals")
            running = _running().filter(agent=rehearsal.agent)
            running.filter(lease__lt=timezone.now()).update(status=RehearsalStatus.INTERRUPTED)
            if earlier := Rehearsal.objects.filter(pk=order.id).first() or running.first():
                raise AlreadyStarted(earlier)
            rehearsal.save(force_insert=True)
            RehearsalCase.objects.bulk_create(cases)
    except IntegrityError:
        raise Conflict("Some of its messages have just been removed from the log. Please try again.") from None
    return rehearsal, cases


@transaction.atomic
def save_case(case: RehearsalCase, usage: UsageRecord, payer: Access) -> None:
    """Store what became of the case, if anything did, and charge what it has used."""
    RehearsalCase.objects.filter(pk=case.pk).update(obstacle=case.obstacle, result=case.result)
    if usage.is_empty:
        return
    rehearsal = Rehearsal.objects.filter(pk=case.rehearsal_id)
    rehearsal.update(cost=F("cost") + usage.cost)
    if usage.unpriced:
        rehearsal.update(unpriced=True)
    ledger.record([ledger.Bill(payer, timezone.now(), {REHEARSAL: usage})], with_alerts=False)


def keep_running(pk: uuid.UUID) -> bool:
    """Renew the lease when that is due. Return False once the rehearsal is to stop."""
    rehearsal = _running().filter(pk=pk, should_stop=False)
    lease = rehearsal.values_list("lease", flat=True).first()
    if lease and lease - timezone.now() < LEASE * 0.75:
        rehearsal.update(lease=timezone.now() + LEASE)
    return lease is not None


def ask_to_stop(pk: uuid.UUID, actor: Actor) -> None:
    actor.require(CHANGE_AGENTS)
    _running().filter(pk=pk).update(should_stop=True)


def finish(pk: uuid.UUID, status: RehearsalStatus) -> None:
    _running().filter(pk=pk).update(status=status)


def cases_done(rehearsal: Rehearsal) -> int:
    return rehearsal.total - rehearsal.cases.filter(obstacle="", result__isnull=True).count()


def _running() -> QuerySet[Rehearsal]:
    return Rehearsal.objects.filter(status=RehearsalStatus.RUNNING)
