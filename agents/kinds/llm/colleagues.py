"""A model hands a message over, and consults another agent, by calling a tool."""

from collections.abc import Mapping

from agents.base import CONSULT, HAND_OVER, Turn
from agents.kinds.llm.transcript import Function, Json

_HAND_OVER = (
    "Pass the user's message to the agent whose matter it is. That agent answers in your place and keeps the "
    "conversation. It gets the user's own words, and nothing that you write. Call this before you act, or not at all."
)
_CONSULT = (
    "Put a question to another agent, and get its answer to use in your own. It sees only the question, so say all "
    "that it needs to know. It can look things up, and cannot act."
)


def colleague_functions(turn: Turn) -> list[Function]:
    functions = []
    if turn.hands_over_to:
        functions.append(_function(HAND_OVER, _HAND_OVER, turn.hands_over_to, {}))
    if turn.consults:
        functions.append(_function(CONSULT, _CONSULT, turn.consults, {"question": {"type": "string"}}))
    return functions


def _function(name: str, purpose: str, agents: Mapping[str, str], other_arguments: Json) -> Function:
    listed = [f"- {agent}: {about}" if about else f"- {agent}" for agent, about in agents.items()]
    properties = {"agent": {"type": "string", "enum": list(agents)}, **other_arguments}
    schema = {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}
    return Function(name, "\n".join([purpose, "The agents:", *listed]), schema)
