"""The stages of routing ask a `Classifier` four questions. They know nothing of its models or their constants."""

import math
import re
from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

from agents.base import FALLBACK
from routing.classify.intent import Intent

# A classifier reads no more of a text than this.
MAX_CHARS = 1000
# This is the weight of the classifier's confidence in a cut's merit.
SIDES = 4


@dataclass(frozen=True, kw_only=True)
class Guess(ABC):
    """This is what a classifier makes of one text. A subclass holds whatever it needs to explain that."""

    text: str
    # The name of the model that made it, for traces.
    source: str
    top: str
    # The chance that `top` is right.
    confidence: float
    # By agent: about 1 for a message that is typical of it, and 0 for one that has nothing to do with it.
    scores: Mapping[str, float]
    # Whether the top score is too low to act on.
    weak: bool = False
    # The chance that it is for no agent, or 0 if the classifier cannot tell.
    out_of_scope: float = 0
    # The agents that it may be for whatever the scores say, because the classifier knows too little of them.
    blind_spots: frozenset[str] = frozenset()
    # Whether the classifier has a reason to distrust its own confidence.
    is_contested: bool = False

    @property
    def agent(self) -> str:
        return FALLBACK if self.weak else self.top

    @property
    def score(self) -> float:
        return self.scores[self.top]

    def has_blind_spot(self, among: Collection[str]) -> bool:
        return any(agent in among for agent in self.blind_spots)

    @abstractmethod
    def intent(self, among: Collection[str]) -> Intent:
        """Explain the guess. An agent that is not `among` those allowed is neither chosen nor named."""


@dataclass(frozen=True)
class Cut:
    """This is a place where a text may part into two requests."""

    # What stands between its two sides.
    joint: re.Match[str]
    first: str
    second: str
    # How many of the two sides read as background, and not as a request.
    statements: int
    # Whether they are joined by a word such as "also".
    adds_another: bool
    # The log-odds that a request opens after the joint, going by the words around it.
    opening: float

    def merit(self, first: float, second: float, chance_of_two: float) -> float:
        """Rate it against the text's other cuts, given the confidence in each side's agent and in their being two."""
        return self.opening + SIDES * math.log(max(first * second * chance_of_two, 1e-6))


class Classifier(Protocol):
    def guess(self, text: str, expected: Collection[str] = ()) -> Guess:
        """Guess whom the text is for. It may settle for one of the `expected` agents after only a quick look."""

    def opening(self, before: Sequence[str], after: Sequence[str]) -> float:
        """Return the evidence, in log-odds, that the words `after` a joint open a request."""

    def likely_cuts(self, whole: str, cuts: Sequence[Cut]) -> Sequence[Cut]:
        """Return the cuts whose sides are worth routing."""

    def chance_of_two(self, whole: str, cut: Cut) -> float:
        """Return the chance that the cut parts two requests."""
