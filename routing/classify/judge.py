"""Asks a classifier about the stretches of one message, and about each only once."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from agents.base import FALLBACK
from agents.config.spec import AgentSpec
from routing.classify import keywords
from routing.classify.classifier import MAX_CHARS, Classifier, CutWording, Guess
from routing.classify.effort import Effort
from routing.classify.intent import Intent, Stage


@dataclass(frozen=True)
class Guesses:
    model: Classifier[Any]
    effort: Effort

    def cost(self, *texts: str) -> int:
        """Of a fine guess at each. One that is known already is free."""
        return sum(self.model.cost(text) for text in texts if (self.model, text[:MAX_CHARS]) not in self.effort.guesses)

    def can_afford(self, *texts: str) -> bool:
        return self.cost(*texts) <= max(self.effort.left, 0)

    def rough(self, words: str) -> Guess:
        """The first stage's."""
        assert self.model.first_stage
        return self._guess(self.model.first_stage, words[:MAX_CHARS])

    def fine(self, words: str) -> Guess:
        return self._guess(self.model, words[:MAX_CHARS])

    def _guess(self, model: Classifier[Any], words: str) -> Guess:
        known = self.effort.guesses
        if (model, words) not in known:
            self.effort.left -= model.cost(words)
            rough = known.get((model.first_stage, words)) if model.first_stage else None
            known[model, words] = model.refine(rough) if rough else model.guess(words)
        return known[model, words]


@dataclass(frozen=True)
class ClauseJudge:
    """A `split.Judge`."""

    # None when no agent has examples.
    guesses: Guesses | None
    among: Mapping[str, AgentSpec]

    def is_exhausted(self) -> bool:
        return bool(self.guesses and self.guesses.effort.is_exhausted)

    def within_effort(self, *texts: str) -> "ClauseJudge":
        guesses = self.guesses
        if not (guesses and guesses.model.first_stage) or guesses.can_afford(*texts):
            return self
        guesses.effort.is_hurried = True
        return replace(self, guesses=replace(guesses, model=guesses.model.first_stage))

    def route(self, words: str) -> tuple[Intent, Guess | None]:
        if intent := keywords.match(words, self.among.values()):
            return intent, None
        if not self.guesses:
            return Intent(FALLBACK, 0.0, Stage.KEYWORD, "No keyword matched."), None
        guess = self.guesses.fine(words)
        return self.guesses.model.intent(guess, self.among), guess

    def chance_of_two(self, whole: str, first: str, second: str, wording: CutWording) -> float:
        assert self.guesses
        fine = self.guesses.fine
        return self.guesses.model.chance_of_two(fine(whole), fine(first), fine(second), wording)

    def glance(self, whole: str, first: str, second: str, wording: CutWording) -> float | None:
        if not (self.guesses and self.guesses.model.first_stage):
            return None
        rough = self.guesses.rough
        if not rough(whole).is_legible:
            return None
        return self.guesses.model.first_stage.chance_of_two(rough(whole), rough(first), rough(second), wording)
