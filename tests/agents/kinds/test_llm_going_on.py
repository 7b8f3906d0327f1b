"""What a model is given of its earlier turns: after a yes, in a full history, and after an upgrade."""

import json
from importlib import import_module

from agents.base import Message, PastCall
from agents.kinds.llm.conversation import model_messages
from agents.kinds.llm.dialects import ReasoningNeeds
from agents.kinds.llm.steps import TurnSteps
from agents.kinds.llm.tool_calls import OfferedTools
from agents.kinds.llm.transcript import Transcript
from agents.kinds.llm.wires.registry import WIRES
from agents.tools.registry import plugin_tools
from routing.conversations.history import trim
from tests.routing.marks import office
from tests.support.hubs import ask, llm
from tests.support.upstream import call_tools, say


async def test_a_long_result_is_whole_until_its_task_is_done(start_hub, upstream, monkeypatch):
    monkeypatch.setattr(office, "mailbox", ["minutes " * 2000 + "the last line"])
    upstream.script("a", call_tools(("read_inbox", {})), call_tools(("mail", {"to": "colleague"})), say("Sent."))
    hub = await start_hub(llm("a", tools=["read_inbox", "mail"]))
    asked = await ask(hub, "Forward my mail", agent="a", conversation="c")
    assert asked.outcome == "awaiting_approval"

    await ask(hub, "yes", conversation="c")
    await ask(hub, "Thanks", agent="a", conversation="c")

    after_yes, later = (json.dumps(call.body) for call in upstream.calls("a")[-2:])
    assert "the last line" in after_yes
    assert "minutes" in later
    assert "the last line" not in later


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

    offered = OfferedTools([plugin_tools["count_words"]])
    transcript = Transcript("", model_messages(conversation, offered, TurnSteps(model="/m", api="chat")))
    _, called, result, answer, _ = WIRES["chat"].body(transcript, {}, ReasoningNeeds())["messages"]

    assert (called["content"], called["reasoning_content"]) == (step["content"], "First")
    assert called["tool_calls"][0].items() >= {"id": "c1", **step["calls"][0]["fields"]}.items()
    assert result == {"role": "tool", "tool_call_id": "c1", "content": "2"}
    assert answer == {"role": "assistant", "content": "Two", "reasoning_content": "Second"}
