"""Keywords, as explicit overrides: whole words or phrases, in any case. The first agent in order wins."""

import re
from functools import lru_cache

from routing.classify.intent import Candidate, Intent, Query, Stage
from routing.classify.words import LETTER, fold


def classify(query: Query) -> Intent | None:
    text = " ".join(fold(query.text).split())
    for agent in query.agents.values():
        for keyword in agent.keywords:
            folded, pattern = _compile(keyword)
            if folded in text and pattern.search(text):
                reason = f'The message contains the keyword "{keyword}".'
                return Intent(agent.name, 1.0, Stage.KEYWORD, reason, (Candidate(agent.name, 1.0),))
    return None


@lru_cache(maxsize=20_000)
def _compile(keyword: str) -> tuple[str, re.Pattern[str]]:
    """Only an edge that is a letter needs a boundary: `\\b` would never match around `C++` or `发票`."""
    folded = " ".join(fold(keyword).split())
    before = f"(?<!{LETTER})" if re.match(LETTER, folded) else ""
    after = rf"(?!{LETTER}|\+\+|#)" if re.match(LETTER, folded[-1:]) else ""
    return folded, re.compile(before + re.escape(folded) + after)
