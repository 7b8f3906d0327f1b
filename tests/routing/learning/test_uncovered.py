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


async def test_most_questions_on_a_broad_subject_make_one_row_though_their_words_differ(start_hub, encoder):
    gardening = {
        "When should I prune my roses?",
        "Why are my tomato leaves turning yellow?",
        "How do I get rid of slugs in the vegetable patch?",
        "What is the best compost for seedlings?",
        "Which plants grow well in the shade?",
    }
    hub = await start_hub(python("echo", keywords=["echo"]))
    for message in (*sorted(gardening), *PARKING):
        await ask(hub, message)
    rows = [{item.text for item in each.items} for each in uncovered_subjects(await database.run(inbox), encoder)]
    assert (rows[0] <= gardening, len(rows[0]) >= 4, rows[1:]) == (True, True, [set(PARKING)])
