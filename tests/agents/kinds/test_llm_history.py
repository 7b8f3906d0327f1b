import pytest

from agents import ToolRegistry
from agents.base import Message, PastCall, Turn
from agents.kinds.llm.conversation import model_messages
from agents.kinds.llm.dialects import ReasoningNeeds
from agents.kinds.llm.steps import TurnSteps
from agents.kinds.llm.tool_calls import OfferedTools
from agents.kinds.llm.transcript import Transcript
from agents.kinds.llm.wires.registry import WIRES

THINKING = {"type": "thinking", "thinking": "Multiply", "signature": "s"}


def said_by_model(part):
    return {"model": "m", "api": "chat", "steps": [[part, {"type": "call", "id": "c1"}]]}


@pytest.mark.parametrize(
    ("reasoning", "expected"),
    [
        ({}, "Rain falls."),
        (said_by_model({"type": "text", "text": "Let me see."}), "Rain falls.\n\nLet me see."),
        (
            said_by_model({"type": "reasoning", "data": {"content": [THINKING]}}),
            [THINKING, {"type": "text", "text": "Rain falls."}],
        ),
    ],
    ids=["no reasoning", "text", "signed thinking"],
)
def test_roles_alternate_when_the_second_part_of_a_split_message_called_a_tool(reasoning, expected):
    tools = ToolRegistry()
    tools.register("calc", lambda: 42)
    conversation = [
        Message("user", "Write a poem. Also what is 6 times 7?"),
        Message("assistant", "Rain falls.", "poet"),
        Message("assistant", "42", "analyst", (PastCall("c1", "calc", {}, "42"),), reasoning),
        Message("user", "And 8 times 9?"),
    ]
    offered = OfferedTools(Turn("", tools=list(tools)))
    transcribed = model_messages(conversation, offered, TurnSteps(model="m", api="chat"))
    messages = WIRES["chat"].body(Transcript("", transcribed), {}, ReasoningNeeds())["messages"]
    assert [each["role"] for each in messages] == ["user", "assistant", "tool", "assistant", "user"]
    assert messages[1]["content"] == expected
