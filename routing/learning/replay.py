"""What drafts would change: recent and labelled messages, routed with them and without. No LLM is asked."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from routing.classify.encoder import Encoder
from routing.classify.examples import examples_of
from routing.classify.intent import PreviousAgent, RoutingQuery, Stage
from routing.classify.local import LocalModel
from routing.classify.stages import route_locally
from routing.classify.trainer import train
from routing.config.snapshot import Snapshot, reviewed
from routing.models import Decision, ExampleEdit, Label

RECENT = 300
LABELLED = 700
EFFECTS = ("broken", "fixed", "changed")


@dataclass(frozen=True)
class RoutingChange:
    text: str
    before: str
    after: str
    # Where staff said that it should go, if they have.
    label: str

    @property
    def effect(self) -> str:
        if self.label == self.after:
            return "fixed"
        if self.label == self.before:
            return "broken"
        return "changed"


@dataclass(frozen=True)
class Replay:
    replayed: int
    moves: Sequence[RoutingChange]
    # Drafted labels that would still go elsewhere, such as to a keyword's agent.
    unfixed: Sequence[RoutingChange]

    def summary(self) -> str:
        counts = Counter(move.effect for move in self.moves)
        return f"{counts['fixed']} would be fixed, {counts['broken']} broken and {counts['changed']} otherwise moved"


def replay(labels: Sequence[Label], edits: Sequence[ExampleEdit], encoder: Encoder | None) -> Replay:
    snapshot = Snapshot.load()
    live = list(Label.objects.exclude(lesson=None))
    agents = dict(snapshot.agents)
    for edit in edits:
        agent = agents.get(edit.agent)
        if agent:
            agents[edit.agent] = agent.model_copy(update={"examples": tuple(edit.applied_to(list(agent.examples)))})
    current = train(snapshot.examples, encoder)
    proposed = train(examples_of(agents.values(), reviewed([*live, *labels])), encoder)

    def route(text: str, previous: str, model: LocalModel | None) -> str:
        previous_agent = PreviousAgent(previous) if previous else None
        query = RoutingQuery(text, snapshot.routable, snapshot.acting, previous=previous_agent)
        return " + ".join(intent.agent for intent in route_locally(query, model).intents)

    moves = [
        RoutingChange(text, route(text, previous, current), route(text, previous, proposed), label)
        for (text, previous), label in _traffic([*live, *labels]).items()
    ]
    drafted = {label.text for label in labels}
    changed = [move for move in moves if move.before != move.after]
    return Replay(
        replayed=len(moves),
        moves=sorted(changed, key=lambda move: EFFECTS.index(move.effect)),
        unfixed=[move for move in moves if move.text in drafted and move.label not in ("", move.after)],
    )


def _traffic(labels: Sequence[Label]) -> dict[tuple[str, str], str]:
    """Each distinct message and the agent before it, with its label if it has one."""
    labelled = {(label.text, ""): label.agent for label in labels[-LABELLED:] if label.trains}
    recent = Decision.objects.exclude(stage__in=["", Stage.NAMED]).exclude(message="")
    unlabelled = [
        (text, previous)
        for text, previous in recent.values_list("message", "previous")[:RECENT]
        if (text, "") not in labelled
    ]
    return labelled | dict.fromkeys(unlabelled, "")
