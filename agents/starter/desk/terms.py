"""The words of a text that say what it is about."""

import re

_STOP_WORDS = re.compile(
    r"an?|the|is|are|was|were|be|been|do|does|did|has|have|can|could|would|should|will|may|what|which|who|when|where"
    r"|why|how|i|me|my|we|our|you|your|it|its|this|that|there|they|of|in|ins|on|at|to|for|from|with|by|as|about|and|or"
    r"|if|s|t|please|tell|explain|define|describe|means?|meaning|works?|happens?|many|much|get|use|used|exactly"
)
_ENDING = re.compile(r"(?<=\w{3})(?:ies|ied|ing|ed|es|(?<!s)s|e|y)$")


def terms(text: str) -> list[str]:
    return [word for word in re.findall(r"[^\W_]+", text.lower()) if not _STOP_WORDS.fullmatch(word)]


def stems(text: str) -> list[str]:
    return [_ENDING.sub("", term.removesuffix("s") if term.endswith(("ings", "eys")) else term) for term in terms(text)]
