"""Runs the regular expressions that operators and tool servers write. Python's own engine cannot be stopped."""

import re
from functools import lru_cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import regex

# What `regex` gives a meaning that Python does not: a brace that is no repeat, and a bracket inside a class.
_TOKEN = re.compile(r"\\N\{[^}]*\}|\\.|(?P<set>\[\^?\]?(?:\\.|[^\]\\])*\])|(?P<brace>\{(?!\d+\}|\d*,\d*\}))", re.DOTALL)
_IN_SET = re.compile(r"(\\.)|\[", re.DOTALL)


@lru_cache(maxsize=1000)
def compile_timed(pattern: str) -> "regex.Pattern[str]":
    """Compile a pattern that Python accepts. Given a `timeout`, the result's methods raise `TimeoutError`."""
    import regex

    return regex.compile(_TOKEN.sub(_as_python_reads_it, pattern), regex.VERSION0)


def may_backtrack(pattern: str) -> bool:
    """Return whether the pattern has more than one repeat or choice, and so may be slow even on a short text."""
    return sum(map(re.sub(r"\\.", "", pattern).count, "*+?{|")) > 1


def _as_python_reads_it(token: re.Match[str]) -> str:
    if token["brace"]:
        return r"\{"
    if token["set"]:
        return "[" + _IN_SET.sub(lambda found: found[1] or r"\[", token["set"][1:])
    return token[0]
