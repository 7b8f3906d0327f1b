import pytest

from agents import ToolRegistry
from agents.base import Message, PastCall
from agents.kinds.llm.chat_messages import build_messages
from agents.kinds.llm.tool_calls import OfferedTools

THINKING = {"type": "thinking", "thinking": "Multiply", "signature": "s"}


def said_by_model(content):
    return {"model": "m", "steps": [{"content": content, "calls": [{"id": "c1"}], "has_reasoning": True}]}


@pytest.mark.parametrize(
    ("reasoning", "expected"),
    [
        ({}, "Rain falls."),
        (said_by_model("Let me see."), "Rain falls.\n\nLet me see."),
        (said_by_model([THINKING]), [THINKING, {"type": "text", "text": "Rain falls."}]),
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
    messages = build_messages("", conversation, OfferedTools(list(tools)), "m")
    assert [each["role"] for each in messages] == ["user", "assistant", "tool", "assistant", "user"]
    assert messages[1]["content"] == expected
