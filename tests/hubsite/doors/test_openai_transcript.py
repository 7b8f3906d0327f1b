"""How the OpenAI doors read a client's tools, calls and results."""

import pytest

from agents.base import Message, PastCall
from agents.client_tools import ClientResult, ClientTool
from hubsite.doors.openai_request import MAX_MESSAGES, CompletionRequest
from hubsite.doors.openai_tools import MAX_TOOL_CHARS, MAX_TOOLS
from hubsite.doors.openai_transcript import NO_RESULT
from hubsite.http.bodies import validate
from routing.errors import Invalid

USER = {"role": "user", "content": "Weather?"}
NAMED = {"type": "function", "function": {"name": "a"}}


def calling(*ids, text=None, arguments='{"city": "Oslo"}'):
    calls = [{"id": each, "type": "function", "function": {"name": "weather", "arguments": arguments}} for each in ids]
    return {"role": "assistant", "content": text, "tool_calls": calls}


def result(call_id, content="Rain"):
    return {"role": "tool", "tool_call_id": call_id, "content": content}


def past(call_id, text="Rain"):
    return PastCall(call_id, "client:weather", {"city": "Oslo"}, text)


def read(*messages, remembered=False):
    return validate({"messages": list(messages)}, CompletionRequest).take_conversation(remembered=remembered)


def tool(name, **fields):
    return {"type": "function", "function": {"name": name, **fields}}


def offer(**fields):
    return validate({"messages": [USER], **fields}, CompletionRequest).tool_offer()


def test_a_round_is_one_message_and_only_its_last_results_are_new():
    steps = [calling("a", text="One."), result("a"), calling("b", "c", text="Two."), result("c", ""), result("b")]
    sent = read(USER, *steps)
    reply = Message("assistant", "One.\n\nTwo.", calls=(past("a"), past("b"), past("c", "")))
    assert sent.history == [Message("user", "Weather?"), reply]
    assert (sent.message.text, sent.continues) == ("", False)
    assert sent.results == [ClientResult("c", ""), ClientResult("b", "Rain")]


def test_results_that_the_user_has_spoken_after_are_history():
    sent = read(USER, calling("a", "b"), result("a"), {"role": "user", "content": "Never mind"})
    assert (sent.message.text, sent.results) == ("Never mind", [])
    assert sent.history[1].calls == (past("a"), past("b", NO_RESULT))


def test_a_reply_after_results_is_continued():
    sent = read(USER, calling("a"), result("a"), {"role": "assistant", "content": "It will"})
    assert (sent.continues, list(sent.results), sent.history[1].text) == (True, [], "It will")


@pytest.mark.parametrize("before", [[], [calling("a")]])
@pytest.mark.parametrize(("after", "message"), [([], ""), ([USER], "Weather?")])
def test_results_are_enough_in_a_conversation_that_the_hub_remembers(before, after, message):
    sent = read(*before, result("a"), *after, remembered=True)
    assert (sent.history, sent.message.text, sent.results) == ([], message, [ClientResult("a", "Rain")])


def test_an_id_that_is_used_again_is_made_unique_and_the_newest_call_keeps_it():
    first, second = read(USER, calling("a"), result("a", "1"), calling("a"), result("a", "2")).history[1].calls
    assert (first.id != "a", first.result, second) == (True, "1", past("a", "2"))


@pytest.mark.parametrize(
    ("arguments", "args"),
    [("", {}), (None, {}), ('{"cut', '{"cut'), ('{"a": "\\u0000"}', {"a": "\ufffd"}), ("[" * 9999, "[" * 9999)],
    ids=["empty", "null", "cut", "nul", "deep"],
)
def test_odd_arguments_are_no_error(arguments, args):
    assert read(USER, calling("a", arguments=arguments), result("a")).history[1].calls[0].args == args


def test_a_result_that_is_not_plain_text_is_no_error():
    parts = [{"type": "text", "text": "a\x00"}, {"type": "image_url", "image_url": {"url": "x"}}]
    assert read(USER, calling("a"), result("a", parts)).results[0].text.startswith("a\ufffd\n[The tool also returned")


def test_a_long_run_of_calls_is_cut_between_steps_and_keeps_the_request():
    steps = [[calling(f"a{n}", f"b{n}"), result(f"a{n}"), result(f"b{n}")] for n in range(MAX_MESSAGES)]
    question, reply = read(USER, *(each for step in steps for each in step)).history
    assert (question.text, len(reply.calls)) == ("Weather?", MAX_MESSAGES // 3 * 2)


@pytest.mark.parametrize(
    ("messages", "error"),
    [
        ([result("a")], r'messages\[0\]: this is a result for "a", and no call'),
        ([USER, calling("a"), result("b")], r'messages\[2\]: this is a result for "b"'),
        ([USER, calling("a"), USER, result("a")], "no call before it is waiting"),
        ([USER, calling("a"), result("a"), result("a")], "already has a result"),
        ([USER, calling("a"), result(None)], "needs the id of its call"),
        ([USER, calling("a", "b"), result("a")], r'tool_calls\[1\]: the call "b" has no result'),
        ([USER, calling("a", "a")], "also has the id"),
        ([USER, calling("")], "needs an id"),
        ([USER, calling("\x00")], "NUL"),
        ([calling("a"), result("a")], "must be from the user"),
        ([USER, {"role": "function", "content": "1"}], 'Use tools, and the role "tool"'),
    ],
)
def test_calls_and_results_that_do_not_pair_are_refused(messages, error):
    with pytest.raises(Invalid, match=error):
        read(*messages)


def test_functions_are_read_in_either_spelling_and_other_tools_are_named():
    schema = {"type": "object", "properties": {"x": {}}}
    flat = {"type": "function", "name": "b", "description": "B.", "parameters": schema, "strict": True}
    offered = offer(tools=[tool("a"), flat, {"type": "web_search"}, {"type": "bad\r\nheader"}])
    bare = ClientTool("a", "", {"type": "object", "properties": {}})
    assert (offered.tools, offered.ignored) == ([bare, ClientTool("b", "B.", schema, strict=True)], ["web_search"])


@pytest.mark.parametrize(
    ("choice", "names", "passed"),
    [
        ("auto", "ab", None),
        ("none", "", None),
        ("required", "ab", "required"),
        (NAMED, "ab", NAMED),
        ({"type": "function", "name": "a"}, "ab", NAMED),
        ({"type": "allowed_tools", "allowed_tools": {"mode": "required", "tools": [NAMED]}}, "a", "required"),
        ({"type": "allowed_tools", "mode": "auto", "tools": [{"type": "function", "name": "b"}]}, "b", None),
    ],
)
def test_a_choice_says_what_is_offered(choice, names, passed):
    offered = offer(tools=[tool("a"), tool("b")], tool_choice=choice)
    assert ([each.name for each in offered.tools], offered.parameters.get("tool_choice")) == (list(names), passed)


def test_parallel_tool_calls_is_passed_on_only_with_tools():
    assert offer(tools=[tool("a")], parallel_tool_calls=False).parameters == {"parallel_tool_calls": False}
    assert offer(parallel_tool_calls=False).ignored == ["parallel_tool_calls"]


@pytest.mark.parametrize(
    ("fields", "error"),
    [
        ({"tools": [tool("a.b")]}, r"tools\[0\]: a function needs a name"),
        ({"tools": [tool("a\n")]}, "needs a name"),
        ({"tools": [tool("a" * 65)]}, "needs a name"),
        ({"tools": [{"type": "function"}]}, "needs a name"),
        ({"tools": [tool("a"), tool("a")]}, r"tools\[1\]: an earlier tool"),
        ({"tools": [tool("a", parameters={"type": "string"})]}, 'of the type "object"'),
        ({"tools": [tool(f"t{n}") for n in range(MAX_TOOLS + 1)]}, "the limit is 512"),
        ({"tools": [tool("a", description="x" * MAX_TOOL_CHARS)]}, "the limit is 1,000,000"),
        ({"tools": "all"}, "tools: must be"),
        ({"tools": [tool("b")], "tool_choice": NAMED}, 'no function in tools is named "a"'),
        ({"tools": [{"type": "web_search"}], "tool_choice": "required"}, "needs at least one function"),
        ({"tool_choice": ["auto"]}, "tool_choice: must be"),
        ({"tool_choice": {"type": "function", "function": 1}}, "needs a name"),
        ({"tool_choice": {"type": "allowed_tools"}}, "needs a list"),
    ],
)
def test_bad_tools_are_refused_by_name(fields, error):
    with pytest.raises(Invalid, match=error):
        offer(**fields)
