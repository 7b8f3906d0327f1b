"""Replies in the many shapes that providers give them."""

import json
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agents import Turn
from agents.errors import AgentError
from agents.kinds.llm.wires.chat.fragments import CallAssembler
from agents.kinds.llm.wires.chat.reasoning import ThinkTagFilter
from tests.agents.kinds.test_llm import reply
from tests.support.dialects import DONE
from tests.support.upstream import delta, error, stream, whole


@pytest.fixture
def model(upstream):
    return lambda response: upstream.script("m", response)


def message(content, **choice):
    return {"choices": [{"message": {"content": content}, **choice}]}


HELLOS = {
    "whole, with no finish_reason": whole(message("Hello", finish_reason=None)),
    "whole, with an empty one": whole(message("Hello", finish_reason="")),
    "whole, beside an empty delta": whole(message("Hello", delta={"content": ""})),
    "only DONE": stream(delta("Hello"), DONE),
    "an unknown finish_reason": stream(delta("Hello", "eos")),
    "parts": whole(message([{"type": "thinking", "thinking": "no"}, {"type": "text", "text": "Hello"}, {"type": "x"}])),
    "the whole again at the end": stream(delta("Hel"), delta("lo"), message("Hello", finish_reason="stop")),
    "pings": stream(b"event: ping\ndata: alive\n\n", b"data: null\n\n", {"choices": [None]}, delta("Hello", "stop")),
    "odd members": stream(delta("Hello", "stop", tool_calls=[None], refusal={}, role=7) | {"usage": [], "error": {}}),
    "a think block that the template opened": whole(message("no\n</think>\n\nHello")),
    "a think block": stream(delta(" <think>no"), delta("</think>\n"), delta("Hello", "stop")),
}


@pytest.mark.parametrize("response", HELLOS.values(), ids=HELLOS)
async def test_a_reply_is_read_whatever_its_shape(model, response):
    model(response)
    assert await reply() == "Hello"


@pytest.mark.parametrize(
    ("reports", "expected"),
    [
        ([{"prompt_tokens": "3", "completion_tokens": 2.0, "cost": "0.5"}], (3, 2, 0.5)),
        ([{"prompt_tokens": -1, "completion_tokens": {}, "cost": float("nan")}], (0, 0, 0)),
        ([{"prompt_tokens": 10**400, "completion_tokens": 2, "cost": {"total_cost": 0.25}}], (0, 2, 0.25)),
        ([{"cost": 0.25, "is_byok": True, "cost_details": {"upstream_inference_cost": 0.5}}], (0, 0, 0.75)),
        ([{"cost": 0.5, "is_byok": False, "cost_details": {"upstream_inference_cost": 0.5}}], (0, 0, 0.5)),
        ([{"prompt_tokens": 3, "completion_tokens": 1}, {"prompt_tokens": None, "completion_tokens": 4}], (3, 4, 0)),
    ],
)
async def test_usage_gives_what_can_be_believed(model, reports, expected):
    model(stream(delta("Hello", "stop"), *({"usage": each} for each in reports)))
    assert await reply(turn := Turn("hi")) == "Hello"
    assert (turn.usage.input_tokens, turn.usage.output_tokens, turn.usage.cost) == expected


@pytest.mark.parametrize(
    "response",
    [
        error(400, "Provider returned error", raw='{"error": {"message": "the real cause"}}'),
        error(502, "Provider returned error", raw="the real cause"),
        whole([{"error": {"code": 400, "message": "the real cause"}}], 400),
        whole({"detail": [{"loc": ["body", "x"], "msg": "the real cause", "input": "what the user said"}]}, 422),
    ],
)
async def test_an_error_keeps_its_cause(model, response):
    model(response)
    with pytest.raises(AgentError, match=r"the real cause$"):
        await reply()


def piece(index=None, call_id=None, name=None, arguments=None):
    return {"index": index, "id": call_id, "function": {"name": name, "arguments": arguments}}


A, B = ("f", {"a": 1}), ("f", {"a": 2})
CUTS = {
    "one index for all": ([piece(0, "x", "f", '{"a":1}'), piece(0, "y", "f", '{"a"'), piece(0, "", "", ":2}")], [A, B]),
    "one id for all": ([piece(0, "x", "f", '{"a":1}'), piece(1, "x", "f", '{"a"'), piece(1, "x", None, ":2}")], [A, B]),
    "neither": ([piece(None, None, "f", '{"a":1}'), piece(None, None, "f", '{"a":2}')], [A, B]),
    "no ids and one index": ([piece(0, None, "f", '{"a":1}'), piece(0, None, "g", "{}")], [A, ("g", {})]),
    "by id alone": (
        [
            piece(None, "x", "f"),
            piece(None, "y", "f"),
            piece(None, "x", None, '{"a":1}'),
            piece(None, "y", "", {"a": 2}),
        ],
        [A, B],
    ),
    "a new id each time": ([piece(0, "x", "f", ""), piece(0, "y", None, '{"a"'), piece(0, "z", "f", ":1}")], [A]),
    "the name each time": ([piece(None, "x", "f", '{"a"'), piece(None, None, "f", ":1}")], [A]),
    "the name in pieces": (
        [piece(0, "x", "look"), piece(0, None, "_up"), piece(0, None, None, "{}")],
        [("look_up", {})],
    ),
    "the name last": ([piece(0, "x", None, '{"a":1}'), piece(0, None, "f")], [A]),
    "a tail that strays": (
        [piece(0, "x", "f", '{"a":1}'), piece(0, "y", "f", '{"a"'), piece(1, None, None, ":2}")],
        [A, B],
    ),
    "a placeholder first": ([piece(0, "x", "f", "{}"), piece(0, None, None, '{"a":1}')], [A]),
    "all so far each time": ([piece(0, "x", "f", text) for text in ('{"', '{"a":', '{"a":1}')], [A]),
    "the whole again": ([piece(0, "x", "f", text) for text in ('{"a"', ":1}", '{"a":1}')], [A]),
    "encoded twice": ([piece("0", 7, "f", json.dumps('{"a":1}'))], [A]),
    "no arguments twice": ([piece(0, "x", "f"), piece(0, "y", "f"), {"index": 1}], [("f", {})] * 2),
    "cut short": ([piece(0, "x", "f", '{"b": '), piece(0, None, None, '{"a":1}')], [("f", '{"b": {"a":1}')]),
}


def assembled(fragments):
    assembler = CallAssembler()
    for fragment in fragments:
        assembler.add(fragment)
    return [(call.name, call.args()) for call in assembler.calls()]


@pytest.mark.parametrize(("fragments", "calls"), CUTS.values(), ids=CUTS)
def test_tool_calls_are_put_together_however_they_were_cut(fragments, calls):
    assert assembled(fragments) == calls


def cut(text, points):
    ends = [0, *sorted(point % (len(text) + 1) for point in points), len(text)]
    return [text[start:end] for start, end in pairwise(ends)]


VALUES = st.recursive(st.text('a{}" ', max_size=3), lambda inner: st.dictionaries(st.just("a"), inner), max_leaves=4)
POINTS = st.lists(st.integers(0, 60), max_size=6)


@given(st.dictionaries(st.sampled_from("ab"), VALUES), POINTS, st.booleans())
def test_no_cut_changes_the_arguments(args, points, repeats_head):
    head = ("x", "f") if repeats_head else (None, None)
    tails = [piece(0, *head, text) for text in cut(json.dumps(args), points)]
    assert assembled([piece(0, "x", "f"), *tails]) == [("f", args)]


@given(st.sampled_from(["Hello", "<th", "<table> and <think>", " <"]), st.booleans(), POINTS)
def test_no_cut_shows_a_think_block_or_loses_the_answer(answer, thinks, points):
    tags = ThinkTagFilter()
    text = f"<think>a < b</think>\n{answer}" if thinks else answer
    shown = "".join(map(tags.answer_in, cut(text, points))) + tags.rest()
    assert shown == (answer.lstrip() if thinks else answer)
