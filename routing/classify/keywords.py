"""Keywords, as explicit overrides: whole words or phrases, in any case. The first agent in order wins."""

import re
from collections.abc import Iterable
from functools import lru_cache

from agents.config.spec import AgentSpec
from routing.classify.intent import Candidate, Intent, Stage
from routing.classify.words import LETTER, fold_phrase

# Shared by all keywords, because a pattern with LETTER in it takes milliseconds to compile.
_LETTER = re.compile(LETTER)
_CONTINUES = re.compile(rf"{LETTER}|\+\+|#")
_LETTERS = re.compile(f"{LETTER}+")


def match(text: str, agents: Iterable[AgentSpec]) -> Intent | None:
    agents_with_keywords = [agent for agent in agents if agent.keywords]
    if not agents_with_keywords:
        return None
    text = fold_phrase(text)
    present = set(_LETTERS.findall(text))  # so that a long text is not searched once for each keyword
    for agent in agents_with_keywords:
        for keyword in agent.keywords:
            folded, needed = _read(keyword)
            if needed <= present and _contains(text, folded):
                reason = f'The message contains the keyword "{keyword}".'
                return Intent(agent.name, 1.0, Stage.KEYWORD, reason, (Candidate(agent.name, 1.0),))
    return None


@lru_cache(maxsize=20_000)
def _read(keyword: str) -> tuple[str, frozenset[str]]:
    """The folded keyword, and its runs of letters."""
    folded = fold_phrase(keyword)
    return folded, frozenset(_LETTERS.findall(folded))


def _contains(text: str, keyword: str) -> bool:
    start = text.find(keyword)
    while start >= 0:
        if _is_whole(keyword, text, start):
            return True
        start = text.find(keyword, start + 1)
    return False


def _is_whole(keyword: str, text: str, start: int) -> bool:
    """Only an edge that is a letter needs a boundary: `\\b` would never match around `C++` or `发票`."""
    if start and _LETTER.match(keyword) and _LETTER.match(text, start - 1):
        return False
    return not (_LETTER.match(keyword[-1:]) and _CONTINUES.match(text, start + len(keyword)))
