"""A replay shows what drafts would change for recent and labelled messages. No LLM is asked."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache

from agents.config.spec import AgentSpec
from agents.models import AgentConfig
from routing.access.accounts import current_access
from routing.access.callers import CallerId
from routing.access.rights import Access, terminal_access
from routing.classify import llm_router
from routing.classify.cascade import classifier_for
from routing.classify.encoder import Encoder
from routing.classify.examples import examples_of, identity
from routing.classify.intent import PreviousAgent, RoutingQuery, Stage
from routing.classify.local import LocalModel
from routing.classify.stages import route_locally
from routing.classify.trainer import train
from routing.config.learned import live_labels, traffic_examples
from routing.config.snapshot import Snapshot
from routing.marks.rows import part_marks
from routing.marks.showing import is_private
from routing.models import Decision, ExampleEdit, Label

RECENT = 300
LABELLED = 700
LEFT_TO_LLM = "left to the LLM"
NEWLY_LOCAL = "newly local"
# The most urgent first.
EFFECTS = ("broken", "fixed", "changed", LEFT_TO_LLM, NEWLY_LOCAL)


@dataclass(frozen=True)
class Route:
    # Empty where the LLM router would be asked, and nobody knows what it would say.
    agents: str
    by_llm: bool


@dataclass(frozen=True)
class PastMessage:
    text: str
    went: Route
    previous: str = ""
    owner: str = ""
    # Where staff said that it should go, if they have, and whether that is one of the drafts.
    label: str = ""
    is_drafted: bool = False


@dataclass(frozen=True)
class RoutingChange:
    text: str
    was: Route
    would_be: Route
    label: str

    @property
    def before(self) -> str:
        return self.was.agents

    @property
    def after(self) -> str:
        return self.would_be.agents

    @property
    def effect(self) -> str:
        if self.would_be.by_llm:
            return LEFT_TO_LLM
        if self.after == self.before:
            return NEWLY_LOCAL
        if self.label == self.after:
            return "fixed"
        if self.label == self.before:
            return "broken"
        return "changed"


@dataclass(frozen=True)
class Replay:
    replayed: int
    moves: Sequence[RoutingChange]
    # Drafted labels that would still go elsewhere, such as to a keyword's agent, or be left to the LLM router.
    unfixed: Sequence[RoutingChange]

    def summary(self) -> str:
        counts = Counter(move.effect for move in self.moves)
        text = f"{counts['fixed']} would be fixed, {counts['broken']} broken and {counts['changed']} otherwise moved"
        newly_local = sum(move.was.by_llm for move in self.moves)
        if newly_local or counts[LEFT_TO_LLM]:
            text += f"; {newly_local} would newly be decided locally and {counts[LEFT_TO_LLM]} left to the LLM router"
        return text


def replay(labels: Sequence[Label], edits: Sequence[ExampleEdit], encoder: Encoder | None) -> Replay:
    snapshot = Snapshot.load()
    live = live_labels()
    current = train(snapshot.examples, encoder)
    from_traffic = traffic_examples([*live, *labels], snapshot.learned)
    proposed = train(examples_of(_edited(snapshot.agents, edits), from_traffic), encoder)

    @cache
    def access_of(owner: str) -> Access:
        return current_access(CallerId.parse(owner)) or terminal_access()

    def route(message: PastMessage, model: LocalModel | None) -> Route:
        previous = PreviousAgent(message.previous) if message.previous else None
        access = access_of(message.owner)
        query = RoutingQuery(message.text, snapshot.choices_for(access), snapshot.acting, previous=previous)
        local = route_locally(query, classifier_for(model))
        if llm_router.is_needed(local):
            return Route("", by_llm=True)
        agents = [snapshot.past_disabled(intent, access).agent for intent in local.intents]
        return Route(" + ".join(agents), by_llm=False)

    traffic = _traffic(live, labels)
    moves: dict[tuple[str, Route, Route], RoutingChange] = {}
    unfixed = []
    for message in traffic:
        now, would_be = route(message, current), route(message, proposed)
        change = RoutingChange(message.text, _as_things_are(message, now), would_be, message.label)
        if message.is_drafted and change.after != message.label:
            unfixed.append(change)
        stays_with_llm = change.was.by_llm and would_be.by_llm
        if (now != would_be or message.is_drafted) and change.was != would_be and not stays_with_llm:
            # A labelled message is also among the recent ones, with its conversation. That may make no difference.
            moves.setdefault((identity(change.text), change.was, change.would_be), change)
    return Replay(len(traffic), sorted(moves.values(), key=lambda move: EFFECTS.index(move.effect)), unfixed)


def _as_things_are(message: PastMessage, now: Route) -> Route:
    """Return where it really went, unless the router has changed since and would decide it otherwise by itself."""
    if message.is_drafted:
        return message.went
    if now.by_llm:
        return replace(message.went, by_llm=True)
    return now


def _edited(agents: Mapping[str, AgentSpec], edits: Sequence[ExampleEdit]) -> list[AgentSpec]:
    edited = dict(agents)
    for edit in edits:
        agent = edited.get(edit.agent)
        if agent:
            edited[edit.agent] = agent.model_copy(update={"examples": tuple(edit.applied_to(list(agent.examples)))})
    return list(edited.values())


def _traffic(live: Sequence[Label], drafted: Sequence[Label]) -> list[PastMessage]:
    """Return each distinct message, with the agent before it. Of those that came several times, the newest counts."""
    labelled = {}
    for label in [*live, *drafted][-LABELLED:]:
        if label.trains:
            went = Route(label.intent, by_llm=label.stage == Stage.LLM)
            labelled[label.text] = PastMessage(label.text, went, label=label.agent, is_drafted=not label.lesson_id)
    known = {(identity(text), "") for text in labelled}
    traffic = list(labelled.values())
    for message in _recent():
        key = (identity(message.text), message.previous)
        if key not in known:
            known.add(key)
            traffic.append(message)
    return traffic


def _recent() -> Iterator[PastMessage]:
    routed = Decision.objects.exclude(stage__in=["", Stage.NAMED]).exclude(message="").filter(follows=None)
    private = AgentConfig.private_names()
    for decision in routed.only("message", "previous", "owner", "stage", "parts")[:RECENT]:
        if is_private(part_marks(decision.parts, private)):
            continue
        intents = [parts[0].intent for parts in decision.requests.values()]
        went = Route(" + ".join(intents), by_llm=decision.stage == Stage.LLM)
        yield PastMessage(decision.message, went, decision.previous, decision.owner)
