"""Splitting must not turn "Don't write a poem and refund B22" into an order to refund."""

import re
from collections.abc import Sequence
from dataclasses import replace

from agents.support import quoting
from routing.classify.intent import Intent, RoutingQuery

# Words that may govern more than their own clause.
_FRAMES = re.compile(
    r"n['\u2019]t\b|\b(dont|not|never|if|unless|when(ever)? (i|you|it|we|they)|until|tomorrow|tonight|later|said|says?"
    r"|told|actually|wait|kidding|joking|instead|suppose|imagine|pretend|remind(er)?|note|story|sentence)\b",
    re.IGNORECASE,
)
_WRITES = re.compile(r"\b(write|draft|compose|translate|proofread|rewrite|summari[sz]e)\b", re.IGNORECASE)
_JOINED = re.compile(r"\b(and|then|also|plus|that|afterwards)\W*$", re.IGNORECASE)


def keep_context(query: RoutingQuery, intents: Sequence[Intent]) -> list[Intent]:
    """An agent that can act gets the whole message when the rest of it may change what its own part means."""
    if len(intents) < 2:
        return list(intents)
    words = quoting.own_words(query.text)
    return [
        replace(intent, text=query.text) if intent.agent in query.acting and _is_framed(words, intent) else intent
        for intent in intents
    ]


def _is_framed(words: str, intent: Intent) -> bool:
    before, _, after = words.partition(intent.subject or words)
    # After "Write an email to support." the next sentence is more likely its content than a second request.
    return bool(_FRAMES.search(f"{before} {after}") or (_WRITES.search(before) and not _JOINED.search(before)))
