"""Where messages go while a remote task waits for an answer."""

import pytest

from agents.base import Message
from tests.agents.kinds.test_a2a_dialects import card, sent, status, task
from tests.support.hubs import access, ask, llm
from tests.support.upstream import say, stream

REMINDER = "far is still waiting for your answer to its question."
BUYING = ["Order a new monitor", "Buy ten chairs for the office", "Raise a purchase order", "I need to buy a desk"]
HELP = ["Reset my password", "My password has expired", "The VPN does not connect", "My printer is broken"]
POEMS = ["Write a poem about the sea", "Compose a sonnet", "A limerick please", "Write me a haiku"]
ELSEWHERE = "My password has expired"


@pytest.fixture
def start_asking(start_hub, upstream, with_encoder):
    upstream.script("GET far", card(f"{upstream.root}/far"))
    upstream.script("far", stream(status("INPUT_REQUIRED", "It costs 300. Please confirm.")), stream(task(a="Bought.")))
    upstream.script("helpdesk", say("Use the portal."))
    upstream.script("poet", say("Roses are red."))

    def start(**fields):
        far = {"name": "far", "kind": "a2a", "url": f"{upstream.root}/far", "examples": BUYING, **fields}
        return start_hub(far, llm("helpdesk", examples=HELP), llm("poet", examples=POEMS))

    return start


async def tell(hub, message, conversation="c", **fields):
    return await ask(hub, message, conversation=conversation, **fields)


async def routes(hub, upstream, messages, *before):
    """Return whom each message goes to, in a conversation of its own that has had a question and then `before`."""
    found = {}
    for number, message in enumerate(messages):
        upstream.script("far", stream(status("INPUT_REQUIRED", "It costs 300. Please confirm.")))
        for each in ("Order a new monitor", *before, message):
            record = await tell(hub, each, str(number))
        found[message] = record.parts[0].intent.agent
    return found


async def test_the_next_message_goes_to_the_task_unless_it_plainly_turns_elsewhere(start_asking, upstream):
    expected = {
        "yes please, my password is also expired": "far",
        "yes please my password is also expired": "far",
        "No. My password has expired": "far",
        "Approved, and my password has expired too": "far",
        "Sounds good to me. My password has expired": "far",
        "Friday": "far",
        "cost centre 4410": "far",
        "approve": "far",
        "Is that with tax?": "far",
        "Only if it can be delivered before the end of the month to the Leeds site": "far",
        ELSEWHERE: "helpdesk",
        "How do I reset my password?": "helpdesk",
        "Actually, my password has expired": "helpdesk",
        "By the way, how do I reset my password?": "helpdesk",
        "I forgot my password and can't log in": "helpdesk",
        "Write a poem about autumn": "poet",
    }
    assert await routes(await start_asking(), upstream, expected) == expected


async def test_after_another_subject_only_what_reads_as_an_answer_goes_to_the_task(start_asking, upstream):
    expected = {
        "yes": "far",
        "yes, go ahead": "far",
        "Friday": "far",
        "Go ahead and buy the monitor": "far",
        "make it shorter": "poet",
        "ok, write a poem about the sea": "poet",
        ELSEWHERE: "helpdesk",
    }
    found = await routes(
        await start_asking(), upstream, [*expected, "thanks", "ok thanks"], "Write a poem about autumn"
    )
    assert "far" not in (found.pop("thanks"), found.pop("ok thanks"))
    assert found == expected


async def test_a_task_that_is_left_waiting_is_named_and_gets_the_bare_answer_later(start_asking, upstream):
    hub = await start_asking(share_history=True)
    await tell(hub, "Order a new monitor")
    assert (await tell(hub, ELSEWHERE)).response == f"{REMINDER}\n\nUse the portal."
    assert (await tell(hub, "yes")).response == "Bought."
    assert (sent(upstream)[1]["taskId"], sent(upstream)[1]["parts"]) == ("t", [{"text": "yes"}])
    await tell(hub, "Order a new monitor")
    assert ELSEWHERE in sent(upstream)[2]["parts"][0]["text"]
    assert (await tell(hub, ELSEWHERE)).response == "Use the portal."


async def test_a_yes_to_another_agents_question_does_not_answer_the_task(start_asking, upstream):
    upstream.script("helpdesk", say("Shall I reset it?"))
    hub = await start_asking()
    for message in ("Order a new monitor", ELSEWHERE):
        await tell(hub, message)
    assert (await tell(hub, "yes")).parts[0].agent == "helpdesk"


async def test_reminders_end_and_the_task_can_still_be_named(start_asking, upstream):
    hub = await start_asking()
    await tell(hub, "Order a new monitor")
    assert [REMINDER in (await tell(hub, ELSEWHERE)).response for _ in range(4)] == [True, True, True, False]
    assert (await tell(hub, "yes")).parts[0].agent == "helpdesk"
    await tell(hub, "yes", agent="far")
    assert sent(upstream)[-1]["taskId"] == "t"


@pytest.mark.parametrize("kept", [100, 2], ids=["whole", "trimmed"])
async def test_a_client_with_its_own_history_reaches_the_task(start_asking, upstream, kept):
    hub, history = await start_asking(), []
    for message in ("Order a new monitor", ELSEWHERE, "yes"):
        record = await ask(hub, message, history=history[-kept:])
        history += [Message("user", message), Message("assistant", record.response)]
    assert history[3].text.startswith(REMINDER)
    assert sent(upstream)[-1]["taskId"] == "t"


@pytest.mark.parametrize("is_stateless", [False, True])
async def test_no_other_agent_hears_that_a_private_one_waits(start_asking, upstream, is_stateless):
    hub, history = await start_asking(private=True), []
    for message in ("Order a new monitor", ELSEWHERE, "Reset my password"):
        record = await (ask(hub, message, history=list(history)) if is_stateless else tell(hub, message))
        history += [Message("user", message), Message("assistant", record.response)]
    assert REMINDER in record.response
    assert "still waiting" not in str([call.body for call in upstream.calls("helpdesk")])


async def test_a_reply_in_a_set_format_has_no_reminder(start_asking, upstream):
    upstream.script("helpdesk", say("{}"))
    hub = await start_asking()
    await tell(hub, "Order a new monitor")
    assert (await tell(hub, ELSEWHERE, parameters={"response_format": {"type": "json_object"}})).response == "{}"


async def test_a_caller_who_has_lost_access_neither_reaches_the_task_nor_hears_of_it(start_asking, upstream):
    hub, narrowed = await start_asking(), access(agents=frozenset({"helpdesk"}))
    await tell(hub, "Order a new monitor")
    for message in ("yes", ELSEWHERE):
        assert "far" not in (await tell(hub, message, by=narrowed)).response
    assert len(sent(upstream)) == 1


async def test_the_answer_reaches_an_id_of_an_agent_that_is_not_routed(start_asking, upstream):
    hub = await start_asking(routed=False, pattern="far-[0-9]+")
    await tell(hub, "Order a new monitor", agent="far-7")
    assert (await tell(hub, "Friday")).response == "Bought."
    assert sent(upstream)[-1]["taskId"] == "t"
