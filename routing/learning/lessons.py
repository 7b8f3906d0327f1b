"""Drafting what the router is taught, taking it live, and taking it back."""

from collections import defaultdict
from collections.abc import Sequence

from agents.config.spec import MAX_EXAMPLE_CHARS
from agents.models import AgentConfig, Revision
from agents.support.text import unknown
from routing.classify.intent import Stage
from routing.classify.local import MAX_CHARS
from routing.errors import FileError, Invalid
from routing.learning import labelled
from routing.models import Decision, ExampleEdit, Label, Lesson


def label(decision: Decision, part: int, agent: str, author: str) -> Label:
    """Draft where a part of a message should have gone. No agent means that it was skipped."""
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
    by_context = agent == decision.previous and routed["stage"] in (Stage.FOLLOW_UP, Stage.LLM)
    # A part that belongs with another part's agent means that the message was one request.
    was_whole = agent != routed["intent"] and any(other["intent"] == agent for other in decision.parts)
    with Revision.change():
        Label.objects.filter(decision=decision.pk, part=part, lesson=None).delete()
        return Label.objects.create(
            decision=decision.pk,
            part=part,
            owner=decision.owner,
            text=(decision.message if was_whole else routed["subject"] or decision.message)[:MAX_CHARS],
            agent=agent,
            trains=bool(agent) and not by_context,
            author=author,
            **{field: routed[field] for field in ("intent", "confidence", "stage")},
        )


def edit(agent: AgentConfig, examples: Sequence[str]) -> None:
    """Draft `examples` as the agent's whole list."""
    old, new = set(agent.examples), set(examples)
    ExampleEdit.objects.filter(agent=agent.name, lesson=None).delete()
    if old != new:
        added, removed = [text for text in examples if text not in old], [t for t in agent.examples if t not in new]
        ExampleEdit.objects.create(agent=agent.name, added=added, removed=removed)


def edits_from(rows: list[labelled.LabelledMessage]) -> list[ExampleEdit]:
    """What importing `rows` would add, unsaved."""
    known = {name: set(examples) for name, examples in AgentConfig.objects.values_list("name", "examples")}
    added: dict[str, list[str]] = defaultdict(list)
    begun: set[str] = set()
    for row in labelled.respell(rows, known):
        if row.conversation in begun:
            continue  # a later turn, such as "yes", means nothing by itself
        begun |= {row.conversation} - {""}
        agent, text = row.labels[0], " ".join(row.text.split())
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
    return list(Label.objects.filter(lesson=None).exclude(agent="")), list(ExampleEdit.objects.filter(lesson=None))


def teach(labels: Sequence[Label], edits: Sequence[ExampleEdit], author: str) -> Lesson:
    with Revision.change():
        lesson = Lesson.objects.create(author=author[:200])
        Label.objects.filter(pk__in=[each.pk for each in labels], lesson=None).update(lesson=lesson)
        for each in edits:
            each.lesson = lesson
            _rewrite_examples(each, undo=False)
        return lesson


def undo(lesson: Lesson) -> None:
    """Its labels and edits become drafts again, so nothing is lost."""
    with Revision.change():
        for each in ExampleEdit.objects.filter(lesson=lesson).reverse():
            _rewrite_examples(each, undo=True)
        lesson.delete()


def _rewrite_examples(change: ExampleEdit, *, undo: bool) -> None:
    if agent := AgentConfig.objects.filter(name=change.agent).first():
        if not undo:  # keep only what this edit really does, so that undoing it does no more
            present = set(agent.examples)
            change.added = [text for text in change.added if text not in present]
            change.removed = [text for text in change.removed if text in present]
        agent.examples = change.applied_to(agent.examples, undo=undo)
        agent.save(update_fields=["examples"])
    change.save()
