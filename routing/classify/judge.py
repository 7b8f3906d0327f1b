"""Asks a classifier about the stretches of one message, and about each only once."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from agents.base import FALLBACK
from agents.config.spec import AgentSpec
from routing.classify import first_stage, keywords
from routing.classify.classifier import MAX_CHARS, Classifier, CutWording, Guess
from routing.classify.intent import Intent, Stage


class Guesses:
    def __init__(self, model: Classifier[Any]) -> None:
        self.model = model
        self._rough: dict[str, Guess] = {}
        self._fine: dict[str, Guess] = {}

    @property
    def chars_read(self) -> int:
        """By the finer model, whose time follows them."""
        return sum(min(len(words), MAX_CHARS) for words in self._fine)

    def rough(self, words: str) -> Guess:
        """The first stage's."""
        assert self.model.first_stage
        if words not in self._rough:
            self._rough[words] = self.model.first_stage.guess(words)
        return self._rough[words]

    def fine(self, words: str) -> Guess:
        if words in self._fine:
            return self._fine[words]
        if words in self._rough:
            self._fine[words] = self.model.refine(self._rough[words])
        else:
            self._fine[words] = self.model.guess(words)
        return self._fine[words]


@dataclass(frozen=True)
class ClauseJudge:
    """A `split.Judge`."""

    # None when no agent has examples.
    guesses: Guesses | None
    among: Mapping[str, AgentSpec]
    max_chars: int

    def is_spent(self) -> bool:
        return bool(self.guesses and self.guesses.chars_read > self.max_chars)

    def route(self, words: str) -> tuple[Intent, Guess | None]:
        if intent := keywords.match(words, self.among.values()):
            return intent, None
        if not self.guesses:
            return Intent(FALLBACK, 0.0, Stage.KEYWORD, "No keyword matched."), None
        guess = self.guesses.fine(words)
        return self.guesses.model.intent(guess, self.among), guess

    def rules_out(self, whole: str, first: str, second: str, wording: CutWording) -> bool:
        if not (self.guesses and self.guesses.model.first_stage):
            return False
        rough = self.guesses.rough
        if not rough(whole).is_legible:
            return False
        chance = self.guesses.model.first_stage.chance_of_two(rough(whole), rough(first), rough(second), wording)
        return chance < first_stage.RULES_OUT_SPLIT
