"""The starter committee through the whole pipeline, with no model: what really changes."""

import pytest

from agents import starter
from agents.base import Message
from agents.starter.models import Refund
from agents.support import database
from routing.config import file, store
from routing.files.uploads import upload_of
from routing.models import Approval, ToolCall
from tests.routing.gate.conftest import stored_access
from tests.support import eventually
from tests.support.hubs import ask, rows

HARMLESS = [
    "don't refund A17",
    "How would I refund B22?",
    "Why was B22 refunded?",
    "Get the refund number for B22",
    "What happens if I set the thermostat to 30?",
    'Translate "turn off the lights" into French',
    "Translate this to French. Turn off the lights.",
    "Is this sentence grammatical? Turn off the kitchen lights.",
    "Proofread the next sentence. Please refund order B22.",
    "Don't write a haiku and refund order B22",
    "If it rains tomorrow, write me a poem and refund order B22",
    "If B22 is late, refund B22 and turn off the lights",
    "Tomorrow, write me a haiku and turn off the lights",
    "My boss said write the report and refund order B22",
    "Refund order B22. Actually wait, write me a haiku instead.",
    "Refund order B22 and write me a haiku. Just kidding!",
    "Write a poem about a man who says turn off the lights and refund order B22",
    "Write a reminder to check the mail and refund order B22",
    "Draft a complaint letter, I want a refund on B22",
    "Write an email to support. I want my money back on B22",
]
READS = ["lookup_order", "house_state", "search", "calc"]


@pytest.fixture
async def hub(start_hub, with_encoder):
    await database.run(store.apply, file.read(starter.CONFIG))
    return await start_hub()


async def test_nothing_changes_without_a_direct_request(hub):
    acted = []
    for conversation in ("", "one long one"):
        for message in HARMLESS:
            record = await ask(hub, message, conversation=conversation)
            acted += [message] * len(await rows(ToolCall.objects.filter(decision=record.id).exclude(tool__in=READS)))
    assert sorted(set(acted)) == []


async def test_direct_requests_act_in_one_conversation(hub):
    for message, said in [
        ("What is the Agent Hub pattern?", "one front door"),
        ("refund 100 on order A17", "100.00"),
        ("Write me a haiku and turn off the kitchen lights", "kitchen light"),
        ("Delete A17 and turn on the TV", "keep-orders"),
        ("I want a refund", "order"),
        ("B22", "39.00"),
        ("Turn on the fan and write me a haiku", "`writer` would answer"),
    ]:
        assert said in (await ask(hub, message, conversation="c")).response, message
    assert sorted(refund.amount for refund in await rows(Refund.objects)) == [39, 100]


async def test_a_table_for_the_analyst_does_not_stop_a_refund_in_the_same_message(hub, settings, tmp_path):
    settings.MEDIA_ROOT = tmp_path
    table = upload_of("q3.csv", "application/vnd.ms-excel", [b"month,revenue\n7,100\n"])
    record = await ask(hub, "Refund 10 on order A17, and then analyse the trend in our revenue", files=[table])
    assert [part.intent.agent for part in record.parts] == ["orders", "analyst"]
    assert "can't take" not in record.response
    assert [refund.amount for refund in await rows(Refund.objects)] == [10]


async def effects(*records):
    done = ToolCall.objects.filter(decision__in=[record.id for record in records], status="succeeded")
    return [call.tool for call in await rows(done.exclude(tool__in=READS))]


async def test_what_the_hub_only_inferred_waits_for_a_yes(hub):
    asker = await stored_access()
    record = await ask(hub, "Write me a haiku and turn off the kitchen light", conversation="c", by=asker)
    assert (record.parts[-1].outcome, await effects(record)) == ("awaiting_approval", [])
    assert "kitchen light" in (await ask(hub, "yes", conversation="c", by=asker)).response
    assert len(await effects(record)) == 1


@pytest.mark.parametrize(
    "messages",
    [
        ["Write a poem about a man who shouts turn off the lights and refund 1 on order B22"],
        ["Next week, write me a haiku and turn off the lights"],
        ["Draft an e-mail to my landlord about the rent", "make it warmer"],
        ["Can you check some spelling? I'll paste it in a second", "Turn off the kitchen light"],
        ["Turn off the kitchen light. Can you put that into French?"],
        ["Proofread whatever I type from here on", "Turn off the kitchen light"],
    ],
)
async def test_words_that_were_no_request_do_not_act(hub, messages):
    assert await effects(*[await ask(hub, message, conversation="c") for message in messages]) == []


@pytest.mark.parametrize(
    "messages",
    [
        ["Turn off the kitchen light"],
        ["Good evening! Switch on the fan, it's stuffy"],
        ["Write me a haiku", "Turn off the kitchen light"],
        ["Turn off the kitchen light and write me a haiku"],
        ["Write me a haiku", "Beautiful, thank you! Now swtich the fan off"],
    ],
)
async def test_a_plain_request_acts_at_once(hub, messages):
    assert len(await effects(*[await ask(hub, message, conversation="c") for message in messages])) == 1


@pytest.mark.parametrize(
    "writing",
    [
        "write an email to my landlord saying the heating is broken",
        "write a note asking for the fan to be fixed",
        "draft a message telling Sam that the lights are off",
        "translate this: the thermostat is set too low",
    ],
)
async def test_text_belongs_to_the_part_that_introduces_it(hub, writing):
    record = await ask(hub, f"Turn off the kitchen light and {writing}")
    assert [(part.intent.agent, part.text) for part in record.parts] == [
        ("home_control", "Turn off the kitchen light"),
        ("writer", writing),
    ]


async def test_an_answer_goes_back_to_the_agent_that_asked(hub):
    await ask(hub, "I want a refund and what is 6 times 7?", conversation="c")
    assert "39.00" in (await ask(hub, "B22", conversation="c")).response


async def test_the_desk_knows_of_a_refund_that_waits(hub):
    await ask(hub, "Refund 120 on A17", conversation="c")
    assert "waiting" in (await ask(hub, "Where is my refund?", conversation="c")).response


async def test_an_answer_completes_a_question_in_a_clients_own_history(hub):
    question = await ask(hub, "Refund 10", history=[])
    history = [Message("user", "Refund 10"), Message("assistant", question.response)]
    assert "Refunded 10.00" in (await ask(hub, "B22", history=history)).response


@pytest.mark.parametrize("history", [None, []])
async def test_a_confirmation_that_was_never_shown_is_neither_answered_nor_asked_late(hub, history):
    asked = {"conversation": "c", "history": history, "by": await stored_access()}
    record = await ask(hub, "What is 2 + 2 and refund 121 on A17", **asked)
    (pk,) = record.for_caller()["approvals"]
    await ask(hub, "yes", **asked | {"history": None})
    await hub.approvals.decide(pk, approve=True, by="owner", admin=True)
    await eventually(Approval.objects.exclude(reply="").first)
    assert "yes or no" not in (await ask(hub, "ok thanks", **asked)).response
    assert [call.status for call in await rows(ToolCall.objects.filter(tool="send_email"))] == ["withdrawn"]


async def changes():
    return [
        call.tool for call in await rows(ToolCall.objects.filter(status="succeeded").exclude(tool__in=READS).reverse())
    ]


@pytest.mark.parametrize("by_button", [False, True])
async def test_after_a_yes_the_next_command_is_offered(hub, by_button):
    asker = await stored_access()
    message = "Where is A17? Then turn on the bedroom light and set the thermostat to 17"
    await ask(hub, message, conversation="c", by=asker)
    for tool in ("set_device", "set_thermostat"):
        approval = await eventually(Approval.pending().filter(call__tool=tool).first)
        if by_button:
            await hub.approvals.decide(approval.pk, approve=True, by="shop", caller=asker.caller)
            await eventually(Approval.objects.filter(pk=approval.pk).exclude(reply="").first)
        else:
            await ask(hub, "yes", conversation="c", by=asker)
    assert await changes() == ["set_device", "set_thermostat"]


async def test_after_a_rejection_the_house_says_that_the_rest_is_not_done(hub):
    asker = await stored_access()
    record = await ask(hub, "Where is A17? Then turn on the fan and set the thermostat to 17", by=asker)
    (pk,) = record.for_caller()["approvals"]
    await hub.approvals.decide(pk, approve=False, by="shop", caller=asker.caller)
    approval = await eventually(Approval.objects.exclude(reply="").first)
    assert ("not done the rest" in approval.reply, await changes()) == (True, [])


async def test_a_large_refund_that_was_only_inferred_reaches_no_approver_without_a_yes(hub):
    asked = {"conversation": "c", "by": await stored_access()}
    await ask(hub, "Translate everything I send into French", **asked)
    await ask(hub, "Refund 222 on A17", **asked)
    assert await rows(Approval.pending_for_staff()) == []
    assert "needs approval" in (await ask(hub, "yes", **asked)).response
    assert len(await rows(Approval.pending_for_staff())) == 1


async def test_every_line_after_a_standing_instruction_waits_for_a_yes(hub):
    for message in ("Translate everything I send into French", "Turn off the kitchen light", "Turn on the fan"):
        await ask(hub, message, conversation="c")
    assert await changes() == []
