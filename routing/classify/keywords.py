"""Keywords, as explicit overrides: whole words or phrases, in any case. The first agent in order wins."""

import re
from collections.abc import Iterable
from functools import lru_cache

from agents.config.spec import AgentSpec
from routing.classify.intent import Candidate, Intent, Stage
from routing.classify.words import LETTER, fold_phrase


def match(text: str, agents: Iterable[AgentSpec]) -> Intent | None:
    agents_with_keywords = [agent for agent in agents if agent.keywords]
    if not agents_with_keywords:
        return None
    text = fold_phrase(text)
    for agent in agents_with_keywords:
        for keyword in agent.keywords:
            folded, pattern = _compile(keyword)
            if folded in text and pattern.search(text):
                reason = f'The message contains the keyword "{keyword}".'
                return Intent(agent.name, 1.0, Stage.KEYWORD, reason, (Candidate(agent.name, 1.0),))
    return None


@lru_cache(maxsize=20_000)
def _compile(keyword: str) -> tuple[str, re.Pattern[str]]:
    """Only an edge that is a letter needs a boundary: `\\b` would never match around `C++` or `发票`."""
    folded = fold_phrase(keyword)
    pattern = re.escape(folded)
    if re.match(LETTER, folded):
        pattern = f"(?<!{LETTER})" + pattern
    if re.match(LETTER, folded[-1:]):
        pattern += rf"(?!{LETTER}|\+\+|#)"
    return folded, re.compile(pattern)
