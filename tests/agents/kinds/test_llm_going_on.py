"""What a model is given of its earlier turns: in a full history and after an upgrade."""

from importlib import import_module

from agents import ToolRegistry
from agents.base import Message, PastCall, Turn
from agents.kinds.llm.conversation import model_messages
from agents.kinds.llm.dialects import ReasoningNeeds
from agents.kinds.llm.steps import TurnSteps
from agents.kinds.llm.tool_calls import OfferedTools
from agents.kinds.llm.transcript import Transcript
from agents.kinds.llm.wires.registry import WIRES
from routing.conversations.history import trim


def test_a_full_history_seldom_moves_its_start_and_keeps_at_least_half():
    starts = []
    for count in range(20, 120):
        exchanges = {number: [Message("user", f"{number:10}")] for number in range(count, 0, -1)}
        kept = trim(exchanges, budget=200)
        assert 10 <= len(kept) <= 20
        assert int(kept[-1].text) == count
        starts.append(kept[0].text)
    assert len(set(starts)) <= 14


def test_reasoning_that_an_earlier_release_stored_goes_back_as_it_came():
    thinking = {"type": "thinking", "thinking": "Count them", "signature": "s"}
    step = {
        "content": [thinking, {"type": "text", "text": "One moment."}],
        "reasoning": {"reasoning_content": "First"},
        "calls": [{"id": "c1", "fields": {"extra_content": {"google": {"thought_signature": "g"}}}}],
        "has_reasoning": True,
    }
    migration = import_module("routing.migrations.0026_steps_as_parts")
    stored = migration.as_parts({"model": "/m", "steps": [step], "final": "Second"})
    reply = Message("assistant", "One moment.\n\nTwo", "a", [PastCall("x", "count_words", {}, "2")], stored)
    conversation = [Message("user", "Count"), reply, Message("user", "Again")]

    tools = ToolRegistry()
    tools.register("count_words", lambda: 2)
    offered = OfferedTools(Turn("", tools=list(tools)))
    transcript = Transcript("", model_messages(conversation, offered, TurnSteps(model="/m", api="chat")))
    _, called, result, answer, _ = WIRES["chat"].body(transcript, {}, ReasoningNeeds())["messages"]

    assert (called["content"], called["reasoning_content"]) == (step["content"], "First")
    assert called["tool_calls"][0].items() >= {"id": "c1", **step["calls"][0]["fields"]}.items()
    assert result == {"role": "tool", "tool_call_id": "c1", "content": "2"}
    assert answer == {"role": "assistant", "content": "Two", "reasoning_content": "Second"}
