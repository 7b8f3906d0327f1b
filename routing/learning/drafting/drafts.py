"""Chooses the agents to write for, and makes drafts of what the model wrote."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from agents.base import FALLBACK
from agents.config.spec import AgentSpec
from agents.models import AgentConfig, ConfigToken
from agents.support import resources
from agents.support.text import storable, unknown
from routing.access.permissions import CHANGE_AGENTS, Actor
from routing.classify.examples import identity, is_keywords_only
from routing.config.snapshot import Snapshot
from routing.errors import Invalid, UnknownAgent
from routing.learning.drafting import model
from routing.learning.drafting.prompt import Assignment
from routing.learning.drafting.reply import Written
from routing.models import ExampleEdit


@dataclass(frozen=True)
class DraftingPlan:
    assignments: list[Assignment]
    # Which agents are passed over and why, and what else to know before applying.
    notes: list[str]
    # Whether `fallback` only comes along with the agent that was named.
    is_fallback_extra: bool = False


@dataclass(frozen=True)
class Drafted:
    edits: list[ExampleEdit]
    # The earlier model-written drafts whose place these take.
    replaced: list[ExampleEdit]
    # Those that stay beside these, being someone else's work.
    kept: list[ExampleEdit]
    # How many of the model's messages were invalid, repeats, or for an agent that was not being written for.
    left_out: int
    # The cause, by agent.
    failures: Mapping[str, str]

    def summary(self) -> list[str]:
        lines = []
        for edit in self.edits:
            line = f"{edit.agent}: {len(edit.added)} model-written example(s)"
            for relation, drafts in (("in place of", self.replaced), ("beside", self.kept)):
                authors = sorted({earlier.author for earlier in drafts if earlier.agent == edit.agent})
                if authors:
                    line += f", {relation} the earlier model-written draft by {', '.join(authors)}"
            lines.append(f"{line}.")
        if self.left_out:
            lines.append(f"{self.left_out} message(s) were left out: already known, invalid or for another agent.")
        return lines


def plan(name: str | None, languages: Sequence[str]) -> DraftingPlan:
    """For the named agent, or else for all that suit it.

    Out-of-scope messages, for `fallback`, come with either, but not with one agent if such a draft is waiting already.
    """
    agents = Snapshot.load().agents
    routed = {agent.name: agent for agent in agents.values() if agent.routed}
    if name is None:
        chosen, notes = _choose_all(routed.values())
    else:
        chosen, notes = _choose_named(name, agents)
    if not any(agent.description for agent in routed.values() if agent.name != FALLBACK):
        raise Invalid("No routed agent has a description to write examples from. Describe what each one does first.")
    model.require_configured()
    is_fallback_extra = name not in (None, FALLBACK)
    if is_fallback_extra and _has_fallback_draft():
        notes.append(f"{FALLBACK} keeps the model-written draft that is waiting. Name it to have more written.")
    else:
        chosen.append(FALLBACK)
    return DraftingPlan([Assignment(each, routed, languages) for each in chosen], notes, is_fallback_extra)


def write(planned: DraftingPlan, actor: Actor, *, store: bool = True) -> Drafted:
    """The model may take minutes, so this must not be called in a transaction."""
    actor.require(CHANGE_AGENTS)
    answers = resources.run(model.ask_all(planned.assignments))
    if not store or not answers.written:
        return _drafts_of(planned, answers, actor)
    with ConfigToken.change():  # of two runs that end together, the second must see the first one's drafts
        drafted = _drafts_of(planned, answers, actor)
        for earlier in drafted.replaced:
            earlier.delete()
        for edit in drafted.edits:
            edit.save()
    return drafted


def _choose_all(routed: Collection[AgentSpec]) -> tuple[list[str], list[str]]:
    chosen = []
    notes = []
    for agent in routed:
        if agent.name == FALLBACK:
            continue
        if not agent.description:
            notes.append(f"{agent.name} is passed over: it has no description to write examples from.")
        elif is_keywords_only(agent):
            notes.append(f"{agent.name} is passed over: only its keywords reach it. Name it to give it examples too.")
        else:
            chosen.append(agent.name)
    return chosen, notes


def _choose_named(name: str, agents: Mapping[str, AgentSpec]) -> tuple[list[str], list[str]]:
    agent = agents.get(name)
    if not agent:
        raise UnknownAgent(storable(unknown("agent", name, agents)))
    if name == FALLBACK:
        return [], []
    if not agent.routed:
        raise Invalid(f'The router never chooses {name}, so examples would do nothing. Turn on its "routed" first.')
    if not agent.description:
        raise Invalid(f"{name} has no description to write examples from. Describe what it does, and save it, first.")
    if is_keywords_only(agent):
        return [name], [f"Only its keywords reach {name} now. With examples, messages without a keyword will too."]
    return [name], []


def _has_fallback_draft() -> bool:
    return ExampleEdit.objects.filter(agent=FALLBACK, model_written=True, lesson=None).exists()


def _drafts_of(planned: DraftingPlan, answers: model.Answers, actor: Actor) -> Drafted:
    written = dict(answers.written)
    if planned.is_fallback_extra and _has_fallback_draft():  # another run ended while the model was writing
        written.pop(FALLBACK, None)
    waiting = list(ExampleEdit.objects.filter(lesson=None))
    earlier = [edit for edit in waiting if edit.model_written and edit.agent in written]
    replaceable = [edit for edit in earlier if _is_only_theirs(edit, waiting, actor)]
    staying = [edit for edit in waiting if edit not in replaceable]
    added = _new_texts(written, _known_texts(staying))
    edits = [
        ExampleEdit(agent=agent, added=texts, removed=[], author=actor.name, model_written=True)
        for agent, texts in added.items()
        if texts
    ]
    offered = sum(len(each.examples) + each.left_out for each in written.values())
    return Drafted(
        edits=edits,
        replaced=[edit for edit in replaceable if added[edit.agent]],
        kept=[edit for edit in earlier if edit not in replaceable],
        left_out=offered - sum(len(edit.added) for edit in edits),
        failures=answers.failures,
    )


def _is_only_theirs(draft: ExampleEdit, waiting: Sequence[ExampleEdit], actor: Actor) -> bool:
    """Tell whether the actor asked for this draft, and nobody else has edited the agent's examples on top of it."""
    authors = {draft.author}
    for edit in waiting:
        if edit.agent == draft.agent and edit.pk > draft.pk and not edit.model_written:
            authors.add(edit.author)
    return authors == {actor.name}


def _known_texts(edits: Sequence[ExampleEdit]) -> set[str]:
    """A line that a draft removes counts too: the model must not bring back what someone took out."""
    texts = []
    for examples in AgentConfig.objects.values_list("examples", flat=True):
        texts += examples
    for edit in edits:
        texts += edit.added + edit.removed
    return set(map(identity, texts))


def _new_texts(written: Mapping[str, Written], known: set[str]) -> dict[str, list[str]]:
    """Only the agents that were written for get any. A stray near miss must not replace a neighbour's whole draft."""
    added: dict[str, list[str]] = {agent: [] for agent in written}
    seen = set(known)
    for each in written.values():
        for example in each.examples:
            key = identity(example.text)
            if example.agent in added and key not in seen:
                seen.add(key)
                added[example.agent].append(example.text)
    return added
