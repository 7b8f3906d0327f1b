"""Whether a model with more learned examples is worse on the written examples and staff's labels."""

from collections.abc import Sequence

from routing.classify.examples import Example, Source
from routing.classify.local import LocalModel
from routing.classify.similarity import Vectors, similarities
from routing.models import LearnedExample

# For each example that broke, this many of the verdicts nearest to it are blamed.
BLAMED = 2


def broken_by(candidate: LocalModel, live: LocalModel) -> list[Example]:
    """Nothing if it mends as many as it breaks. Each example is routed as if it were left out."""
    before, after = live.left_out_guesses(), candidate.left_out_guesses()
    broken = []
    mended = 0
    for example, (top, was_sure) in before.items():
        if example.source < Source.EXAMPLE:
            continue
        was_right = top == example.agent
        is_right = after[example][0] == example.agent
        if was_right and was_sure and not is_right:
            broken.append(example)
        elif is_right and not was_right:
            mended += 1
    return broken if len(broken) > mended else []


def to_blame(broken: Sequence[Example], new: Sequence[LearnedExample], vectors: Vectors) -> list[LearnedExample]:
    alike = similarities([each.text for each in broken], [row.text for row in new], vectors)
    blamed: list[LearnedExample] = []
    for example, row in zip(broken, alike, strict=True):
        rivals = [new[at] for at in (-row).argsort() if new[at].agent != example.agent]
        blamed += rivals[:BLAMED]
    return blamed
