"""How well the router does on this hub's own traffic, and what is wrong with its examples."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from agents.base import FALLBACK
from agents.support.text import excerpt
from routing.classify.examples import Source, identity
from routing.classify.intent import Stage
from routing.classify.local import LocalModel
from routing.config.snapshot import Snapshot
from routing.models import Label

ENOUGH_EXAMPLES = 10
SHOWN = 10


@dataclass(frozen=True)
class Band:
    name: str
    reviewed: int
    right: int


def precision() -> list[Band]:
    """How often the router had been right, on what staff went on to label."""
    newest = {(label.decision, label.part): label for label in Label.objects.exclude(agent="").defer("text")}
    bands: dict[str, list[bool]] = defaultdict(list)
    for label in sorted(newest.values(), key=lambda label: (label.stage != Stage.LOCAL, -label.confidence)):
        bands[_band(label)].append(label.intent == label.agent)
    return [Band(name, len(results), sum(results)) for name, results in bands.items()]


def _band(label: Label) -> str:
    if label.intent == FALLBACK:
        return "Unmatched"
    if label.stage != Stage.LOCAL:
        return {"follow_up": "Follow-up", "llm": "LLM router"}.get(label.stage, label.stage.capitalize() or "Named")
    if label.confidence >= 0.9:
        return "Local, 90% or more"
    if label.confidence >= 0.5:
        return "Local, 50 to 90%"
    return "Local, under 50%"


def warnings(snapshot: Snapshot, model: LocalModel | None) -> Iterator[tuple[str, str]]:
    """An agent, and what to mend in it."""
    examples = [example for example in snapshot.examples if example.source >= Source.EXAMPLE]
    distinct_examples = {(example.agent, identity(example.text)) for example in examples}
    counts = Counter(agent for agent, _ in distinct_examples)
    counts.update(example.agent for example in snapshot.learned)
    for name, agent in snapshot.routable.items():
        keywords_only = agent.keywords and not counts[name]
        if name != FALLBACK and not keywords_only and counts[name] < ENOUGH_EXAMPLES:
            yield name, f"has {counts[name]} example(s), so the local model will miss many of its messages. Aim for 30."

    owners: dict[str, dict[str, str]] = defaultdict(dict)
    for example in examples:
        owners[identity(example.text)].setdefault(example.agent, example.text)
    contested = [claims for claims in owners.values() if len(claims) > 1]
    for claims in contested[:SHOWN]:
        first, *others = claims
        yield first, f'has the example "{excerpt(claims[first])}", which is also given to {", ".join(others)}.'

    if model is None:
        return
    for example, rival in model.misfits()[:SHOWN]:
        if example.source is Source.EXAMPLE and len(owners[identity(example.text)]) == 1:
            yield example.agent, f'has the example "{excerpt(example.text)}", which is far more like those of {rival}.'
