"""What the stages of routing ask of a model. They know nothing of how it scores, or of its fitted constants."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any, Protocol, TypeVar

from agents.base import FALLBACK
from routing.classify.intent import Intent

# A classifier reads no more of a text than this.
MAX_CHARS = 1000


@dataclass(frozen=True)
class Guess:
    """A classifier may add whatever it needs to explain the guess later."""

    text: str
    top: str
    # The chance that `top` is right.
    confidence: float
    # Whether the top score is too low to act on.
    weak: bool
    # By agent: about 1 for a message that is typical of it, and 0 for one that has nothing to do with it.
    scores: Mapping[str, float]
    # The chance that it is for no agent, or 0 if the classifier cannot tell.
    out_of_scope: float

    @property
    def agent(self) -> str:
        return FALLBACK if self.weak else self.top

    @property
    def score(self) -> float:
        return self.scores[self.top]

    @property
    def lead(self) -> float:
        """The top agent's, over the next."""
        return self.score - max((score for agent, score in self.scores.items() if agent != self.top), default=0)

    @property
    def is_legible(self) -> bool:
        """False if the classifier could not read the text, and went by its spelling alone."""
        return True


@dataclass(frozen=True)
class CutWording:
    """What the words around a cut say of whether it parts two requests."""

    # How many of the two halves read as background, and not as a request.
    statements: int
    # Whether they are joined by a word such as "also".
    adds_another: bool


G = TypeVar("G", bound=Guess)


class Classifier(Protocol[G]):
    @property
    def name(self) -> str:
        """For traces."""

    @property
    def first_stage(self) -> "Classifier[Any] | None":
        """A quicker classifier of the same agents, which decides alone when it is very sure."""

    @property
    def is_wary(self) -> bool:
        """Whether it has been too sure of this hub's traffic. It then decides only what its first stage agrees with."""

    def cost(self, text: str) -> int:
        """Of a guess, in the unit of `Effort`."""

    def guess(self, text: str) -> G: ...

    def refine(self, rough: G) -> G:
        """The same as `guess`, for a text that its first stage has done part of the work on."""

    def intent(self, guess: G, among: Collection[str]) -> Intent:
        """The guess, explained. An agent that is not `among` those allowed is neither chosen nor named."""

    def has_blind_spot(self, guess: G, among: Collection[str]) -> bool:
        """Whether the message may be for an agent that it knows too little of, however confident the guess is."""

    def chance_of_two(self, whole: G, first: G, second: G, wording: CutWording) -> float:
        """That `whole` holds two requests. A first stage gives the chance that the finer model would say so."""
