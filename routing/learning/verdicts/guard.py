"""Whether a model with more learned examples is worse on the written examples and staff's labels."""

from collections.abc import Mapping, Sequence

from routing.classify.examples import Example, Source
from routing.classify.local import LocalModel
from routing.classify.similarity import Vectors, similarities
from routing.models import LearnedExample


def broken_by(candidate: LocalModel, live: LocalModel) -> dict[Example, str]:
    """Each with the agent that would now get it, if it were left out. Nothing if as many are mended as broken."""
    before, after = live.left_out_guesses(), candidate.left_out_guesses()
    broken = {}
    mended = 0
    for example, (top, was_sure) in before.items():
        if example.source < Source.EXAMPLE:
            continue
        new_top, _ = after[example]
        if top == example.agent and was_sure and new_top != example.agent:
            broken[example] = new_top
        elif top != example.agent and new_top == example.agent:
            mended += 1
    return broken if len(broken) > mended else {}


def to_blame(
    broken: Mapping[Example, str], new: Sequence[LearnedExample], count: int, vectors: Vectors
) -> list[LearnedExample]:
    """For each broken example, the nearest verdicts for the agent that took it, or else for any other agent."""
    alike = similarities([each.text for each in broken], [row.text for row in new], vectors)
    blamed: list[LearnedExample] = []
    for (example, taker), row in zip(broken.items(), alike, strict=True):
        rivals = [new[at] for at in (-row).argsort() if new[at].agent != example.agent]
        takers = [rival for rival in rivals if rival.agent == taker]
        blamed += (takers or rivals)[:count]
    return blamed
