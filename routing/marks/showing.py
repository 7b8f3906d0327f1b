"""This module decides what an agent or a model is shown."""

from collections.abc import Iterable
from dataclasses import replace

from agents.base import WITHHELD, Message
from agents.marks import Marks


def is_private(marks: Marks) -> bool:
    return marks.audience is not None


def may_see(agent: str, marks: Marks) -> bool:
    return marks.audience is None or agent in marks.audience


def for_agent(agent: str, history: Iterable[Message]) -> list[Message]:
    return [message for message in history if may_see(agent, message.marks)]


def again_to(agent: str, task: Iterable[Message]) -> list[Message]:
    """Let an agent see what it was asked and has said itself, though it only stood in for a private one."""
    shown = []
    for message in task:
        if (message.role == "user" or message.agent == agent) and not may_see(agent, message.marks):
            message = replace(message, marks=replace(message.marks, audience=(agent,)))
        shown.append(message)
    return shown


def for_router(history: Iterable[Message]) -> list[Message]:
    """Leave out what is private. The model is still told who answered, so that it can send a follow-up there."""
    shown = []
    for message in history:
        audience = message.marks.audience
        if audience is None:
            shown.append(message)
        elif message.role == "assistant":
            shown.append(Message("assistant", WITHHELD, message.agent or min(audience, default=WITHHELD)))
    return shown
