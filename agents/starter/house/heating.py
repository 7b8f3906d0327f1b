"""Reads commands for the thermostat."""

import re

from agents.starter.house.commands import Heat, Unclear
from agents.starter.house.layout import MAX_CELSIUS, MIN_CELSIUS
from agents.starter.wording import only

QUESTION = "What should I set the thermostat to?"
MENTION = re.compile(r"\b(?:thermostat|warmer|cooler|colder|hotter|degrees?|warm|cool|cold|hot|freezing)\b|°")

_NUMBER = re.compile(r"(?:\b(to|by|at) )?(?<!\S)(-?\d{1,4}(?:\.\d)?)( ?(?:°|degrees?\b))?(?: ?(?:c|celsius)\b)?(?!\S)")
_UP = {"up", "raise", "increase", "warmer", "hotter", "higher"}
_DOWN = {"down", "lower", "decrease", "reduce", "drop", "cooler", "colder"}
_VOCABULARY = " ".join(
    ["set turn put make change adjust bump the my it thermostat house in here a bit little back also too", *_UP, *_DOWN]
)


def read(words: str) -> Heat | None:
    words = words.replace("a degree", "1 degree")
    numbers, rest = _NUMBER.findall(words), _NUMBER.sub(" ", words)
    said = set(rest.split())
    direction = bool(said & _UP) - bool(said & _DOWN)
    if not (MENTION.search(words) and only(_VOCABULARY, rest)) or len(numbers) > 1:
        return None
    if not numbers:
        if not direction and said & {"set", "change", "adjust"}:
            raise Unclear(QUESTION)
        return Heat(direction, relative=True) if direction else None
    preposition, number, degrees = numbers[0]
    if preposition == "at" and not degrees:  # it may be a time of day
        raise Unclear(f"I can't schedule changes. {QUESTION}")
    if direction and preposition in ("by", ""):
        return Heat(direction * float(number), relative=True) if float(number) > 0 else None
    return None if preposition == "by" else Heat(in_range(float(number)))


def in_range(celsius: float) -> float:
    if not MIN_CELSIUS <= celsius <= MAX_CELSIUS:
        raise Unclear(f"The thermostat goes from {MIN_CELSIUS} to {MAX_CELSIUS} °C, so not to {celsius:g}. {QUESTION}")
    return celsius
