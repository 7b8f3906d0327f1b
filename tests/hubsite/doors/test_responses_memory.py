"""A client of the Responses door leaves the history to the hub, by `previous_response_id` or by references."""

import json
import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.hubs import llm, python
from tests.support.process import HubProcess
from tests.support.responses_client import WEATHER, assistant, checked_events, post, respond, result_of, user
from tests.support.upstream import call_tools, error, say

CARD = "4111 1111 1111 1111"
CONFIG = {
    "agents": [
        python("echo"),
        python("recall"),
        python("clinic", "echo", private=True, routed=False),
        python("diary", "echo", log_text=False, routed=False),
        python("caller", routed=False, tools=["pay"]),
        llm("poet", examples=["Write a poem", "Compose a sonnet"], breaker={"failures": 1000}),
        llm("reader", routed=False, tools=["find"]),
    ],
    "policies": [{"name": "sure", "tool": "pay", "effect": "confirm"}],
}


@pytest.fixture(scope="module")
def running(tmp_path_factory, provider):
    hub = HubProcess(tmp_path_factory.mktemp("responses"), HUB_LLM_BASE_URL=provider.url, HUB_RATE_LIMIT="9999/minute")
    try:
        hub.start("--init", hub.write(CONFIG)).populate({"main": {}, "other": {}, "front": {"delegate": True}})
        yield hub
    finally:
        hub.stop()


@pytest.fixture
def hub(running, provider):
    provider.reset()
    return running


def recalled(hub, after, given="And?"):
    return [text for _, text in json.loads(respond(hub, given, "recall", after=after).output_text)]


def reference(item):
    return {"type": "item_reference", "id": item.id}


def conversation_of(hub, response):
    decision = uuid.UUID(response.id.removeprefix("resp_")).hex
    return hub.query("select conversation from routing_decision where id = ?", decision)[0][0]


def last_sent(provider):
    return [(message["role"], message.get("content") or "") for message in provider.calls("poet")[-1].body["messages"]]


def test_the_newest_response_goes_on_in_its_conversation(hub):
    first = respond(hub, "one", "echo", stream=True)
    second = respond(hub, "two", "echo", after=first)
    assert (second.previous_response_id, conversation_of(hub, second)) == (first.id, conversation_of(hub, first))
    assert recalled(hub, second) == ["one", "echo: one", "two", "echo: two"]


def test_a_branch_has_the_earlier_turns_and_none_of_the_later(hub):
    first = respond(hub, "one", "echo")
    trunk = respond(hub, "two", "echo", after=first)
    branch = respond(hub, "deux", "echo", after=first)
    longer = respond(hub, "trois", "echo", after=branch)
    twig = respond(hub, "drei", "echo", after=branch)
    assert [recalled(hub, each)[::2] for each in (trunk, longer, twig)] == [
        ["one", "two"],
        ["one", "deux", "trois"],
        ["one", "deux", "drei"],
    ]


def test_a_branch_stays_with_its_agent(hub):
    first = respond(hub, "no routing would find this", "poet")
    assert [respond(hub, "again", after=first).model for _ in range(2)] == ["poet", "poet"]


def test_requests_that_go_on_at_once_do_not_see_each_other(hub):
    first = respond(hub, "one", "echo")
    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(lambda _: recalled(hub, first), range(4))) == [["one", "echo: one"]] * 4


def test_a_retry_after_a_failure_keeps_the_conversation(hub, provider):
    first = respond(hub, "one", "echo")
    provider.script("poet", error(500))
    assert post(hub, "two", "nobody", previous_response_id=first.id).status_code == 404
    assert post(hub, "two", "poet", previous_response_id=first.id).status_code == 503
    second = respond(hub, "two", "echo", after=first)
    assert conversation_of(hub, second) == conversation_of(hub, first)
    assert recalled(hub, second)[::2] == ["one", "two"]


def test_a_history_that_came_as_input_is_remembered(hub):
    first = respond(hub, [user("one"), assistant("uno"), user("two")], "echo")
    second = respond(hub, [user("three"), assistant("tres"), user("four")], "echo", after=first)
    third = respond(hub, "five", "echo", after=second)
    assert recalled(hub, third)[::2] == ["one", "two", "three", "four", "five"]
    assert recalled(hub, first) == ["one", "uno", "two", "echo: two"]


def test_system_messages_carry_over_and_instructions_do_not(hub, provider):
    first = respond(hub, [{"role": "developer", "content": "No rhymes."}, user("one")], "poet", instructions="Shout.")
    respond(hub, "three", "poet", after=respond(hub, "two", "poet", after=first))
    assert last_sent(provider)[0] == ("system", "No rhymes.")


def test_a_foreign_response_is_as_unknown_as_one_that_never_was(hub):
    own = respond(hub, "one", "echo", key="front", user="ann")
    unstored = respond(hub, "one", "echo", store=False)
    tries = [
        post(hub, "two", "echo", "other", previous_response_id=own.id),
        post(hub, "two", "echo", "front", previous_response_id=own.id),
        post(hub, "two", "echo", "front", previous_response_id=own.id, user="bob"),
        *(post(hub, "two", "echo", previous_response_id=each) for each in (unstored.id, f"resp_{'0' * 32}", "\x00")),
    ]
    assert {(each.status_code, each.text) for each in tries} == {(404, tries[0].text)}
    assert tries[0].json()["error"]["code"] == "previous_response_not_found"
    assert respond(hub, "two", "echo", after=own, key="front", headers={"X-Hub-User": "ann"}).status == "completed"


def test_private_text_stays_private_in_a_branch_and_in_a_history_that_was_sent_back(hub):
    said = f"my rash, and my card {CARD}"
    private = respond(hub, said, "clinic")
    respond(hub, "later", "echo", after=private)
    branch = respond(hub, "two", "echo", after=private)
    sent_back = respond(hub, [user(said), assistant(private.output_text), user("two")], "echo")
    referred = respond(hub, [user(said), reference(private.output[0]), user("two")], "echo")
    assert [recalled(hub, each) for each in (branch, sent_back, referred)] == [["two", "echo: two"]] * 3


def test_no_secret_and_no_unlogged_text_is_stored_for_going_on(hub):
    system = {"role": "system", "content": f"Charge {CARD}"}
    respond(hub, [system, user(f"pay by {CARD}"), assistant("Done"), user("thanks")], "echo")
    unlogged = respond(hub, [system, user("dear diary"), assistant("Go on"), user("more")], "diary")
    assert recalled(hub, unlogged)[::2] == ["dear diary", "more"]
    assert recalled(hub, unlogged)[::2] == ["dear diary", "more"]
    stored = str(hub.query("select message, parts, preface from routing_exchange"))
    assert ("pay by" in stored, CARD in stored, "dear diary" in stored) == (True, False, False)


def test_a_yes_confirms_a_call_also_in_a_branch(hub):
    first = respond(hub, "one", "echo")
    for _ in range(2):
        asked = respond(hub, json.dumps(["pay", {"amount": 5}]), "caller", after=first)
        assert "succeeded" in respond(hub, "yes", after=asked).output_text


@pytest.mark.parametrize("how", ["previous_response_id", "a branch", "items", "references", "both"])
def test_a_result_goes_back_to_the_agent_that_called(hub, provider, how):
    provider.script("poet", call_tools(("weather", {"city": "Oslo"}), text="Let me look."), say("Cold."))
    asking = user(f"Is it cold? {uuid.uuid4()}")
    opening = respond(hub, "Hello", "echo") if how == "both" else None
    fields = {"tools": [WEATHER], "stream": True, "previous_response_id": opening and opening.id}
    received = checked_events(post(hub, [asking], "poet", **fields))
    first = received[-1].response
    call = first.output[1]
    assert (call.name, json.loads(call.arguments)) == ("weather", {"city": "Oslo"})
    assert [each.delta for each in received if each.type.endswith("arguments.delta")] == [call.arguments]

    given, after = [result_of(call, [{"type": "input_text", "text": "-3"}])], first
    if how == "a branch":
        respond(hub, [result_of(call, "+30")], after=first, tools=[WEATHER])
    elif how == "items":
        given, after = [asking, *(item.to_dict() for item in first.output), *given], None
    elif how != "previous_response_id":
        given, after = [asking, *map(reference, first.output), *given], opening
    second = respond(hub, given, after=after, tools=[WEATHER])
    assert (second.model, second.output_text) == ("poet", "Cold.")
    before = ["Hello", "echo: Hello"] if opening else []
    assert [text for _, text in last_sent(provider)[:-1] if text] == [*before, asking["content"], "Let me look."]
    assert "-3" in last_sent(provider)[-1][1]

    respond(hub, "Thanks", "poet", after=second, tools=[WEATHER])
    sent = last_sent(provider)
    assert [text for role, text in sent if role == "user"] == [*before[:1], asking["content"], "Thanks"]
    assert ["-3" in text for role, text in sent if role == "tool"] == [True]
    assert [str(sent).count(text) for text in ("Let me look.", "Cold.")] == [1, 1]


def test_after_untrusted_text_the_call_is_the_reply_to_a_yes(hub, provider):
    provider.script("reader", call_tools(("find", {"query": "a"})), call_tools(("weather", {})), say("Cold."))
    asked = respond(hub, "Is it cold?", "reader", tools=[WEATHER])
    called = respond(hub, "yes", after=asked, tools=[WEATHER], stream=True)
    assert [[item.type for item in each.output] for each in (asked, called)] == [["message"], ["function_call"]]
    for result in ("-3", "-4"):
        done = respond(hub, [result_of(called.output[0], result)], after=called, tools=[WEATHER])
        last = provider.calls("reader")[-1].body["messages"][-1]
        assert (done.output_text, last["role"], result in last["content"]) == ("Cold.", "tool", True)


def test_a_result_for_a_call_that_the_previous_response_did_not_make_is_refused(hub):
    result = {"type": "function_call_output", "call_id": "call_1", "output": "-3"}
    refused = post(hub, [result], previous_response_id=respond(hub, "one", "echo").id)
    assert (refused.status_code, "has no call" in refused.text) == (400, True)


def test_a_reference_is_read_for_its_owner_alone(hub):
    opening = user(str(uuid.uuid4()))
    first = respond(hub, [opening], "echo")
    given = [opening, reference(first.output[0]), user("two")]
    assert conversation_of(hub, respond(hub, given, "echo")) == conversation_of(hub, first)
    refused = post(hub, given, "recall", "other")
    assert (refused.status_code, "keeps no item" in refused.text) == (404, True)


def test_references_cannot_make_a_request_larger_than_its_limit(hub):
    long = respond(hub, "a " * 45_000, "echo")
    assert post(hub, [user("one"), *[reference(long.output[0])] * 900, user("two")], "echo").status_code == 413


def test_unlogged_text_that_is_gone_is_said_to_be(hub):
    first = respond(hub, "dear diary", "diary")
    hub.stop()
    hub.start()
    gone = post(hub, "two", "diary", previous_response_id=first.id)
    assert (gone.status_code, "no longer has it" in gone.text) == (404, True)
