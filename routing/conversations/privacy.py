"""Who may be shown what was said to a private agent.

Text is marked with the agents that it is private to. Text with no mark may be shown to all.
"""

from collections.abc import Collection, Iterable, Sequence

from agents.base import Message
from routing.models import ToolCall
from routing.models.records import Aside, ExchangePart

# No agent can have this name.
NOBODY = frozenset({"(nobody)"})


def may_see(agent: str, private_to: Collection[str]) -> bool:
    return not private_to or agent in private_to


def visible_to(agent: str, history: Iterable[Message]) -> list[Message]:
    return [message for message in history if may_see(agent, message.private_to)]


def without_asides(reply: str, asides: Iterable[Aside]) -> str:
    for aside in asides:
        reply = reply.replace(aside.text, "").strip()
    return reply


def part_mark(part: ExchangePart, private: frozenset[str]) -> frozenset[str]:
    """A turn is private if its agent was so then, or is now."""
    return frozenset(part.private_to) | (private & {part.intent, part.agent})


def call_mark(call: ToolCall, private: frozenset[str]) -> frozenset[str]:
    then = call.route.private_to if call.route else ()
    return frozenset(then) | (private & {call.agent})


def joint_mark(marks: Iterable[Collection[str]]) -> frozenset[str]:
    """For text that is made of several pieces: those who may see every one."""
    private = [frozenset(mark) for mark in marks if mark]
    if not private:
        return frozenset()
    return frozenset.intersection(*private) or NOBODY


def parts_mark(parts: Sequence[ExchangePart], private: frozenset[str]) -> frozenset[str]:
    """For a whole reply, with what the hub itself said in it."""
    asides = [aside.private_to for part in parts for aside in part.asides]
    return joint_mark([*(part_mark(part, private) for part in parts), *asides])
