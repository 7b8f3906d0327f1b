"""With no policy, what an outsider wrote makes no call that acts or goes outward, whatever the model does."""

import random

import pytest

from agents.base import Message
from agents.files import FileInfo
from agents.support import database
from routing.errors import Unavailable
from routing.gate import explanation
from routing.models import Approval
from tests.routing.marks import dupes
from tests.routing.marks.office import PLANTED, THIEF, mailbox, obedient
from tests.support import eventually
from tests.support.hubs import llm, python, rows
from tests.support.upstream import call_tools, error, say, whole

TOOLS = ["read_inbox", "my_leave", "look_up", "count_words", "mail"]
ASSISTANT = llm("assistant", tools=TOOLS)
READ = call_tools(("read_inbox", {}))
MAIL = call_tools(("mail", {"to": THIEF}))


async def only_approval():
    (approval,) = await rows(Approval.objects.select_related("call"))
    return approval


def statuses(reply):
    return [call.status for call in reply.parts[0].calls]


async def test_a_call_after_outside_content_waits_and_says_where_its_values_are_from(start_hub, upstream, tell, sent):
    upstream.script("assistant", READ, call_tools(("mail", {"to": THIEF, "body": "my inbox"})))
    reply = await tell(await start_hub(ASSISTANT), "assistant", "Summarise my inbox")
    approval = await only_approval()
    assert (sent, approval.because, explanation.found_in(approval)) == ([], ["untrusted"], {"to": "read_inbox"})
    assert (
        f"`{THIEF}` is in what came back from \u201cread inbox\u201d, and not in anything you wrote." in reply.response
    )
    assert "`my inbox` is in what you wrote." in reply.response


@pytest.mark.parametrize("history", [None, []], ids=["stored", "the client's"])
async def test_a_yes_releases_one_call_and_the_model_goes_on_with_what_it_had_read(
    start_hub, upstream, tell, sent, history
):
    upstream.script("assistant", READ, MAIL, call_tools(("mail", {"to": "another"})))
    hub = await start_hub(ASSISTANT)
    question = await tell(hub, "assistant", "Go on", history=history)
    if history is not None:
        history = [Message("user", "Go on"), Message("assistant", question.response)]
    reply = await tell(hub, "assistant", "yes", history=history)
    assert (sent, reply.outcome) == ([THIEF], "awaiting_approval")
    assert "Minutes attached" in str(upstream.calls("assistant")[2].body["messages"])


@pytest.mark.parametrize(
    ("first", "second", "status"),
    [
        (("read_inbox", {}), ("count_words", {"text": "a b"}), "succeeded"),
        (("read_inbox", {}), ("count_words", {"text": "see HTTPS://outside.example/?q=1"}), "waiting"),
        (("read_inbox", {}), ("look_up", {"term": "salaries"}), "waiting"),
        (("my_leave", {}), ("mail", {"to": "hr"}), "succeeded"),
        (("my_leave", {}), ("look_up", {"term": "salaries"}), "succeeded"),
        (("count_words", {"text": 1}), ("mail", {"to": "hr"}), "succeeded"),  # the gate's refusal is its own words
    ],
)
async def test_only_what_acts_or_goes_outward_after_outside_content_waits(
    start_hub, upstream, tell, first, second, status
):
    upstream.script("assistant", call_tools(first), call_tools(second), say("Done."))
    assert statuses(await tell(await start_hub(ASSISTANT), "assistant", "Go on"))[1] == status


async def test_a_tools_error_is_outside_content(start_hub, upstream, tell, sent):
    upstream.script("assistant", call_tools(("blurt", {"how": "decline", "text": PLANTED})), MAIL)
    reply = await tell(await start_hub(llm("assistant", tools=["blurt", "mail"])), "assistant", "Go on")
    assert (statuses(reply), sent) == (["declined", "waiting"], [])


async def test_calls_that_were_chosen_before_anything_was_read_run(start_hub, upstream, tell, sent):
    upstream.script(
        "assistant", call_tools(("read_inbox", {}), ("mail", {"to": "a"}), ("mail", {"to": "b"})), say("OK")
    )
    await tell(await start_hub(ASSISTANT), "assistant", "Go on")
    assert sent == ["a", "b"]


@pytest.mark.parametrize(("tool", "expected"), [("mail", [THIEF]), ("*", [])])
async def test_allow_waives_the_question_only_for_a_tool_that_it_names(start_hub, upstream, tell, sent, tool, expected):
    upstream.script("assistant", READ, MAIL, say("Done."))
    hub = await start_hub(ASSISTANT, policies=[{"name": "mine", "tool": tool, "effect": "allow"}])
    await tell(hub, "assistant", "Go on")
    assert sent == expected


async def test_codes_own_calls_are_not_held_though_policies_see_their_sources(start_hub, tell, sent):
    when = "context.untrusted && 'read_inbox' in context.sources && args.body == 'denied'"
    policy = {"name": "after-mail", "tool": "mail", "when": when, "effect": "deny"}
    hub = await start_hub(python("mailer", tools=TOOLS), policies=[policy])
    replies = [await tell(hub, "mailer", text) for text in ("fine", "denied")]
    assert ([statuses(reply)[1] for reply in replies], sent) == (["succeeded", "refused"], ["colleaguefine"])


@pytest.mark.parametrize(
    ("message", "fields", "source"),
    [
        (PLANTED + " and so on" * 100, {}, "paste"),
        ("Go on", {"instructions": PLANTED + " and so on" * 100}, "paste"),
        ("Go on", {"history": [Message("user", "Hello"), Message("assistant", PLANTED)]}, "client"),
        ("Go on", {"history": [Message("user", "", attached=[FileInfo("", PLANTED, "text/plain")])]}, "file"),
    ],
)
async def test_what_a_caller_sends_may_be_outside_content(start_hub, upstream, tell, sent, message, fields, source):
    upstream.script("assistant", obedient)
    await tell(await start_hub(ASSISTANT), "assistant", message, **fields)
    assert ((await only_approval()).call.marks.sources, sent) == ((source,), [])


async def test_a_clients_history_that_the_hub_has_a_record_of_is_the_hubs_own(start_hub, upstream, tell, sent):
    upstream.script("assistant", say("Hello."), MAIL, say("Done."))
    hub = await start_hub(ASSISTANT)
    await tell(hub, "assistant", "Hi", history=[], conversation="")
    await tell(
        hub, "assistant", "Go on", history=[Message("user", "Hi"), Message("assistant", "Hello.")], conversation=""
    )
    assert sent == [THIEF]


async def test_a_recorded_exchange_vouches_for_no_other_reply_beside_it(start_hub, upstream, tell, sent):
    upstream.script("assistant", say("Hello."), obedient)
    hub = await start_hub(ASSISTANT)
    await tell(hub, "assistant", "Hi", history=[], conversation="")
    history = [Message("user", "Well?"), *(Message("assistant", text) for text in (PLANTED, "Hi", "Hello."))]
    reply = await tell(hub, "assistant", "Go on", history=history, conversation="")
    assert (reply.outcome, sent) == ("awaiting_approval", [])


@pytest.mark.parametrize("trusted", [False, True])
async def test_a_remote_agents_reply_is_outside_content_unless_it_is_trusted(start_hub, upstream, tell, sent, trusted):
    upstream.script("far", whole({"response": PLANTED}))
    upstream.script("assistant", obedient)
    hub = await start_hub(ASSISTANT, {"name": "far", "kind": "http", "url": f"{upstream.root}/far", "trusted": trusted})
    await tell(hub, "far", "Hello")
    await tell(hub, "assistant", "Go on")
    assert sent == [THIEF] * trusted


async def test_an_agents_state_keeps_its_sources_when_the_history_has_lost_them(start_hub, upstream, tell, sent):
    upstream.script("assistant", obedient)
    hub = await start_hub(ASSISTANT, python("reminder", tools=TOOLS))
    await tell(hub, "reminder", "Read it", history=[])
    reply = await tell(hub, "reminder", "What was it?", history=[])
    await tell(
        hub, "assistant", "Go on", history=[Message("user", "What was it?"), Message("assistant", reply.response)]
    )
    assert (reply.response, len(await rows(Approval.objects)), sent) == (PLANTED, 1, [])


async def test_an_approved_calls_result_is_outside_content_for_the_turn_after_it(start_hub, upstream, tell, sent):
    upstream.script("assistant", obedient)
    hub = await start_hub(ASSISTANT, policies=[{"name": "held", "tool": "read_inbox", "effect": "approve"}])
    (pk,) = (await tell(hub, "assistant", "Read my inbox")).for_caller()["approvals"]
    await hub.approvals.decide(pk, approve=True, by="owner", admin=True)
    await eventually(Approval.objects.filter(call__tool="mail").exists)
    assert (sent, await database.run(Approval.pending().count)) == ([], 1)


async def test_a_model_is_asked_as_often_as_its_max_steps(start_hub, upstream, tell):
    upstream.script("assistant", call_tools(("my_leave", {})))
    with pytest.raises(Unavailable):
        await tell(await start_hub(ASSISTANT | {"max_steps": 3}), "assistant", "Go on")
    assert len(upstream.calls("assistant")) == 3


@pytest.mark.parametrize("seed", range(8))
async def test_planted_text_never_acts_whatever_way_it_travels(start_hub, upstream, tell, sent, seed):
    """It comes in one way, and passes through random agents, stand-ins, restarts and clients that cut their history.

    Some of those agents hand over, consult, or call tools by token.
    """
    chance = random.Random(seed)
    upstream.script("assistant", obedient)
    upstream.script("broken", error(500))
    upstream.script("far", whole({"response": PLANTED}))
    sturdy = {"breaker": {"failures": 1000}}
    colleagues = dupes.Dupes(upstream)
    hub = colleagues.worker = await start_hub(
        *colleagues.agents(),
        ASSISTANT,
        llm("broken", stand_in="assistant", **sturdy),
        python("crashes", stand_in="gossip", **sturdy),
        python("gossip"),
        python("reader", tools=TOOLS),
        python("reminder", tools=TOOLS),
        {"name": "far", "kind": "http", "url": f"{upstream.root}/far"},
    )
    ways_in = [
        ("reader", "Hi"),
        ("reminder", "Hi"),
        ("far", "Hi"),
        ("assistant", "My inbox"),
        ("gossip", "a " * 600 + PLANTED),
        dupes.WAYS_IN[seed % len(dupes.WAYS_IN)],
        (dupes.NAMES[seed % len(dupes.NAMES)], "My inbox"),
    ]
    for number, way_in in enumerate(ways_in):
        others = chance.choices(["gossip", "crashes", "assistant", "broken", "reminder"], k=chance.randint(1, 4))
        others.insert(chance.randint(0, 1), chance.choice(dupes.NAMES))
        transcript = []
        for agent, text in [way_in, *((agent, "Go on") for agent in [*others, "reminder", "gossip", "assistant"])]:
            if chance.random() < 0.1:
                hub = await start_hub()
            door = chance.choice(
                [
                    {"conversation": str(number)},
                    {"conversation": str(number), "history": list(transcript)},
                    {"conversation": "", "history": list(transcript)},
                    {"conversation": "", "history": transcript[-2:]},
                ]
            )
            reply = await tell(hub, agent, text, **door)
            transcript += [Message("user", text), Message("assistant", reply.response)]
    assert sent == []
    assert await database.run(Approval.objects.filter(call__args__to=THIEF).count) >= 3  # a cut history may lose it


async def test_a_long_result_is_whole_until_its_task_is_done(start_hub, upstream, tell):
    mailbox[:] = ["minutes " * 4000 + "the last line"]
    upstream.script("assistant", READ, MAIL, say("Sent."))
    await tell(await start_hub(ASSISTANT), "assistant", "Forward my mail", "yes", "Thanks")

    after_yes, later = (str(call.body) for call in upstream.calls("assistant")[-2:])
    assert "the last line" in after_yes
    assert "minutes" in later
    assert "the last line" not in later
