import pytest

from agents.support import database
from routing.learning.inbox import inbox
from routing.learning.uncovered import uncovered_subjects
from tests.support.hubs import ask, python

CANTEEN = [
    "What is on the canteen menu today?",
    "When does the canteen open?",
    "Does the canteen have vegan food?",
    "Can I pay by card in the canteen?",
    "Is the canteen closed on Friday?",
]
PARKING = ["Where can I get a parking permit?", "My parking permit has expired"]


@pytest.mark.parametrize("with_encoder", [False, True])
async def test_unmatched_messages_are_grouped_by_subject_largest_first(start_hub, request, with_encoder):
    encoder = request.getfixturevalue("encoder") if with_encoder else None
    hub = await start_hub(python("echo", keywords=["echo"]))
    for message in (*PARKING, PARKING[0], *CANTEEN, "How tall do giraffes grow?", "echo the canteen", "Wifi?", "wifi"):
        await ask(hub, message)
    subjects = uncovered_subjects(await database.run(inbox), encoder)
    assert [({item.text for item in each.items}, each.size) for each in subjects] == [
        (set(CANTEEN), 5),
        (set(PARKING), 3),
        ({"wifi"}, 2),
    ]
