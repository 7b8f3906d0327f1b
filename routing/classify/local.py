"""The local model scores a text against every agent's examples, in a few milliseconds of one CPU."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

import numpy as np

from agents.base import FALLBACK
from agents.support.text import excerpt
from routing.classify.calibration import calibrate, fit_scope, sigmoid
from routing.classify.classifier import MAX_CHARS, Cut, Guess
from routing.classify.encoder import Array, Encoder, Skimmer
from routing.classify.examples import Example, Source
from routing.classify.intent import Candidate, Intent, Stage
from routing.classify.openings import Openings
from routing.classify.ridge import Ridge
from routing.classify.similarity import Vectors
from routing.classify.training_set import TrainingSet
from routing.classify.words import words

CANDIDATES = 5
EXAMPLE_CHARS = 200
# A text with no words, such as an emoji, is routed only by an example that is all but the same.
SAME = 0.98
# A verdict speaks for a message that is this much nearer to it than to a barely known agent.
VERDICT_LEAD = 0.2
# An outdated example needs a current one that is at least this share as near to the message.
CURRENT_SHARE = 0.75
# The model doubts itself on a message that is this like a barely known agent's description.
RESEMBLES = 0.25

Encode = Callable[[str], Array]


@dataclass(frozen=True)
class Tuning:
    """These are one model's constants, fitted on the validation sets that benchmarks/README.md names."""

    name: str
    # Logistic weights for `Calibration.features`, and for the evidence in `LocalModel.chance_of_two`.
    confidence: tuple[float, ...]
    two_requests: tuple[float, ...]


SENTENCE_VECTORS = Tuning(
    "encoder",
    confidence=(8.24, -4.75, 3.26, -2.39, -0.18, -1.92, -0.99),
    two_requests=(1.76, 7.56, -11.96, -2.68, 7.14, 0, 0, 1.2, -5.0),
)
TOKEN_VECTORS = Tuning(
    "tokens",
    confidence=(5.26, -3.07, 2.93, -2.12, -1.43, -0.61, -0.05),
    two_requests=(0.05, 3.41, -4.48, -1.53, 2.17, -2.18, 2.29, 0, -3.7),
)
N_GRAMS = Tuning(
    "n-grams",
    confidence=(6.59, -0.16, -1.95, -1.52, -2.28, 0.0, 0.38),
    two_requests=(3.92, 1.81, 0.0, -2.08, 6.60, 0, 0, 1, -3.38),
)


@dataclass(frozen=True, kw_only=True)
class LocalGuess(Guess):
    model: "LocalModel"
    vector: Array | None
    # The text's similarity to each landmark, and the same by n-grams alone.
    similarity: Array
    lexical: Array

    @property
    def is_legible(self) -> bool:
        """Return False if the encoder could not read the text, so that the guess went by its spelling alone."""
        return self.vector is None or bool(self.vector.any())

    def intent(self, among: Collection[str]) -> Intent:
        return self.model.explain(self, among)


class LocalModel:
    """This is one fitted model, which `fit` makes. The stages reach it through a `Cascade`."""

    def __init__(
        self,
        training: TrainingSet,
        openings: Openings,
        lexical: Array,
        vectors: Array | None,
        encode: Encode | None,
        tuning: Tuning,
    ) -> None:
        # A quicker model of the same examples, which does not run the encoder.
        self.first_stage: LocalModel | None = None
        self.examples = training.examples
        self.agents = training.agents
        self.openings = openings
        self._training = training
        self._tuning = tuning
        self._encode = encode
        self._ridge = Ridge(training.landmarks, lexical, vectors, training.labels, training.noise)
        self.calibration = calibrate(training, self._ridge.left_out, vectors, tuning.confidence)
        self._scope = fit_scope(training, self._ridge.left_out)
        self.is_overconfident = self.calibration.drift < 0
        rows = training.landmarks.rows
        self._landmarks: list[Example] = [self.examples[row] for row in rows]
        self._quotations = [_quotation(example) for example in self._landmarks]
        self._landmarks_of = dict(zip(self.agents, training.landmarks.of_label, strict=True))
        self._may_have_blind_spots = bool(training.outdated.any() or training.barely_known)
        self._is_reviewed = training.sources[rows] == Source.REVIEW
        self._is_current = ~training.outdated[rows]
        self._is_current_verdict = training.learned[rows] & self._is_current

    def guess(self, text: str, earlier: LocalGuess | None = None) -> LocalGuess:
        """Score the text. The first stage's `earlier` guess at it saves comparing its n-grams again."""
        text = text[:MAX_CHARS]
        lexical = earlier.lexical if earlier else self._training.landmarks.lexicon.similarities(text)
        vector = self._encode(text) if self._encode else None
        scores, nearness, similarity = self._ridge.score(lexical, vector)
        top = scores.index(max(scores))
        calibration = self.calibration
        wordless = nearness[top] < SAME and not words(text)
        floor = calibration.floor * calibration.unit
        scale = calibration.scale
        in_scope = self.agents[top] != FALLBACK
        if calibration.head_start and in_scope:
            floor = max(floor, scores[self.agents.index(FALLBACK)] + calibration.head_start)
        return LocalGuess(
            text=text,
            source=self._tuning.name,
            top=self.agents[top],
            confidence=0.0 if wordless else calibration.confidence(scores, nearness, in_scope=in_scope),
            weak=wordless or scores[top] < floor,
            scores={agent: score / scale for agent, score in zip(self.agents, scores, strict=True)},
            out_of_scope=self._scope.chance_out_of_scope(scores) if self._scope else 0,
            blind_spots=self._blind_spots(top, nearness, similarity),
            model=self,
            similarity=similarity,
            vector=vector,
            lexical=lexical,
        )

    def explain(self, guess: LocalGuess, among: Collection[str]) -> Intent:
        ranked = sorted([agent for agent in self.agents if agent in among], key=guess.scores.__getitem__, reverse=True)
        nearest = {agent: self._nearest(guess, agent) for agent in ranked[:CANDIDATES]}
        scale = self.calibration.scale
        candidates = tuple(
            Candidate(agent, guess.scores[agent] * scale, self._quotations[at]) for agent, at in nearest.items()
        )
        if guess.top not in among:
            return Intent(FALLBACK, 0.0, Stage.LOCAL, "No agent that may take this message fits it.", candidates)
        if guess.weak:
            reason = "No agent's examples are close enough."
            return Intent(FALLBACK, guess.confidence, Stage.LOCAL, reason, candidates, passed_over=guess.top)
        reason = _reason(self._landmarks[nearest[guess.top]])
        return Intent(guess.top, guess.confidence, Stage.LOCAL, reason, candidates)

    def chance_of_two(self, whole: LocalGuess, first: LocalGuess, second: LocalGuess, cut: Cut) -> float:
        cosine = 0.0
        if first.vector is not None and second.vector is not None:
            cosine = float(first.vector @ second.vector)
        weaker = min(first.confidence, second.confidence)
        gain = first.score + second.score - whole.score
        agree = first.top == second.top
        lower = min(first.score, second.score)
        # A likely opening adds nothing, since one request may have several sentences.
        unlikely = min(cut.opening + 1, 0)
        evidence = (weaker, gain, cosine, cut.statements, cut.adds_another, agree, lower, unlikely, 1)
        return float(sigmoid(np.dot(self._tuning.two_requests, evidence)))

    def left_out_guesses(self) -> dict[Example, tuple[str, bool]]:
        """Return, for each example, the agent that the others would send it to and whether they are sure enough."""
        scores = self._ridge.left_out.scores
        tops = [self.agents[label] for label in scores.argmax(axis=1)]
        sure = scores.max(axis=1) >= self.calibration.floor * self.calibration.unit
        return dict(zip(self.examples, zip(tops, sure.tolist(), strict=True), strict=True))

    def misfits(self) -> list[tuple[Example, str]]:
        """Return each example that the others would clearly send elsewhere, and where to. The clearest come first."""
        scores = self._ridge.left_out.scores / self.calibration.scale
        leads = []
        for row, example in enumerate(self.examples):
            if example.source < Source.EXAMPLE or example.agent in self._training.barely_known:
                continue
            own_score = scores[row, self.agents.index(example.agent)]
            lead = scores[row].max() - own_score
            if lead > 0.8:
                leads.append((lead, row))
        leads.sort(reverse=True)
        return [(self.examples[row], self.agents[scores[row].argmax()]) for _, row in leads]

    def _blind_spots(self, top: int, nearness: list[float], similarity: Array) -> frozenset[str]:
        """Return the agents that a text may be for, although the one at `top` has the best score."""
        if not self._may_have_blind_spots:
            return frozenset()
        own = self._training.landmarks.of_label[top]

        def nearest_of(chosen: np.ndarray) -> float:
            return float(similarity[own].max(where=chosen[own], initial=0))

        if nearest_of(self._is_reviewed) >= SAME:
            return frozenset()
        # What was learned before the agents changed cannot speak for a new agent.
        if nearest_of(self._is_current) < CURRENT_SHARE * nearness[top]:
            return frozenset([*self.agents, FALLBACK])
        # An agent with little more than a description could never outscore those with examples,
        # unless the router model, which knew of that agent, has judged a message like this one.
        nearest_verdict = nearest_of(self._is_current_verdict)
        found = set()
        for agent, resemblance in zip(self.agents, nearness, strict=True):
            resembles = agent in self._training.barely_known and resemblance >= min(RESEMBLES, nearness[top])
            if resembles and nearest_verdict < min(resemblance + VERDICT_LEAD, SAME):
                found.add(agent)
        return frozenset(found)

    def _nearest(self, guess: LocalGuess, agent: str) -> int:
        """Return the place of the agent's landmark that is most like the text."""
        own = self._landmarks_of[agent]
        return int(own.start + guess.similarity[own].argmax())


def fit(
    examples: Sequence[Example], encoder: Encoder | None, vectors: Vectors = None, *, with_first_stage: bool = True
) -> LocalModel:
    """Fit a model to the examples. `vectors` are theirs, if they are known already."""
    if encoder and vectors is None:
        vectors = {example.text: encoder.encode(example.text) for example in examples}
    training = TrainingSet(examples, vectors)
    lexical = training.landmarks.lexical_similarities(training.texts)
    openings = Openings(training.examples, encoder)
    if not encoder:
        return LocalModel(training, openings, lexical, None, None, N_GRAMS)
    model = LocalModel(training, openings, lexical, training.vectors, encoder.encode, SENTENCE_VECTORS)
    if with_first_stage and encoder.token_table is not None:
        assert training.vectors is not None
        skimmer = Skimmer(encoder, training.texts, training.vectors)
        model.first_stage = LocalModel(training, openings, lexical, skimmer.vectors, skimmer.skim, TOKEN_VECTORS)
    return model


def _quotation(example: Example) -> str:
    """Quote the example, unless it was learned: that stays in its own row, where erasure and retention reach it."""
    if example.source is Source.LEARNED:
        return ""
    return excerpt(example.text, EXAMPLE_CHARS)


def _reason(example: Example) -> str:
    """Say why the agent was chosen. A reviewed or learned message is somebody else's, so it is not quoted."""
    match example.source:
        case Source.LEARNED:
            return "Closest to a message that the router model sent to this agent."
        case Source.NAME:
            return "Closest to the agent's name."
        case Source.DESCRIPTION:
            return f'Closest to "{excerpt(example.text)}" in the agent\'s description.'
        case Source.EXAMPLE:
            return f'Closest to the example "{excerpt(example.text)}".'
        case Source.REVIEW:
            return "Closest to a message that staff have reviewed."
