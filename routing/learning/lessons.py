"""Drafts what the router is to be taught. `ConfigService.teach` takes them live."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

from agents.config.spec import MAX_EXAMPLE_CHARS
from agents.models import AgentConfig, ConfigToken
from agents.support.text import unknown
from routing.access.permissions import CHANGE_AGENTS, Actor
from routing.classify.classifier import MAX_CHARS
from routing.classify.examples import identity
from routing.classify.follow_up import SHORT_WORDS, leans_on_context
from routing.classify.intent import Stage
from routing.classify.words import words
from routing.errors import FileError, Invalid
from routing.learning import labelled
from routing.marks.rows import part_marks
from routing.marks.showing import is_private
from routing.models import Decision, ExampleEdit, Label
from routing.models.decision import READ_TEXT
from routing.models.records import DecisionPart

# A message of no more words than this can lean on the conversation by its opening alone, as "Why is that?" does.
FEW_WORDS = 3


@dataclass(frozen=True)
class AgentChange:
    """This is what some drafts do to one agent, all told."""

    agent: str
    added: list[str]
    removed: list[str]
    labels: list[Label]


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
    if is_private(part_marks(decision.parts, AgentConfig.private_names())):
        raise Invalid("This message was for a private agent, so nothing is learned from it. Write an example instead.")
    requests = decision.requests
    part = max(position for position in requests if position <= part)  # what was handed over was routed only once
    routed = decision.parts[part]
    others = [other for position, parts in requests.items() if position != part for other in parts]
    # A part that belongs with another part's agent means that the message was one request.
    was_whole = agent != routed.intent and any(other.intent == agent for other in others)
    text = decision.message
    if routed.subject and not was_whole:
        text = routed.subject
    is_follow_up = agent == decision.previous and _needs_context(text, routed, agent)
    with ConfigToken.change():
        Label.objects.filter(decision=decision.pk, part=part, lesson=None).delete()
        return Label.objects.create(
            decision=decision.pk,
            part=part,
            owner=decision.owner,
            text=text[:MAX_CHARS],
            agent=agent,
            trains=bool(agent) and not is_follow_up,
            author=actor.name,
            intent=routed.intent,
            confidence=routed.confidence,
            stage=routed.stage,
        )


def _needs_context(text: str, routed: DecisionPart, agent: str) -> bool:
    """Return whether the text was for the agent that spoke before only because it had, as "Yes please" is."""
    if routed.intent == agent:
        return routed.stage in (Stage.FOLLOW_UP, Stage.LLM)
    # The router took it for a request of its own, and so it is, unless it is short and points back.
    said = words(text)
    if len(said) <= FEW_WORDS:
        return leans_on_context(text)
    after_opening = " ".join(said[1:])
    return len(said) <= SHORT_WORDS and leans_on_context(after_opening)


def likely_label(request: Sequence[DecisionPart], routed: Collection[str]) -> str:
    """Return the last agent that a request was handed over to and that the router can choose, or else its intent."""
    for part in reversed(request):
        if part.intent in routed:
            return part.intent
    return request[0].intent


def drafted_examples(agent: AgentConfig) -> list[str]:
    """Return the agent's examples as they will be if every draft is applied."""
    return _after(agent.examples, ExampleEdit.objects.filter(agent=agent.name, lesson=None))


def edit(agent: AgentConfig, examples: Sequence[str], actor: Actor, shown: Sequence[str] | None = None) -> None:
    """Draft how `examples` differ from those that the editor was `shown`, which by default are the live ones."""
    actor.require(CHANGE_AGENTS)
    if shown is None:
        shown = agent.examples
    draft = _difference(shown, examples)
    if not draft.added and not draft.removed:
        return
    with ConfigToken.change():
        waiting = list(ExampleEdit.objects.filter(agent=agent.name, lesson=None))
        # Drafts apply in order, so joining one that is not the last would overrule those after it.
        if waiting and waiting[-1].author == actor.name and not waiting[-1].model_written:
            previous = waiting.pop()
            draft = _combined(previous, draft, before=_after(agent.examples, waiting))
            previous.delete()  # a new id keeps a replay of the old draft from applying the new one
        if draft.added or draft.removed:
            ExampleEdit.objects.create(agent=agent.name, added=draft.added, removed=draft.removed, author=actor.name)


def _difference(shown: Sequence[str], edited: Sequence[str]) -> ExampleEdit:
    return ExampleEdit(added=_without(edited, shown), removed=_without(shown, edited))


def merged_examples(shown: Sequence[str], edited: Sequence[str], current: list[str]) -> list[str]:
    """Return `current` with what one person changed. Their order holds unless the list changed since it was shown."""
    if current == list(shown):
        return list(edited)
    return _difference(shown, edited).applied_to(current)


def _combined(first: ExampleEdit, second: ExampleEdit, before: Collection[str]) -> ExampleEdit:
    """Return one edit that does to `before` what the two do in turn. A change that is taken back is left out."""
    present = set(before)
    restored = [text for text in first.removed if text in present]
    withdrawn = [text for text in first.added if text not in present]
    added = _without(first.added, second.removed) + _without(second.added, restored)
    removed = _without(first.removed, second.added) + _without(second.removed, withdrawn)
    return ExampleEdit(added=list(dict.fromkeys(added)), removed=list(dict.fromkeys(removed)))


def _without(texts: Sequence[str], unwanted: Collection[str]) -> list[str]:
    excluded = set(unwanted)
    return [text for text in texts if text not in excluded]


def _among(texts: Sequence[str], wanted: Collection[str]) -> list[str]:
    included = set(wanted)
    return [text for text in texts if text in included]


def _after(examples: list[str], edits: Iterable[ExampleEdit]) -> list[str]:
    for each in edits:
        examples = each.applied_to(examples)
    return examples


def edits_from(rows: list[labelled.LabelledMessage], author: str = "") -> list[ExampleEdit]:
    """Return the edits that importing `rows` would make, unsaved."""
    known = {name: set(examples) for name, examples in AgentConfig.objects.values_list("name", "examples")}
    added: dict[str, list[str]] = defaultdict(list)
    seen_conversations: set[str] = set()
    unknown_labels: dict[str, int] = {}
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
            unknown_labels.setdefault(agent, row.line)
            continue
        if len(text) > MAX_EXAMPLE_CHARS:
            raise FileError(f"line {row.line}: an example has up to {MAX_EXAMPLE_CHARS:,} characters")
        if text not in known[agent]:
            known[agent].add(text)
            added[agent].append(text)
    if unknown_labels:
        problems = [f"line {line}: {unknown('agent', name, known)}" for name, line in unknown_labels.items()]
        advice = "nothing was imported: add those agents first, or rename or remove those labels (Rasa's intents)"
        raise FileError("\n".join([*problems, advice]))
    return [ExampleEdit(agent=agent, added=texts, removed=[], author=author) for agent, texts in added.items()]


def drafts() -> tuple[list[Label], list[ExampleEdit]]:
    labels = list(Label.objects.filter(lesson=None).exclude(agent=""))
    edits = list(ExampleEdit.objects.filter(lesson=None))
    return labels, edits


def net_changes(labels: Sequence[Label], edits: Sequence[ExampleEdit], *, undo: bool = False) -> list[AgentChange]:
    """Return what applying these would do to each agent, or what undoing them would. What cancels out is left out."""
    newest_labels = {identity(label.text): label for label in labels}.values()
    in_order = edits[::-1] if undo else edits
    changes = []
    for agent, before in AgentConfig.objects.values_list("name", "examples"):
        after = before
        for edit in in_order:
            if edit.agent == agent:
                after = edit.applied_to(after, undo=undo)
        difference = _difference(before, after)
        its_labels = [label for label in newest_labels if label.agent == agent]
        if difference.added or difference.removed or its_labels:
            changes.append(AgentChange(agent, difference.added, difference.removed, its_labels))
    return changes


def surviving(edit: ExampleEdit, changes: Sequence[AgentChange]) -> ExampleEdit:
    """Return, unsaved, the part of a draft that is among the net changes."""
    for change in changes:
        if change.agent == edit.agent:
            return ExampleEdit(added=_among(edit.added, change.added), removed=_among(edit.removed, change.removed))
    return ExampleEdit(added=[], removed=[])


def discard(
    labels: Sequence[Label], edits: Sequence[ExampleEdit], actor: Actor, *, confirmed: bool = False
) -> tuple[list[Label], list[ExampleEdit]]:
    """Anyone may discard their own drafts. Other people's stay, and are returned, until that is `confirmed`."""
    others_labels = [label for label in labels if label.author != actor.name]
    others_edits = [edit for edit in edits if edit.author != actor.name]
    if others_labels or others_edits:
        actor.require(CHANGE_AGENTS)
    chosen_labels = Label.objects.filter(pk__in=[label.pk for label in labels], lesson=None)
    chosen_edits = ExampleEdit.objects.filter(pk__in=[edit.pk for edit in edits], lesson=None)
    if confirmed:
        chosen_labels.delete()
        chosen_edits.delete()
        return [], []
    chosen_labels.filter(author=actor.name).delete()
    chosen_edits.filter(author=actor.name).delete()
    return others_labels, others_edits
