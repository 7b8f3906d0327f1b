"""Keywords are explicit overrides: whole words or phrases, in any case. The first agent in order wins."""

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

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
    present = set(_LETTERS.findall(text))
    for agent in agents_with_keywords:
        for keyword in _index(agent.keywords).possible(present):
            if _contains(text, keyword.folded):
                reason = f'The message contains the keyword "{keyword.written}".'
                return Intent(agent.name, 1.0, Stage.KEYWORD, reason, (Candidate(agent.name, 1.0),))
    return None


class _Keyword(NamedTuple):
    place: int
    written: str
    folded: str
    # Its runs of letters.
    runs: frozenset[str]


class _Index:
    """This files an agent's keywords by their longest run of letters, so that a message is compared with few."""

    def __init__(self, keywords: Iterable[str]) -> None:
        self._by_run: dict[str, list[_Keyword]] = {}
        for place, written in enumerate(keywords):
            folded = fold_phrase(written)
            runs = frozenset(_LETTERS.findall(folded))
            longest = max(runs, key=len, default="")
            self._by_run.setdefault(longest, []).append(_Keyword(place, written, folded, runs))

    def possible(self, present: set[str]) -> list[_Keyword]:
        """Return those with no run of letters but the ones `present`, in the order they were written."""
        runs = ["", *(self._by_run.keys() & present)]
        return sorted(each for run in runs for each in self._by_run.get(run, ()) if each.runs <= present)


_index = lru_cache(maxsize=2000)(_Index)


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
