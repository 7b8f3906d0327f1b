"""Runs a JSON Schema's regular expressions, which are ECMAScript's and not always Python's."""

import re
from collections.abc import Callable
from functools import lru_cache

from pydantic_core import SchemaError, SchemaValidator, core_schema

from agents.support.timed_patterns import compile_timed

# Takes a text and a number of seconds, after which it may raise `TimeoutError`.
Matcher = Callable[[str, float], bool]

_TOKEN = re.compile(r"\\u\{[0-9a-fA-F]+\}|\\k<\w+>|\\c[A-Za-z]|\\[dswDSW]-|\\.|-\\[dswDSW]|\(\?<(?=\w)|\[\^\]")


@lru_cache(maxsize=1000)
def pattern_matcher(pattern: str) -> Matcher | None:
    """A test of whether a text contains the pattern, or None if no engine can run it."""
    respelt = _TOKEN.sub(_respell, pattern)
    for spelling in (pattern, respelt):
        if is_python_pattern(spelling):
            return _python_matcher(spelling)
    # Pydantic's engine has Unicode properties such as \p{L}, but no look-arounds.
    try:
        validator = SchemaValidator(core_schema.str_schema(pattern=respelt, regex_engine="rust-regex"))
    except SchemaError:
        return None
    return lambda text, _seconds: validator.isinstance_python(text)  # it never backtracks


def is_python_pattern(pattern: str) -> bool:
    try:
        re.compile(pattern)
    except (re.error, OverflowError, RecursionError):
        return False
    return True


def _python_matcher(pattern: str) -> Matcher:
    return lambda text, seconds: compile_timed(pattern).search(text, timeout=seconds) is not None


def _respell(found: re.Match[str]) -> str:
    """Python's spelling of one piece of ECMAScript syntax."""
    token = found[0]
    if token == "(?<":
        return "(?P<"
    if token == "[^]":
        return r"[\s\S]"
    if token.startswith(r"\u{"):
        return rf"\U{int(token[3:-1], 16):08x}"
    if token.startswith(r"\k<"):
        return f"(?P={token[3:-1]})"
    if len(token) == 3 and token.startswith(r"\c"):
        return rf"\x{ord(token[2]) % 32:02x}"
    if len(token) == 3:  # a hyphen beside a class, as in [\w-.], is no range
        return token.replace("-", r"\-")
    return token
