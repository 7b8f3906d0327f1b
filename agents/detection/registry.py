"""The detectors that plug-ins add with `@detector`."""

import inspect
import operator
import re
from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

from agents.detection import cards, passwords
from agents.detection.found import CARDS, CREDENTIALS, Found

Detector = Callable[[str], Iterable[tuple[int, int]]]
D = TypeVar("D", bound=Detector)

_NAME = re.compile(r"[a-z][a-z0-9_-]{0,39}")
_RESERVED = (CARDS, CREDENTIALS, cards.LABEL, passwords.LABEL, "none", "all")

plugin_detectors: dict[str, Detector] = {}


class DetectorFailed(Exception):
    """A registered detector gave no usable answer. The message never quotes the text."""

    def __init__(self, name: str, reason: str = "failed") -> None:
        super().__init__(name, reason)
        self.name = name
        self.reason = reason

    def __str__(self) -> str:
        return f'the detector "{self.name}" {self.reason}'


def detector(name: str) -> Callable[[D], D]:
    """Add a kind of secret to mask. The function takes a text, and returns the `(start, end)` of each one in it."""
    if not isinstance(name, str):
        raise TypeError('@detector needs a name, as in @detector("staff-id")')
    if not _NAME.fullmatch(name):
        raise ValueError(
            f'"{name}" cannot name a detector: use up to 40 lower-case letters, digits, "-" and "_", '
            "starting with a letter"
        )
    if name in _RESERVED:
        raise ValueError(f'"{name}" is built in and cannot name a detector: choose another name')

    def register(function: D) -> D:
        if not callable(function) or inspect.iscoroutinefunction(function) or inspect.isasyncgenfunction(function):
            raise TypeError(f'the detector "{name}" must be a plain function of a text: write it with def')
        known = plugin_detectors.get(name)
        if known and _origin(known) != _origin(function):
            raise ValueError(f'there is already a detector named "{name}", {_origin(known)}: choose another name')
        plugin_detectors[name] = function
        return function

    return register


def _origin(function: Detector) -> str:
    """Say where a function was defined, which stays the same when its module is loaded again."""
    return f"{function.__module__}.{getattr(function, '__qualname__', type(function).__name__)}"


def run_detector(name: str, text: str) -> list[Found]:
    """Return what a registered detector finds, or raise `DetectorFailed`."""
    # The failure is raised outside `except`, so as not to carry the detector's own error, which may quote the text.
    try:
        answer = plugin_detectors[name](text)
        if isinstance(answer, Iterator):
            answer = list(answer)
    except Exception as error:
        reason = f"raised {type(error).__name__}"
    else:
        spans = _read_spans(answer, len(text))
        if spans is not None:
            return [Found(start, end, name, name, "") for start, end in spans if start < end]
        reason = "must return a list of (start, end) pairs within the text"
    raise DetectorFailed(name, reason)


def _read_spans(answer: Iterable[tuple[int, int]], length: int) -> list[tuple[int, int]] | None:
    """Return a detector's answer as spans, or None if it is anything else."""
    if isinstance(answer, str | bytes | dict):
        return None
    try:
        spans = [(operator.index(start), operator.index(end)) for start, end in answer]
    except Exception:
        return None
    if all(0 <= start <= end <= length for start, end in spans):
        return spans
    return None
