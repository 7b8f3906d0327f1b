"""The local model: scores a text against every agent's examples, in a few milliseconds of one CPU."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from agents.base import FALLBACK
from agents.support.text import excerpt
from routing.classify import tuning
from routing.classify.calibration import calibrate, sigmoid
from routing.classify.classifier import MAX_CHARS, CutWording, Guess
from routing.classify.encoder import Array, Encoder
from routing.classify.examples import Example, Source
from routing.classify.intent import Candidate, Intent, Stage
from routing.classify.ridge import Ridge
from routing.classify.scope import fit_scope
from routing.classify.similarity import Vectors
from routing.classify.skimmer import Skimmer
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
# What a guess costs beside the encoder's tokens, in the time that the encoder takes over one.
GUESS_COST = 2
CHARS_PER_COST = 80
ENCODER_CALL_COST = 8

Encode = Callable[[str], Array]


@dataclass(frozen=True)
class LocalGuess(Guess):
    # By agent, and to each landmark.
    nearness: Mapping[str, float]
    similarity: Array
    vector: Array | None
    # To each landmark, by n-grams alone.
    lexical: Array

    @property
    def is_legible(self) -> bool:
        return self.vector is None or bool(self.vector.any())


class LocalModel:
    """A `Classifier`. `fit` makes one."""

    def __init__(
        self, training: TrainingSet, lexical: Array, vectors: Array | None, encode: Encode | None, fitted: tuning.Tuning
    ) -> None:
        self.name = fitted.name
        self.first_stage: LocalModel | None = None
        # Set if it runs the encoder.
        self.count_tokens: Callable[[str], int] | None = None
        self.examples = training.examples
        self.agents = training.agents
        self._training = training
        self._tuning = fitted
        self._encode = encode
        self._ridge = Ridge(training.landmarks, lexical, vectors, training.labels, training.noise)
        self.calibration = calibrate(training, self._ridge.left_out, vectors, fitted.confidence)
        self._scope = fit_scope(training, self._ridge.left_out)
        self.is_wary = training.drift < 0
        rows = training.landmarks.rows
        self._landmarks: list[Example] = [self.examples[row] for row in rows]
        self._quotations = [_quotation(example) for example in self._landmarks]
        self._landmarks_of = dict(zip(self.agents, training.landmarks.of_label, strict=True))
        self._may_have_blind_spots = bool(training.outdated.any() or training.barely_known)
        self._is_reviewed = training.sources[rows] == Source.REVIEW
        self._is_current = ~training.outdated[rows]
        self._is_current_verdict = training.learned[rows] & self._is_current

    def cost(self, text: str) -> int:
        text = text[:MAX_CHARS]
        encoding = ENCODER_CALL_COST + self.count_tokens(text) if self.count_tokens else 0
        return GUESS_COST + len(text) // CHARS_PER_COST + encoding

    def guess(self, text: str) -> LocalGuess:
        text = text[:MAX_CHARS]
        return self._guess(text, self._training.landmarks.lexicon.similarities(text))

    def refine(self, rough: LocalGuess) -> LocalGuess:
        return self._guess(rough.text, rough.lexical)

    def intent(self, guess: LocalGuess, among: Collection[str]) -> Intent:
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

    def has_blind_spot(self, guess: LocalGuess, among: Collection[str]) -> bool:
        if not self._may_have_blind_spots or self._nearness_among(guess, self._is_reviewed) >= SAME:
            return False
        # What was learned before the agents changed cannot speak for a new agent.
        if self._nearness_among(guess, self._is_current) < CURRENT_SHARE * guess.nearness[guess.top]:
            return True
        # An agent with little more than a description could never outscore those with examples.
        resemblances = [guess.nearness[agent] for agent in self._training.barely_known if agent in among]
        if not resemblances or max(resemblances) < min(self._tuning.resembles, guess.nearness[guess.top]):
            return False
        # Unless the router model, which knew of that agent, has judged a message like this one.
        return self._nearness_among(guess, self._is_current_verdict) < min(max(resemblances) + VERDICT_LEAD, SAME)

    def chance_of_two(self, whole: LocalGuess, first: LocalGuess, second: LocalGuess, wording: CutWording) -> float:
        cosine = 0.0
        if first.vector is not None and second.vector is not None:
            cosine = float(first.vector @ second.vector)
        weaker = min(first.confidence, second.confidence)
        gain = first.score + second.score - whole.score
        agree = first.top == second.top
        lower = min(first.score, second.score)
        evidence = (weaker, gain, cosine, wording.statements, wording.adds_another, agree, lower, 1)
        return float(sigmoid(np.dot(self._tuning.two_requests, evidence)))

    def left_out_guesses(self) -> dict[Example, tuple[str, bool]]:
        """For each example: the agent that the others would send it to, and whether they would be sure enough to."""
        scores = self._ridge.left_out.scores
        tops = [self.agents[label] for label in scores.argmax(axis=1)]
        sure = scores.max(axis=1) >= self.calibration.floor * self.calibration.unit
        return dict(zip(self.examples, zip(tops, sure.tolist(), strict=True), strict=True))

    def misfits(self) -> list[tuple[Example, str]]:
        """Each example that the others would clearly send elsewhere, and where to. The clearest come first."""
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

    def _guess(self, text: str, lexical: Array) -> LocalGuess:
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
            top=self.agents[top],
            confidence=0.0 if wordless else calibration.confidence(scores, nearness, in_scope=in_scope),
            weak=wordless or scores[top] < floor,
            scores={agent: score / scale for agent, score in zip(self.agents, scores, strict=True)},
            out_of_scope=self._scope.chance_out_of_scope(scores) if self._scope else 0,
            nearness=dict(zip(self.agents, nearness, strict=True)),
            similarity=similarity,
            vector=vector,
            lexical=lexical,
        )

    def _nearest(self, guess: LocalGuess, agent: str) -> int:
        """The place of the agent's landmark that is most like the text."""
        own = self._landmarks_of[agent]
        return int(own.start + guess.similarity[own].argmax())

    def _nearness_among(self, guess: LocalGuess, chosen: np.ndarray) -> float:
        """To the nearest of the top agent's landmarks that are `chosen`."""
        own = self._landmarks_of[guess.top]
        return float(guess.similarity[own].max(where=chosen[own], initial=0))


def fit(
    examples: Sequence[Example], encoder: Encoder | None, vectors: Vectors = None, *, with_first_stage: bool = True
) -> LocalModel:
    """`vectors` are the examples', if they are known already."""
    if encoder and vectors is None:
        vectors = {example.text: encoder.encode(example.text) for example in examples}
    training = TrainingSet(examples, vectors)
    lexical = training.landmarks.lexical_similarities(training.texts)
    if not encoder:
        return LocalModel(training, lexical, None, None, tuning.N_GRAMS)
    model = LocalModel(training, lexical, training.vectors, encoder.encode, tuning.SENTENCE_VECTORS)
    model.count_tokens = lambda text: len(encoder.legible_ids(text))
    if with_first_stage and encoder.token_table is not None:
        assert training.vectors is not None
        skimmer = Skimmer(encoder, training.texts, training.vectors)
        model.first_stage = LocalModel(training, lexical, skimmer.vectors, skimmer.skim, tuning.TOKEN_VECTORS)
    return model


def _quotation(example: Example) -> str:
    """A learned message stays in its own row alone, where erasure and retention reach it."""
    if example.source is Source.LEARNED:
        return ""
    return excerpt(example.text, EXAMPLE_CHARS)


def _reason(example: Example) -> str:
    """A reviewed or learned message is somebody else's, so it is not quoted."""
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
