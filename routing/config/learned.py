"""Turns staff's labels and the router model's verdicts into examples, and changes which verdicts are learned."""

import uuid
from collections.abc import Collection, Iterable, Sequence
from datetime import datetime

from django.conf import settings
from django.db.models import Exists, OuterRef, Q

from agents.base import FALLBACK
from agents.models import AgentConfig
from routing.classify.examples import Example, Forecast, Source, identity
from routing.models import Decision, Embedding, Label, LearnedExample, LearningRound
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


def live_labels() -> list[Label]:
    """Return the labels that have been applied. Nothing is learned from what was said to a private agent."""
    return list(Label.objects.exclude(lesson=None).exclude(intent__in=AgentConfig.private_names()))


def traffic_examples(labels: Sequence[Label], learned: Iterable[Example]) -> list[Example]:
    """Return what the labels teach, and the verdicts that no label overrules."""
    labelled = labelled_agents(labels)
    standing = [each for each in learned if labelled.get(identity(each.text), each.agent) == each.agent]
    return [*reviewed(labels), *standing]


def labelled_agents(labels: Iterable[Label]) -> dict[str, str]:
    """Return the agent that staff last gave each message to, by its words. A label for a deleted agent is left out."""
    routed = AgentConfig.objects.filter(routed=True).values_list("name", flat=True)
    names = {FALLBACK, *routed}
    return {identity(label.text): label.agent for label in labels if label.agent in names}


def reviewed(labels: Iterable[Label]) -> list[Example]:
    """Return the labels as examples. Only the newest label of each part counts."""
    newest = {(label.decision, label.part): label for label in labels}
    return [Example(label.text, label.agent, Source.REVIEW) for label in newest.values() if label.trains]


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
