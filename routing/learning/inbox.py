"""The decisions most worth a look."""

from collections.abc import Iterator
from dataclasses import dataclass

from django.conf import settings

from agents.base import FALLBACK
from agents.models import AgentConfig
from routing.classify.classifier import MAX_CHARS
from routing.classify.examples import identity
from routing.classify.intent import Stage
from routing.learning.lessons import likely_label
from routing.marks.rows import part_marks
from routing.marks.showing import is_private
from routing.models import Decision, Label, LaterPart
from routing.models.records import DecisionPart

RECENT = 2000
THUMBS = 200
HAND_OVERS = 200
# One confident decision in this many is offered too. Otherwise their precision could never be measured.
SPOT_CHECK = 20
HANDED_OVER = "handed over"
# The most urgent first.
REASONS = (HANDED_OVER, "thumbs down", "stages disagreed", "unsure", "unmatched", "spot check")


@dataclass
class InboxItem:
    decision: Decision
    index: int
    reason: str
    # The label that one key confirms.
    likely_label: str
    repeats: int = 1

    @property
    def part(self) -> DecisionPart:
        part: DecisionPart = self.decision.parts[self.index]
        return part

    @property
    def receivers(self) -> list[str]:
        """Return the agents that it was handed over to, in order."""
        return [part.intent for part in self.decision.requests[self.index][1:]]

    @property
    def text(self) -> str:
        return (self.part.subject or self.decision.message)[:MAX_CHARS]


def inbox() -> list[InboxItem]:
    """A message that came several times is listed once, and one label settles them all.

    It comes back only with a thumbs-down on a later reply, which says that the label did not help.
    """
    labels = list(Label.objects.values_list("decision", "part", "text", "created"))
    labelled_parts = {(decision, part) for decision, part, _, _ in labels}
    labelled_at = {identity(text): created for _, _, text, created in labels}
    items: dict[str, InboxItem] = {}
    for item in sorted(_candidates(), key=lambda item: REASONS.index(item.reason)):
        key = identity(item.text)
        if (item.decision.pk, item.index) in labelled_parts:
            continue
        if key in labelled_at and (item.decision.good is not False or item.decision.created < labelled_at[key]):
            continue
        if key in items:
            items[key].repeats += 1
        else:
            items[key] = item
    return sorted(items.values(), key=lambda item: (REASONS.index(item.reason), -item.repeats, item.part.confidence))


def _candidates() -> Iterator[InboxItem]:
    logged = Decision.objects.exclude(message="").defer("response", "steps")
    routed = logged.exclude(stage__in=["", Stage.NAMED])
    handed = logged.filter(pk__in=LaterPart.objects.filter(stage=Stage.HAND_OVER).values("decision"))
    routable = set(AgentConfig.objects.filter(routed=True).values_list("name", flat=True))
    private = AgentConfig.private_names()
    for decision in dict.fromkeys([*handed[:HAND_OVERS], *routed.filter(good=False)[:THUMBS], *routed[:RECENT]]):
        if is_private(part_marks(decision.parts, private)):
            continue
        for index, parts in decision.requests.items():
            label = likely_label(parts, routable)
            reason = _reason(decision, parts[0], label)
            if reason:
                yield InboxItem(decision, index, reason, label)


def _reason(decision: Decision, part: DecisionPart, label: str) -> str:
    if label != part.intent:
        return HANDED_OVER
    if decision.stage == Stage.NAMED:
        return ""
    if decision.good is False:
        return "thumbs down"
    if part.overruled:
        return "stages disagreed"
    if part.intent == FALLBACK:
        return "unmatched"
    if part.stage != Stage.FOLLOW_UP and part.confidence < min(settings.HUB_ROUTER_THRESHOLD, 0.9):
        return "unsure"
    if decision.pk.int % SPOT_CHECK == 0:
        return "spot check"
    return ""
