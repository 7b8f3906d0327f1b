import random
import uuid
from collections import Counter

import pytest

from routing.classify.calibration import estimate_drift, log_odds
from routing.classify.examples import Forecast, identity
from routing.classify.local import fit
from routing.config.schema import Config
from routing.config.snapshot import Snapshot
from routing.learning.verdicts.contributors import over_their_share
from routing.learning.verdicts.selection import LeftOut, Selection
from routing.models import LearnedExample
from tests.routing.classify.test_local import synthetic
from tests.support.hubs import SERVICE, python

NEXT = {"a": "b", "b": "c", "c": "a"}


@pytest.fixture
def snapshot(db):
    described = {topic: " ".join(text for text, label in synthetic(3, 0) if label == topic) for topic in "abc"}
    SERVICE.apply(Config.parse({"agents": [python(name, "echo", description=described[name]) for name in "abc"]}))
    return Snapshot.load()


def with_examples(written):
    agents = [python(name, "echo", examples=[text for text, agent in written if agent == name]) for name in "abc"]
    SERVICE.apply(Config.parse({"agents": agents}))
    return Snapshot.load()


def verdicts(snapshot, owner, judged):
    return [
        LearnedExample(uuid.uuid4(), owner=owner, text=text, digest=identity(text), agent=agent, roster=snapshot.roster)
        for text, agent in judged
    ]


def select(snapshot, new, live=()):
    selection = Selection(snapshot, None, live, new)
    selection.run(fit(snapshot.examples, None), dropped=())
    return selection


def supplied(selection):
    return Counter(row.owner for row in selection.kept())


def test_one_key_may_supply_everything(snapshot):
    assert supplied(select(snapshot, verdicts(snapshot, "key:1:", synthetic(100, 1)))) == {"key:1:": 300}


@pytest.mark.parametrize("flooder", ["login:99:", "key:99:", "key:99:user-{}"])
def test_among_several_one_key_or_person_supplies_a_small_share(snapshot, flooder):
    others = [row for pk in range(35) for row in verdicts(snapshot, f"key:{pk}:", synthetic(5, 100 + pk))]
    flood = verdicts(snapshot, "", [(f"{text} again", agent) for text, agent in synthetic(300, 99)])
    for number, row in enumerate(flood):
        row.owner = flooder.format(number)
    selection = select(snapshot, [*flood, *others])
    kept = set(selection.kept())
    assert {row.digest for row in kept} >= {row.digest for row in others}
    assert 0 < len(kept.intersection(flood)) <= 0.1 * len(kept)


@pytest.mark.parametrize("flood_came_first", [False, True])
def test_of_two_contributors_who_contradict_each_other_the_one_further_from_the_descriptions_loses(
    snapshot, flood_came_first
):
    messages = synthetic(20, 1)
    honest = verdicts(snapshot, "key:1:", messages)
    wrong = [(f"{text} {suffix}", NEXT[agent]) for text, agent in messages for suffix in ("now", "please")]
    flood = verdicts(snapshot, "key:2:", wrong)
    selection = select(snapshot, honest, live=flood) if flood_came_first else select(snapshot, flood, live=honest)
    assert supplied(selection) == {"key:1:": 60}


def test_a_lone_contributor_who_contradicts_every_agents_examples_teaches_nothing(db):
    written = synthetic(8, 1)
    snapshot = with_examples(written)
    contrary = [(f"{text} now please", NEXT[agent]) for text, agent in written]
    assert select(snapshot, verdicts(snapshot, "key:1:", contrary)).left_out == {LeftOut.DISPUTED: 24}


def test_a_lone_contributor_who_contradicts_only_one_agents_examples_is_not_in_dispute(db):
    written = synthetic(20, 1)
    snapshot = with_examples(written)
    contrary = [(f"{text} now please", "b") for text, agent in written if agent == "a"]
    assert LeftOut.DISPUTED not in select(snapshot, verdicts(snapshot, "key:1:", contrary)).left_out


def test_one_person_who_contradicts_the_others_on_one_subject_teaches_nothing(snapshot):
    messages = [(text, agent) for text, agent in synthetic(20, 1) if agent == "a"]
    honest = [verdicts(snapshot, f"key:{pk}:", [message])[0] for pk, message in enumerate(messages)]
    wrong = verdicts(snapshot, "key:99:", [(f"{text} now", "b") for text, _ in messages])
    assert select(snapshot, wrong, live=honest).kept() == honest


def test_a_contributor_whom_others_contradict_on_most_messages_is_in_dispute(snapshot):
    messages = synthetic(4, 1)
    honest = [verdicts(snapshot, f"key:{pk}:", [message])[0] for pk, message in enumerate(messages)]
    judged = [(f"{text} now", NEXT[agent] if at % 3 else agent) for at, (text, agent) in enumerate(messages)]
    selection = select(snapshot, verdicts(snapshot, "key:99:", judged), live=honest)
    assert (selection.left_out, selection.live) == ({LeftOut.DISPUTED: len(judged)}, honest)


def test_among_many_small_contributors_one_may_supply_a_tenth_of_their_total(snapshot):
    others = [verdicts(snapshot, f"key:{pk}:", [(f"message {pk}", "a")])[0] for pk in range(1, 701)]
    new = verdicts(snapshot, "key:999:", [(f"another {number}", "a") for number in range(80)])
    assert over_their_share(others, new) == new[70:]


def test_the_commonest_verdict_on_a_message_stands(snapshot):
    judged = [("One message", "a"), ("one message!", "b"), ("ONE MESSAGE", "b")]
    selection = select(snapshot, verdicts(snapshot, "key:1:", judged))
    assert ([row.agent for row in selection.kept()], selection.left_out) == (["b"], {LeftOut.REPEAT: 2})


def test_a_full_set_lets_go_of_near_copies_and_keeps_what_is_rare(snapshot, monkeypatch):
    monkeypatch.setattr("routing.learning.verdicts.selection.MAX_LEARNED", 32)
    varied = verdicts(snapshot, "key:1:", synthetic(10, 1))
    copies = verdicts(snapshot, "key:1:", [(f"where is my parcel number {number}", "a") for number in range(40)])
    kept = select(snapshot, copies, live=varied).kept()
    assert len(kept) == 32
    assert set(varied) < set(kept)


def test_verdicts_that_would_misroute_written_examples_are_left_out_and_the_rest_learned(db):
    written = [
        ("red apple pie with warm cream", "a"),
        ("red apple juice", "a"),
        ("blue train set", "b"),
        ("blue train ride", "b"),
    ]
    snapshot = with_examples(written)
    good = verdicts(snapshot, "key:1:", [("something new entirely", "a")])
    bad = verdicts(snapshot, "key:1:", [("tea with warm cream", "b"), ("fish pie with chips", "b")])
    selection = select(snapshot, [*good, *bad])
    assert good[0] in selection.kept()
    assert not set(bad).intersection(selection.kept())
    assert list(selection.left_out) == [LeftOut.WORSE]


@pytest.mark.parametrize(("right", "least", "most"), [(0.9, -0.3, 0.3), (0.6, -2.2, -1.3)])
def test_drift_follows_how_often_confident_guesses_are_right_and_forgives_the_teachers_slips(right, least, most):
    rng = random.Random(0)
    agreed = [(rng.random() < right) != (rng.random() < 0.05) for _ in range(400)]
    assert least <= estimate_drift([Forecast(log_odds(0.9), each) for each in agreed]) <= most
