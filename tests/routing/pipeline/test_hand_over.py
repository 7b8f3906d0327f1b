import json

import pytest

from agents.support import database
from routing.files.uploads import decode_upload
from routing.models import Conversation, Exchange, StoredFile, ToolCall
from routing.request.request import Door, HubRequest
from tests.routing.marks import office
from tests.routing.pipeline import colleagues  # noqa: F401
from tests.support.hubs import access, ask, llm, logged, python, rows
from tests.support.upstream import call_tools, error, say, whole

TO_HR = call_tools(("hand_over", {"agent": "hr"}), text="That is for HR, and I say they owe you a raise.")
TOOLS = ["read_inbox", "count_words", "mail"]


def route(reply):
    return [(part.intent.agent, part.intent.stage, part.outcome) for part in reply.parts]


def offered(received):
    tools = {each["function"]["name"]: each["function"]["parameters"] for each in received.body.get("tools", [])}
    return tools["hand_over"]["properties"]["agent"]["enum"] if "hand_over" in tools else []


async def test_the_receiver_answers_in_the_same_reply_from_the_users_own_words(start_hub, upstream, spans):
    upstream.script("helpdesk", TO_HR)
    hub = await start_hub(llm("helpdesk", hands_over_to=["hr"]), llm("hr"))
    reply = await ask(hub, "Where is my payslip?", agent="helpdesk")

    assert route(reply) == [("helpdesk", "named", "handed_over"), ("hr", "hand_over", "answered")]
    assert reply.response.endswith("a raise.\n\nhr speaking")
    assert upstream.calls("hr")[0].body["messages"] == [{"role": "user", "content": "Where is my payslip?"}]
    decision = await logged(reply)
    assert (decision.intent, decision.agent, decision.outcome) == ("helpdesk", "hr", "answered")
    assert [span.attributes.get("hub.handed_to") for span in spans() if "invoke_agent" in span.name] == ["hr", None]


@pytest.mark.parametrize("routed", [True, False])
async def test_the_receiver_keeps_the_conversation(start_hub, upstream, routed):
    upstream.script("helpdesk", TO_HR)
    hub = await start_hub(
        llm("helpdesk", hands_over_to=["hr"], examples=["my laptop will not start", "reset my password"]),
        llm("hr", routed=routed, examples=["how much leave do I have", "where is my contract"]),
    )
    await ask(hub, "Where is my payslip?", agent="helpdesk", conversation="c")
    replies = [await ask(hub, text, conversation="c") for text in ("And the one before it?", "Why?")]
    assert [reply.parts[0].agent for reply in replies] == ["hr", "hr"]


async def test_the_request_counts_as_inferred(start_hub, upstream, tell):
    upstream.script("helpdesk", TO_HR)
    upstream.script("hr", call_tools(("mail", {"to": "payroll"})), say("Sent."))
    hub = await start_hub(llm("helpdesk", hands_over_to="all"), llm("hr", tools=["mail"]))
    question = await tell(hub, "helpdesk", "Where is my payslip?")
    assert (question.outcome, office.sent) == ("awaiting_approval", [])
    assert ((await tell(hub, "helpdesk", "yes")).response, office.sent) == ("Sent.", ["payroll"])


async def test_a_message_is_handed_over_at_most_twice(start_hub):
    chain = [python(name, "relay", hands_over_to=[after]) for name, after in zip("abc", "bcd", strict=True)]
    reply = await ask(await start_hub(*chain, python("d", "relay")), agent="a")
    assert ([part.agent for part in reply.parts], reply.response) == (["a", "b", "c"], "It stops here.")


async def test_none_goes_back_even_through_a_stand_in(start_hub, upstream):
    upstream.script("broken", error(500))
    hub = await start_hub(
        python("a", "relay", hands_over_to=["b"]),
        python("b", "relay", hands_over_to=["a"]),
        python("c", "relay", hands_over_to=["broken"]),
        llm("broken", stand_in="c"),
    )
    assert [part.agent for part in (await ask(hub, agent="a")).parts] == ["a", "b"]
    assert route(await ask(hub, agent="c"))[1:] == [("broken", "hand_over", "unavailable")]


async def test_a_model_that_has_acted_is_told_to_answer_itself(start_hub, upstream, tell):
    upstream.script("helpdesk", call_tools(("hand_over", {"agent": "hr"}), ("mail", {"to": "a"})), say("Done."))
    hub = await start_hub(llm("helpdesk", tools=["mail"], hands_over_to=["hr"]), llm("hr"))
    reply = await tell(hub, "helpdesk", "Go", "Thanks")
    assert (route(reply), office.sent, upstream.refused) == ([("helpdesk", "named", "answered")], ["a"], [])
    assert "work on it has already begun" in json.dumps(upstream.calls("helpdesk")[1].body)


@pytest.mark.parametrize(
    ("message", "side_effects", "is_reached"),
    [("to far", None, True), ("inbox far", None, False), ("inbox far", False, True), ("act far", False, False)],
)
async def test_no_action_and_no_outside_content_leads_to_a_remote_agent_that_may_act(
    start_hub, upstream, tell, message, side_effects, is_reached
):
    upstream.script("far", whole({"response": "Far here."}))
    far = {"name": "far", "kind": "http", "url": f"{upstream.root}/far", "side_effects": side_effects}
    reply = await tell(await start_hub(python("passer", tools=TOOLS, hands_over_to="all"), far), "passer", message)
    assert (bool(upstream.calls("far")), reply.outcome) == (is_reached, "answered" if is_reached else "refused")


async def test_nor_does_outside_content_lead_to_such_a_stand_in(start_hub, upstream, tell):
    upstream.script("hr", error(500))
    far = {"name": "far", "kind": "http", "url": f"{upstream.root}/far"}
    hub = await start_hub(python("passer", tools=TOOLS, hands_over_to=["hr"]), llm("hr", stand_in="far"), far)
    assert ((await tell(hub, "passer", "inbox hr")).outcome, upstream.calls("far")) == ("unavailable", [])


async def test_an_agent_that_the_caller_may_not_use_is_neither_offered_nor_reached(start_hub, upstream):
    upstream.script("helpdesk", TO_HR, say("I cannot."))
    hub = await start_hub(llm("helpdesk", hands_over_to="all"), llm("hr"), llm("it"), llm("off", enabled=False))
    await ask(hub, agent="helpdesk", by=access(agents=frozenset(["helpdesk", "it", "off"])))
    assert (offered(upstream.calls("helpdesk")[0]), upstream.calls("hr")) == (["it"], [])


async def test_neither_a_private_agent_nor_its_stand_in_hands_over(start_hub, upstream):
    upstream.script("counsel", error(500))
    hub = await start_hub(
        llm("counsel", private=True, hands_over_to=["hr"], stand_in="helpdesk"),
        llm("helpdesk", hands_over_to=["hr"]),
        llm("hr"),
    )
    await ask(hub, agent="counsel")
    assert [offered(upstream.calls(name)[0]) for name in ("counsel", "helpdesk")] == [[], []]


async def test_what_is_handed_to_a_private_agent_is_shown_to_no_other_afterwards(start_hub, upstream, tell):
    upstream.script("helpdesk", TO_HR)
    hub = await start_hub(llm("helpdesk", hands_over_to=["hr"]), llm("hr", private=True), llm("writer"))
    await tell(hub, "helpdesk", "Where is my payslip?")
    await tell(hub, "writer", "Write a poem")
    assert upstream.calls("writer")[0].body["messages"] == [{"role": "user", "content": "Write a poem"}]


async def test_what_is_handed_to_an_unlogged_agent_is_in_no_row_afterwards(start_hub, upstream, tell):
    hub = await start_hub(
        python("passer", tools=TOOLS, hands_over_to=["hr"], accepts=["text/*"]),
        llm("hr", log_text=False, accepts=["text/*"]),
    )
    page = Door("page", carries_files=True, shows_conversation=True)
    files = [decode_upload("file", "payslip.txt", "text/plain", "aGk=")]
    reply = await hub.handle(
        HubRequest(tell.access, "count my payslip hr", page, agent="passer", files=files)
    ).collect()

    stored = [await database.run(list, model.objects.values()) for model in (ToolCall, Exchange, Conversation)]
    assert all(stored)
    assert "payslip" not in str([stored, vars(await logged(reply))])
    assert await rows(StoredFile.objects) == []
    assert (await hub.services.files.read(reply.sent_files[0].info())).data == b"hi"
