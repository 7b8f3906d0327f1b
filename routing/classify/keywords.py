"""Keywords, as explicit overrides: whole words or phrases, in any case. The first agent in order wins."""

import re
from collections.abc import Iterable
from functools import lru_cache

from agents.config.spec import AgentSpec
from routing.classify.intent import Candidate, Intent, Stage
from routing.classify.words import LETTER, fold_phrase


def match(text: str, agents: Iterable[AgentSpec]) -> Intent | None:
    keywords = [(agent.name, keyword) for agent in agents for keyword in agent.keywords]
    text = fold_phrase(text) if keywords else ""
    for agent, keyword in keywords:
        folded, pattern = _compile(keyword)
        if folded in text and pattern.search(text):
            reason = f'The message contains the keyword "{keyword}".'
            return Intent(agent, 1.0, Stage.KEYWORD, reason, (Candidate(agent, 1.0),))
    return None


@lru_cache(maxsize=20_000)
def _compile(keyword: str) -> tuple[str, re.Pattern[str]]:
    """Only an edge that is a letter needs a boundary: `\\b` would never match around `C++` or `发票`."""
    folded = fold_phrase(keyword)
    before = f"(?<!{LETTER})" if re.match(LETTER, folded) else ""
    after = rf"(?!{LETTER}|\+\+|#)" if re.match(LETTER, folded[-1:]) else ""
    return folded, re.compile(before + re.escape(folded) + after)
