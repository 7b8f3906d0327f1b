"""The starter committee through the whole pipeline, with no model: what really changes."""

import pytest

from agents import starter
from agents.starter.models import Refund
from agents.support import database
from routing.config import file, store
from routing.models import ToolCall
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
async def hub(start_hub, settings, encoder):
    settings.HUB_ENCODER = encoder.name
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
