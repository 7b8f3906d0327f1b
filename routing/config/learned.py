"""The learned examples as a snapshot takes them, and changes to them. Staff's come through `ConfigService`."""

import uuid
from collections.abc import Collection, Iterable
from datetime import datetime

from django.conf import settings
from django.db.models import Exists, OuterRef, Q

from agents.models import AgentConfig
from routing.classify.examples import Example, Forecast, Source
from routing.models import Decision, Embedding, LearnedExample, LearningRound
from routing.models.learned import LearnedStatus


def live_examples(roster: str) -> list[Example]:
    if settings.HUB_LEARN == "off":
        return []
    return as_examples(LearnedExample.objects.live(), roster)


def as_examples(rows: Iterable[LearnedExample], roster: str) -> list[Example]:
    examples = []
    for row in rows:
        forecast = None if row.log_odds is None else Forecast(row.log_odds, row.agreed)
        examples.append(Example(row.text, row.agent, Source.LEARNED, row.roster != roster, forecast))
    return examples


def release_held(until: datetime) -> int:
    held = LearnedExample.objects.filter(status=LearnedStatus.HELD, created__lte=until)
    return held.update(status=LearnedStatus.WAITING)


def drop(decisions: Collection[uuid.UUID]) -> int:
    chosen = LearnedExample.objects.filter(pk__in=decisions).exclude(status=LearnedStatus.DROPPED)
    Embedding.forget(chosen.values_list("text", flat=True))
    return chosen.update(status=LearnedStatus.DROPPED, text="", round=None)


def forget_private() -> None:
    """What was learned from an agent's messages goes when it is made private."""
    private = AgentConfig.private_names()
    if private:
        answered = Decision.objects.filter(pk=OuterRef("pk"), agent__in=private)
        rows = LearnedExample.objects.exclude(status=LearnedStatus.DROPPED)
        rows.filter(Q(agent__in=private) | Exists(answered)).delete()


def undo(learning_round: LearningRound, by: str) -> None:
    LearnedExample.objects.filter(round=learning_round).delete()
    LearningRound.objects.filter(pk=learning_round.pk, undone_by="").update(undone_by=by)
