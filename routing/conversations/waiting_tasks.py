"""A remote agent's task may stop to ask a question. The agents' states tell which of a conversation's still wait."""

from collections.abc import Sequence
from dataclasses import dataclass

from agents.kinds.base import AWAITS_ANSWER
from routing.models import Exchange

# So many replies on other subjects say that a task still waits.
REMINDERS = 3


@dataclass(frozen=True)
class WaitingTask:
    # The id that its agent was called by, and the agent that was chosen, whose pattern that id may match.
    agent_id: str
    chosen: str
    # How many messages the user has sent since it asked.
    age: int


def waiting_tasks(newest_first: Sequence[Exchange]) -> list[WaitingTask]:
    """Return the tasks that wait for an answer, newest first."""
    tasks = []
    seen = set()
    age = 0
    for exchange in newest_first:
        for part in reversed(exchange.parts):
            for agent_id, state in part.states.items():
                if agent_id not in seen and state.get(AWAITS_ANSWER):
                    tasks.append(WaitingTask(agent_id, part.intent, age))
                seen.add(agent_id)
        if exchange.typed:
            age += 1
    return tasks
