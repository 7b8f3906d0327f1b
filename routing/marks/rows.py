"""Stored text has the marks that it was stored with, and is also private to an agent that has been made so since.

In each function, `private` names the agents that are private now.
"""

from collections.abc import Iterable, Set

from agents.marks import UNMARKED, Marks
from routing.models import Exchange
from routing.models.records import MarkedPart


def part_marks(parts: Iterable[MarkedPart], private: Set[str]) -> Marks:
    """Return the marks of a text that is made of these parts."""
    marks = UNMARKED
    for part in parts:
        marks = marks.join(part.marks, Marks.private_to(private & {part.intent, part.agent}))
    return marks


def reply_marks(exchange: Exchange, private: Set[str]) -> Marks:
    """Return the marks of a whole reply, with what the hub itself said in it."""
    asides = [aside.marks for part in exchange.parts for aside in part.asides]
    return part_marks(exchange.parts, private).join(*asides)
