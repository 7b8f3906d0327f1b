"""The decisions most worth a look."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from django.conf import settings

from agents.base import FALLBACK
from agents.models import AgentConfig
from routing.classify.classifier import MAX_CHARS
from routing.classify.examples import identity
from routing.classify.intent import Stage
from routing.learning.lessons import likely_label
from routing.marks.rows import part_marks
from routing.marks.showing import is_private
from routing.models import ConfigRevision, Decision, Label, LaterPart
from routing.models.records import DecisionPart

RECENT = 2000
THUMBS = 200
HAND_OVERS = 200
ORPHANED = 300
# One confident decision in this many is offered too. Otherwise their precision could never be measured.
SPOT_CHECK = 20
HANDED_OVER = "handed over"
AGAINST_A_LABEL = "against a label"
AGENT_DELETED = "agent deleted"
# The most urgent first.
REASONS = (
    AGAINST_A_LABEL,
    HANDED_OVER,
    "thumbs down",
    "stages disagreed",
    "unsure",
    AGENT_DELETED,
    "unmatched",
    "spot check",
)


@dataclass
class InboxItem:
    decision: Decision
    index: int
    reason: str
    # The label that one key confirms.
    likely_label: str
    # The keys of the other times that the message came.
    repeat_keys: list[str] = field(default_factory=list)

    @property
    def key(self) -> str:
        return f"{self.decision.pk}:{self.index}"

    @property
    def repeats(self) -> int:
        return 1 + len(self.repeat_keys)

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
    """Return the messages to review. One that came several times is listed once, and one label settles them all."""
    items: dict[str, InboxItem] = {}
    for item in sorted(_offered(), key=lambda item: REASONS.index(item.reason)):
        first = items.setdefault(identity(item.text), item)
        if first is not item:
            first.repeat_keys.append(item.key)
    return sorted(items.values(), key=lambda item: (REASONS.index(item.reason), -item.repeats, item.part.confidence))


def _offered() -> Iterator[InboxItem]:
    """Yield each request that has a reason to be reviewed, and that no label settles.

    A labelled message comes back if its agent is deleted, or if it later goes elsewhere or gets a thumbs-down.
    """
    names = _current_names()
    labels = list(Label.objects.select_related("lesson"))
    by_part = {f"{label.decision}:{label.part}": label for label in labels}
    by_words = {identity(label.text): label for label in labels}
    for item in _requests():
        own = by_part.get(item.key)
        label = by_words.get(identity(own.text if own else item.text))
        if _has_lost_its_agent(item, label, names):
            item.reason, item.likely_label = AGENT_DELETED, FALLBACK
        elif own:
            continue
        elif label and _goes_against(item, label, names):
            item.reason, item.likely_label = AGAINST_A_LABEL, label.agent
        elif label and (item.decision.good is not False or item.decision.created < label.created):
            continue
        if item.reason:
            yield item


def _requests() -> Iterator[InboxItem]:
    """Yield the requests that might be offered, each with any reason that it has apart from labels."""
    logged = Decision.objects.exclude(message="").defer("response", "steps", "transcript")
    routed = logged.exclude(stage__in=["", Stage.NAMED])
    handed = logged.filter(pk__in=LaterPart.objects.filter(stage=Stage.HAND_OVER).values("decision"))
    orphans = Label.objects.exclude(agent__in=AgentConfig.objects.values("name")).exclude(agent="")
    orphaned = logged.filter(pk__in=orphans.values("decision"))
    routable = set(AgentConfig.objects.filter(routed=True).values_list("name", flat=True))
    private = AgentConfig.private_names()
    decisions = [*handed[:HAND_OVERS], *routed.filter(good=False)[:THUMBS], *routed[:RECENT], *orphaned[:ORPHANED]]
    for decision in dict.fromkeys(decisions):
        if is_private(part_marks(decision.parts, private)):
            continue
        for index, parts in decision.requests.items():
            label = likely_label(parts, routable)
            yield InboxItem(decision, index, _reason(decision, parts[0], label), label)


def _current_names() -> dict[str, str]:
    """Return each agent's name, by that name and by any that it had before, since the log keeps those."""
    names = {name: name for name in [FALLBACK, *AgentConfig.objects.values_list("name", flat=True)]}
    for renamed in ConfigRevision.objects.exclude(renamed={}).values_list("renamed", flat=True):
        for new, old in renamed.get("agents", {}).items():
            if new in names:
                names.setdefault(old, names[new])
    return names


def _has_lost_its_agent(item: InboxItem, label: Label | None, names: Mapping[str, str]) -> bool:
    """Return whether the request was for an agent that has been deleted. A follow-up has no subject to cover."""
    if label:
        return label.trains and label.agent not in names
    was_routed = item.part.stage in (Stage.KEYWORD, Stage.LOCAL, Stage.LLM)
    return was_routed and item.likely_label not in names


def _goes_against(item: InboxItem, label: Label, names: Mapping[str, str]) -> bool:
    """Return whether the router sent these words elsewhere after the label on them went live."""
    decision = item.decision
    if not label.lesson or decision.created < label.lesson.created or decision.stage == Stage.NAMED:
        return False
    # Staying with the conversation contradicts nothing, and a follow-up's label says nothing of other conversations.
    if item.part.intent == decision.previous or not (label.trains or decision.previous in ("", label.agent)):
        return False
    return label.agent in names and names.get(item.part.intent) != label.agent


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
