"""This decides whether a message names a subject of its own, or may be about the last reply.

"Turn off the kitchen light" names something that the house's examples speak of. "Make it warmer" names nothing, so
after a drafted e-mail it may be about that, however like one of the house's examples it is.
"""

import re
from collections import Counter
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise

from agents.config.spec import AgentSpec
from routing.classify.follow_up import leans_on_context
from routing.classify.words import CODE, UNSPACED, words

# A word is an agent's own if its texts use it this many times as often as the previous agent's do.
CONTRAST = 3
MIN_LETTERS = 4
# How far back a standing instruction is looked for.
RECENT_MESSAGES = 10

# What follows one of these is a thing.
_DETERMINERS = ("the", "my", "our", "your")
_QUANTIFIERS = frozenset(("each", "every", "everything", "anything", "whatever", "all", "next", "following"))
_FIRST_PERSON = frozenset(("i", "i'm", "i'll", "my"))
_OWN_FUTURE = re.compile(r"\b(?:i'll|i will|(?:i'm|i am) (?:going to|about to|gonna)|my next)\b")
_POINTERS = frozenset(("it", "that", "this", "above", "previous", "preceding"))

_UNSPACED = re.compile(f"[{UNSPACED}]")


@dataclass(frozen=True)
class Vocabulary:
    # The words for what the agent deals in.
    things: frozenset[str]
    # The share of its texts that each word is in.
    shares: dict[str, float]
    repeated: frozenset[str]
    uses_codes: bool


def may_be_about_last_reply(text: str, agent: AgentSpec, previous: AgentSpec | None, last_reply: str) -> bool:
    """Return whether a message that would go to `agent` may be about `previous`'s last reply instead."""
    own = _vocabulary(agent.description, agent.examples)
    rival = _vocabulary(previous.description, previous.examples).shares if previous else {}
    leans = leans_on_context(text)
    said = {_stem(word) for word in words(text)}
    # A verb such as "refund" may show whom a message is for, but not in one that says "it".
    known = own.things if leans else own.things | own.repeated | _keywords(agent)
    named = {word for word in said & known if own.shares.get(word, 1) >= CONTRAST * rival.get(word, 0)}
    if own.uses_codes:
        named |= {code.casefold() for code in CODE.findall(text)}
    if not named:
        return True
    # "Take out the bit about the refund" names what the last reply speaks of.
    in_reply = named <= {_stem(word) for word in words(last_reply[-4000:])}
    return in_reply and (leans or not _opens_like(text, agent))


def covers_messages_to_come(text: str) -> bool:
    """Return whether it speaks of its writer and of an open set of things, as "everything I send you" does."""
    said = set(words(text))
    return bool(said & _QUANTIFIERS and said & _FIRST_PERSON)


def announces_more(text: str) -> bool:
    """Return whether its writer says what they will do next, as "I'll paste it" does."""
    return bool(_OWN_FUTURE.search(" ".join(words(text))))


def points_back(text: str) -> bool:
    return not _POINTERS.isdisjoint(words(text))


def _opens_like(text: str, agent: AgentSpec) -> bool:
    """Return whether one of its first few words begins one of the agent's examples, as in a command."""
    opening = set(words(text)[:4]) - set(_DETERMINERS)
    return not opening.isdisjoint(_openings(agent.examples))


@lru_cache(maxsize=256)
def _openings(examples: tuple[str, ...]) -> frozenset[str]:
    return frozenset(word for example in examples for word in words(example)[:1] if len(word) > 2)


def _keywords(agent: AgentSpec) -> set[str]:
    return {_stem(word) for keyword in agent.keywords for word in words(keyword)}


@lru_cache(maxsize=256)
def _vocabulary(description: str, examples: tuple[str, ...]) -> Vocabulary:
    texts = [words(text) for text in (description, *examples)]
    counts = Counter(stem for text in texts for stem in {_stem(word) for word in text})
    things = {_stem(word) for word in texts[0] if _is_weighty(word) and not word.endswith("er")}
    for text in texts:
        things.update(_stem(word) for before, word in pairwise(text) if before in _DETERMINERS)
    return Vocabulary(
        things=frozenset(word for word in things if not leans_on_context(word)),
        shares={word: count / len(texts) for word, count in counts.items()},
        repeated=frozenset(word for word, count in counts.items() if count > 1 and _is_weighty(word)),
        uses_codes=any(CODE.search(example) for example in examples),
    )


def _is_weighty(word: str) -> bool:
    return len(word) >= MIN_LETTERS or bool(_UNSPACED.match(word))


def _stem(word: str) -> str:
    return word.removesuffix("s") if len(word) > MIN_LETTERS else word
