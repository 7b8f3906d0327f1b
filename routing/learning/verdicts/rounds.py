"""Rounds of learning run beside serving. One worker runs each, and all then train on the same rows."""

import asyncio
import time
from datetime import timedelta

from django.conf import settings
from django.db import connection, transaction
from django.utils import timezone

from agents.models import ConfigToken
from agents.support import database
from routing.classify.encoder import Encoder
from routing.classify.local import LocalModel
from routing.classify.trainer import REST, Trainer
from routing.config.snapshot import Snapshot
from routing.learning.verdicts.selection import MAX_LEARNED, Selection
from routing.models import LearnedExample, LearningRound
from routing.models.learned import LearnedQuerySet, LearnedStatus
from routing.models.locks import lock_until_commit

# A round starts once a verdict has waited this long, so that those of a burst are learned together.
GATHER_SECONDS = 5
MAX_BATCH = 1000
# After this, a round is taken to have died with its worker. If it has not, two at once do no harm.
LEASE = timedelta(seconds=25)
# Rounds that have no examples are kept for staff to see while they are among the newest.
ROUNDS_KEPT = 20


async def learn_if_due(snapshot: Snapshot, trainer: Trainer) -> None:
    """Run a round if verdicts are waiting and the model in service, which a new one is compared with, is up to date."""
    if not trainer.is_trained_on(snapshot.examples):
        return
    learning_round = await database.run(_claim, snapshot)
    if learning_round:
        await asyncio.to_thread(_run, learning_round, snapshot, trainer.encoder, trainer.model)


def tidy() -> None:
    """Bound what is not learned: verdicts that nobody applies, and the traces of dropped ones."""
    for status in (LearnedStatus.HELD, LearnedStatus.WAITING, LearnedStatus.DROPPED):
        rows = LearnedExample.objects.filter(status=status)
        too_old = rows.reverse().values_list("created", flat=True)[MAX_LEARNED:].first()
        if too_old:
            rows.filter(created__lte=too_old).delete()
    too_old_round = LearningRound.objects.values_list("pk", flat=True)[ROUNDS_KEPT:].first()
    empty = LearningRound.objects.filter(pk__lte=too_old_round or 0, examples=None)
    if empty.exists():
        empty.delete()


def _waiting() -> LearnedQuerySet:
    if settings.HUB_LEARN == "review":
        return LearnedExample.objects.filter(status=LearnedStatus.WAITING)
    return LearnedExample.objects.filter(status__in=[LearnedStatus.WAITING, LearnedStatus.HELD])


def _claim(snapshot: Snapshot) -> LearningRound | None:
    """Start a round if one is due and no worker is running one. Nothing is written while there is nothing to do."""
    withdrawn = LearnedExample.objects.exclude(agent__in=snapshot.learnable).exclude(status=LearnedStatus.DROPPED)
    if withdrawn.exists() and ConfigToken.current() == snapshot.revision:
        withdrawn.delete()
        return None
    now = timezone.now()
    busy = LearningRound.objects.filter(busy_until__gt=now)
    if not _waiting().filter(created__lte=now - timedelta(seconds=GATHER_SECONDS)).exists() or busy.exists():
        return None
    with transaction.atomic():
        lock_until_commit("learning")
        if busy.exists() or ConfigToken.current() != snapshot.revision:
            return None
        return LearningRound.objects.create(busy_until=now + LEASE)


def _run(learning_round: LearningRound, snapshot: Snapshot, encoder: Encoder | None, model: LocalModel | None) -> None:
    started = time.monotonic()
    try:
        live = list(LearnedExample.objects.live())
        new = list(_waiting()[:MAX_BATCH])
        dropped = LearnedExample.objects.filter(status=LearnedStatus.DROPPED).values_list("digest", "agent")
        selection = Selection(snapshot, encoder, live, new)
        selection.run(model, set(dropped))
        unwanted = {*live, *new}.difference(selection.kept())
        rest = timedelta(seconds=REST * (time.monotonic() - started))
        _store(learning_round, selection, unwanted, rest)
    finally:
        connection.close()


@transaction.atomic
def _store(learning_round: LearningRound, selection: Selection, unwanted: set[LearnedExample], rest: timedelta) -> None:
    """Store the round's result. A row that was erased or dropped meanwhile stays so."""
    if selection.new:
        with ConfigToken.change():
            learned = _waiting().filter(pk__in=[row.pk for row in selection.new])
            learned.update(status=LearnedStatus.LIVE, round=learning_round)
    LearnedExample.objects.filter(pk__in=[row.pk for row in unwanted]).exclude(status=LearnedStatus.DROPPED).delete()
    finished = LearningRound.objects.filter(pk=learning_round.pk)
    finished.update(left_out=selection.left_out, busy_until=timezone.now() + rest)
