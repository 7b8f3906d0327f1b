"""Finds the runs of one class of characters, such as the words of a text, without matching a pattern all along it."""

import re
import sys

import numpy as np
from numpy.typing import NDArray

# Up to here the pattern is the quicker.
SHORT_CHARS = 2000

_ENCODING = ("utf-32-le", "surrogatepass")


def find_runs(run: re.Pattern[str], text: str) -> list[str]:
    """The same as `run.findall(text)`, where `run` matches one or more of a class that has no white space in it."""
    if len(text) <= SHORT_CHARS:
        return run.findall(text)
    points = _points_of(text)
    alphabet = _text_of(np.flatnonzero(_table_of(points)))
    is_in_class = _table_of(_points_of("".join(run.findall(alphabet))))
    return _text_of(np.where(is_in_class[points], points, ord(" "))).split()


def _points_of(text: str) -> NDArray[np.integer]:
    return np.frombuffer(text.encode(*_ENCODING), "<u4")


def _text_of(points: NDArray[np.integer]) -> str:
    return points.astype("<u4").tobytes().decode(*_ENCODING)


def _table_of(points: NDArray[np.integer]) -> NDArray[np.bool]:
    """For each code point, whether it is among these."""
    table = np.zeros(sys.maxunicode + 1, np.bool)
    table[points] = True
    return table
