"""The cascade is the hub's `Classifier`. It asks the quick first stage, and runs the encoder only where it must."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from django.conf import settings

from agents.base import FALLBACK
from routing.classify import router_model
from routing.classify.classifier import MAX_CHARS, Classifier, Cut, Guess
from routing.classify.local import LocalGuess, LocalModel

# Deciding here keeps a message from the router model, so the first stage must be as precise as the full model.
DECIDES = 0.97
# With no router model, it need only be as often right as the full model would be on the same messages.
DECIDES_UNAIDED = 0.76
# The full model is the better at telling close agents apart, however sure the first stage is.
LEAST_LEAD = 0.35
# Where the full model is overconfident, the first stage must back its guess with this confidence.
AGREES = 0.8
# A cut is not routed if the first stage gives it less than this chance of parting two requests.
RULED_OUT = 0.04
# Nor is one whose merit is more than this behind the best.
IN_THE_RUNNING = 3.0


def classifier_for(model: LocalModel | None) -> Classifier | None:
    """Make a classifier for one request. It remembers the texts that it has read, so it must not outlive that."""
    if model is None:
        return None
    return Cascade(model)


class Cascade:
    def __init__(self, model: LocalModel) -> None:
        self._model = model
        self._first_stage = model.first_stage
        self._full_guesses: dict[str, LocalGuess] = {}
        self._quick_guesses: dict[str, LocalGuess] = {}

    def guess(self, text: str, expected: Collection[str] = ()) -> Guess:
        if not self._first_stage:
            return self._full(text)
        if self._model.is_overconfident:
            return self._with_second_opinion(self._full(text))
        if expected:
            quick = self._quick(text)
            if _can_stand(quick, expected):
                return quick
        return self._full(text)

    def opening(self, before: Sequence[str], after: Sequence[str]) -> float:
        return self._model.openings.log_odds(before, after)

    def likely_cuts(self, whole: str, cuts: Sequence[Cut]) -> Sequence[Cut]:
        """Return the cuts that the first stage likes best, if it likes any. Where it cannot tell, return them all."""
        if not (cuts and self._first_stage and self._quick(whole).is_legible):
            return cuts
        merits = {}
        for cut in cuts:
            first, second = self._quick(cut.first), self._quick(cut.second)
            chance = self._first_stage.chance_of_two(self._quick(whole), first, second, cut)
            if chance >= RULED_OUT:
                merits[cut] = cut.merit(first.confidence, second.confidence, chance)
        return [cut for cut, merit in merits.items() if merit >= max(merits.values()) - IN_THE_RUNNING]

    def chance_of_two(self, whole: str, cut: Cut) -> float:
        return self._model.chance_of_two(self._full(whole), self._full(cut.first), self._full(cut.second), cut)

    def _with_second_opinion(self, guess: LocalGuess) -> LocalGuess:
        if guess.agent == FALLBACK:
            return guess
        second = self._quick(guess.text)
        return replace(guess, is_contested=second.agent != guess.agent or second.confidence < AGREES)

    def _quick(self, text: str) -> LocalGuess:
        assert self._first_stage
        text = text[:MAX_CHARS]
        if text not in self._quick_guesses:
            self._quick_guesses[text] = self._first_stage.guess(text)
        return self._quick_guesses[text]

    def _full(self, text: str) -> LocalGuess:
        text = text[:MAX_CHARS]
        if text not in self._full_guesses:
            self._full_guesses[text] = self._model.guess(text, self._quick_guesses.get(text))
        return self._full_guesses[text]


def _can_stand(quick: Guess, expected: Collection[str]) -> bool:
    """Return whether the first stage's guess is clear enough to do without the encoder."""
    if quick.agent == FALLBACK or quick.agent not in expected or quick.blind_spots:
        return False
    runner_up = max((score for agent, score in quick.scores.items() if agent != quick.top), default=0)
    return quick.confidence >= _least_confidence() and quick.score - runner_up >= LEAST_LEAD


def _least_confidence() -> float:
    if router_model.is_on():
        return float(max(DECIDES, settings.HUB_ROUTER_THRESHOLD))
    return DECIDES_UNAIDED
