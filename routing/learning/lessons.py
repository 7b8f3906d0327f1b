"""Drafts of what the router is to be taught. `ConfigService.teach` takes them live."""

from collections import defaultdict
from collections.abc import Sequence

from agents.config.spec import MAX_EXAMPLE_CHARS
from agents.models import AgentConfig, Revision
from agents.support.text import unknown
from routing.access.permissions import CHANGE_AGENTS, Actor
from routing.classify.classifier import MAX_CHARS
from routing.classify.intent import Stage
from routing.errors import FileError, Invalid
from routing.learning import labelled
from routing.models import Decision, ExampleEdit, Label
from routing.models.decision import READ_TEXT


def label(decision: Decision, part: int, agent: str, actor: Actor) -> Label:
    """Draft where a part of a message should have gone. No agent means that it was skipped."""
    actor.require(READ_TEXT)
    names = list(AgentConfig.objects.filter(routed=True).values_list("name", flat=True))
    if agent and agent not in names:
        raise Invalid(f"label: {unknown('routed agent', agent, names)}")
    if decision.follows:
        raise Invalid("The hub wrote this message, after an approval, so there is no routing to correct.")
    if not 0 <= part < len(decision.parts):
        raise Invalid("This decision has no such part to label.")
    if not decision.message:
        raise Invalid("The text of this message was not logged, so there is nothing to learn from.")
    routed = decision.parts[part]
    # "Yes please" was for that agent only because of what came before it.
    by_context = agent == decision.previous and routed.stage in (Stage.FOLLOW_UP, Stage.LLM)
    # A part that belongs with another part's agent means that the message was one request.
    was_whole = agent != routed.intent and any(other.intent == agent for other in decision.parts)
    text = decision.message
    if routed.subject and not was_whole:
        text = routed.subject
    with Revision.change():
        Label.objects.filter(decision=decision.pk, part=part, lesson=None).delete()
        return Label.objects.create(
            decision=decision.pk,
            part=part,
            owner=decision.owner,
            text=text[:MAX_CHARS],
            agent=agent,
            trains=bool(agent) and not by_context,
            author=actor.name,
            intent=routed.intent,
            confidence=routed.confidence,
            stage=routed.stage,
        )


def edit(agent: AgentConfig, examples: Sequence[str], actor: Actor) -> None:
    """Draft `examples` as the agent's whole list."""
    actor.require(CHANGE_AGENTS)
    old = set(agent.examples)
    new = set(examples)
    ExampleEdit.objects.filter(agent=agent.name, lesson=None).delete()
    if old != new:
        added = [text for text in examples if text not in old]
        removed = [text for text in agent.examples if text not in new]
        ExampleEdit.objects.create(agent=agent.name, added=added, removed=removed)


def edits_from(rows: list[labelled.LabelledMessage]) -> list[ExampleEdit]:
    """What importing `rows` would add, unsaved."""
    known = {name: set(examples) for name, examples in AgentConfig.objects.values_list("name", "examples")}
    added: dict[str, list[str]] = defaultdict(list)
    seen_conversations: set[str] = set()
    for row in labelled.respell(rows, known):
        if row.conversation in seen_conversations:
            continue  # a later turn, such as "yes", means nothing by itself
        if row.conversation:
            seen_conversations.add(row.conversation)
        agent = row.labels[0]
        text = " ".join(row.text.split())
        if len(row.labels) > 1:
            raise FileError(f"line {row.line}: an example has one label, and this has {len(row.labels)}")
        if agent not in known:
            raise FileError(f"line {row.line}: {unknown('agent', agent, known)}")
        if len(text) > MAX_EXAMPLE_CHARS:
            raise FileError(f"line {row.line}: an example has up to {MAX_EXAMPLE_CHARS:,} characters")
        if text not in known[agent]:
            known[agent].add(text)
            added[agent].append(text)
    return [ExampleEdit(agent=agent, added=texts, removed=[]) for agent, texts in added.items()]


def drafts() -> tuple[list[Label], list[ExampleEdit]]:
    labels = list(Label.objects.filter(lesson=None).exclude(agent=""))
    edits = list(ExampleEdit.objects.filter(lesson=None))
    return labels, edits


def discard(labels: Sequence[Label], edits: Sequence[ExampleEdit], actor: Actor) -> None:
    """Anyone may discard their own labels."""
    if edits or any(label.author != actor.name for label in labels):
        actor.require(CHANGE_AGENTS)
    Label.objects.filter(pk__in=[label.pk for label in labels], lesson=None).delete()
    ExampleEdit.objects.filter(pk__in=[edit.pk for edit in edits], lesson=None).delete()
