"""The local model: scores a text against every agent's examples, in a few milliseconds of one CPU."""

from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from agents.base import FALLBACK
from agents.support.text import excerpt
from routing.classify.calibration import Calibration
from routing.classify.encoder import Array
from routing.classify.examples import FEW_EXAMPLES, Example, Source, distinct
from routing.classify.intent import Candidate, Intent, Stage
from routing.classify.ridge import Indices, Ridge, Scores
from routing.classify.words import words

MAX_CHARS = 1000
CANDIDATES = 5
EXAMPLE_CHARS = 200
# A text with no words, such as an emoji, is routed only by an example that is all but the same.
SAME = 0.98

Encode = Callable[[str], Array]


@dataclass(frozen=True)
class Guess:
    text: str
    top: str
    confidence: float
    # Whether the top score is too low to act on.
    weak: bool
    # By agent, in units of what an example typically scores.
    scores: Mapping[str, float]
    nearness: Mapping[str, float]
    vector: Array | None
    similarity: Array

    @property
    def agent(self) -> str:
        return FALLBACK if self.weak else self.top

    @property
    def score(self) -> float:
        return self.scores[self.top]


class LocalModel:
    def __init__(self, examples: Sequence[Example], encode: Encode | None, known: Encode | None = None) -> None:
        """`known` gives the examples' vectors, if there is a quicker way to them than `encode`."""
        self.examples = sorted(distinct(examples), key=lambda example: example.agent)
        self.agents = sorted({example.agent for example in self.examples})
        counts = Counter(example.agent for example in self.examples if example.source >= Source.EXAMPLE)
        self.barely_known = {agent for agent in self.agents if counts[agent] < FEW_EXAMPLES} - {FALLBACK}
        self._encode = encode

        texts = [example.text for example in self.examples]
        vectors = None
        if encode:
            encode_example = known or encode
            vectors = np.stack([encode_example(text) for text in texts])
        labels = np.searchsorted(self.agents, [example.agent for example in self.examples])
        self._ridge = Ridge(texts, vectors, labels)
        self.calibration = self._calibrate(labels, vectors)

    def guess(self, text: str) -> Guess:
        text = text[:MAX_CHARS]
        vector = self._encode(text) if self._encode else None
        scores, nearness, similarity = self._ridge.score(text, vector)
        top = scores.index(max(scores))
        calibration = self.calibration
        wordless = nearness[top] < SAME and not words(text)
        floor = calibration.floor * calibration.unit
        scale = calibration.scale
        if calibration.head_start and self.agents[top] != FALLBACK:
            floor = max(floor, scores[self.agents.index(FALLBACK)] + calibration.head_start)
        return Guess(
            text=text,
            top=self.agents[top],
            confidence=0.0 if wordless else calibration.confidence(scores, nearness),
            weak=wordless or scores[top] < floor,
            scores={agent: score / scale for agent, score in zip(self.agents, scores, strict=True)},
            nearness=dict(zip(self.agents, nearness, strict=True)),
            vector=vector,
            similarity=similarity,
        )

    def intent(self, guess: Guess, among: Collection[str]) -> Intent:
        """The guess, explained. An agent that is not `among` those allowed is neither chosen nor named."""
        ranked = sorted((agent for agent in self.agents if agent in among), key=lambda agent: -guess.scores[agent])
        nearest = {agent: self._nearest(guess, agent) for agent in ranked[:CANDIDATES]}
        candidates = tuple(
            Candidate(agent, guess.scores[agent] * self.calibration.scale, excerpt(example.text, EXAMPLE_CHARS))
            for agent, example in nearest.items()
        )
        if guess.top not in among:
            return Intent(FALLBACK, 0.0, Stage.LOCAL, "No agent that may take this message fits it.", candidates)
        if guess.weak:
            reason = "No agent's examples are close enough."
            return Intent(FALLBACK, guess.confidence, Stage.LOCAL, reason, candidates, passed_over=guess.top)
        return Intent(guess.top, guess.confidence, Stage.LOCAL, _reason(nearest[guess.top]), candidates)

    def misfits(self) -> list[tuple[Example, str]]:
        """Each example that the others would clearly send elsewhere, and where to. The clearest come first."""
        scores = self._ridge.left_out.scores / self.calibration.scale
        leads = []
        for row, example in enumerate(self.examples):
            if example.source < Source.EXAMPLE or example.agent in self.barely_known:
                continue
            own_score = scores[row, self.agents.index(example.agent)]
            lead = scores[row].max() - own_score
            if lead > 0.8:
                leads.append((lead, row))
        leads.sort(reverse=True)
        return [(self.examples[row], self.agents[scores[row].argmax()]) for _, row in leads]

    def _nearest(self, guess: Guess, agent: str) -> Example:
        return self.examples[self._ridge.nearest(guess.similarity, self.agents.index(agent))]

    def _calibrate(self, labels: Indices, vectors: Array | None) -> Calibration:
        left_out = self._ridge.left_out
        sources = np.array([example.source for example in self.examples])
        out_of_scope = np.array([example.agent == FALLBACK for example in self.examples])
        typical = ~out_of_scope & (sources != Source.NAME)
        # An example that the encoder cannot read scores on n-grams alone, and so lower than the others.
        if vectors is not None:
            readable = typical & vectors.any(axis=1)
            if readable.any():
                typical = readable
        tops = left_out.scores.max(axis=1)[typical]
        calibration = Calibration.default(tops, has_encoder=bool(self._encode))
        reviewed = sources == Source.REVIEW
        if not reviewed.any():
            return calibration
        scored = Scores(left_out.scores[reviewed], left_out.nearness[reviewed])
        return calibration.refit(scored, labels[reviewed], out_of_scope[reviewed])


def _reason(example: Example) -> str:
    return {
        Source.NAME: "Closest to the agent's name.",
        Source.DESCRIPTION: f'Closest to "{excerpt(example.text)}" in the agent\'s description.',
        Source.EXAMPLE: f'Closest to the example "{excerpt(example.text)}".',
        Source.REVIEW: "Closest to a message that staff have reviewed.",  # somebody else's, so not quoted
    }[example.source]
