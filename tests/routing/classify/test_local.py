import random

import numpy as np
import pytest

from agents.config.spec import AgentSpec
from routing.classify import keywords, ridge
from routing.classify.examples import Example, Source
from routing.classify.split import MAX_PARTS
from tests.routing.classify.conftest import Committee
from tests.support.hubs import llm

BILLING = llm("billing", examples=["Why was I charged twice?", "Send me my invoice", "Update my payment card"])
TRAVEL = llm("travel", examples=["Book a flight to Rome", "Find me a hotel", "When does my train leave?"])


@pytest.mark.parametrize(
    ("keyword", "hit", "miss"),
    [
        ("lights", "LIGHTS, please", "Any cheap flights?"),
        ("C++", "help with c++17", "abc++"),
        ("C", "is C fast?", "is C++ fast?"),
        (".NET", "port it to ASP.NET.", "a .network file"),
        ("café", "Le CAFE\u0301 est où?", "cafés"),
        ("发票", "请给我发票谢谢", "发 票"),
        ("PDF", "请发PDF给我", "pdfs"),
        ("turn off", "Turn\n off it", "turn offline"),
        ("straße", "STRASSE 5", "Hauptstraße"),
        ("बिल", "मेरा बिल भेजें", "बिल्ली"),
        ("a.b", "see a.b", "see axb"),
    ],
)
def test_a_keyword_matches_whole_words_in_any_script(keyword, hit, miss):
    committee = Committee([llm("a", keywords=[keyword])])
    assert (committee.route(hit), committee.route(miss)) == ("a", "fallback")


def test_the_first_agent_with_a_keyword_wins_even_over_examples():
    committee = Committee([BILLING, llm("first", keywords=["invoice"]), llm("second", keywords=["send"])])
    assert committee.route("Send me my invoice") == "first"


@pytest.mark.parametrize("first", ["late fee", "fee", "$$", "发票"])
def test_the_reason_names_the_first_keyword_that_matches(first):
    others = [each for each in ("$$", "发票", "fee", "late fee") if each != first]
    agent = AgentSpec(**llm("a", keywords=["overdue fee", "fee late", first, *others]))
    assert f'"{first}"' in keywords.match("发票: a late fee of $$", [agent]).reason


def test_keywords_split_a_message_up_to_the_cap_but_not_inside_quotes():
    committee = Committee([llm(name, keywords=[name], side_effects=name == "b") for name in "abcdef"])
    assert committee.route("please do a and then please do b") == "a + b"
    assert len(committee.intents(" and ".join(f"please do {name}" for name in "abcdef"))) == MAX_PARTS
    assert committee.route('please do c with "please do a and please do b"') == "c"
    assert (committee.route('see "a"'), committee.route('see "b"')) == ("a", "fallback")


def test_a_hub_with_no_agents_sends_everything_to_fallback(any_encoder):
    assert Committee([], any_encoder).route("Hello") == "fallback"


def test_one_agent_with_one_example_gets_its_like_and_not_everything(any_encoder):
    committee = Committee([llm("billing", examples=["Send me my invoice"])], any_encoder)
    assert committee.route("Please send me the invoice") == "billing"
    assert committee.route("How tall do giraffes grow?") == "fallback"


def test_duplicate_examples_change_nothing(any_encoder):
    repeated = BILLING | {"examples": [*BILLING["examples"], "send me my INVOICE!", "Send me my invoice."]}
    once, twice = (Committee([agent, TRAVEL], any_encoder).intents("my invoice") for agent in (BILLING, repeated))
    assert once == twice


def test_a_contested_example_goes_to_the_first_agent_unless_staff_say_otherwise(any_encoder):
    agents = [TRAVEL | {"examples": [*TRAVEL["examples"], "Send me my invoice"]}, BILLING]
    assert Committee(agents, any_encoder).route("Send me my invoice") == "travel"
    reviewed = [Example("send me my invoice", "billing", Source.REVIEW)]
    assert Committee(agents, any_encoder, reviewed).route("Send me my invoice") == "billing"


@pytest.mark.parametrize("text", ["🙂", "👍👍", "???", "\u200b"])
def test_a_message_with_no_words_is_unmatched_or_a_follow_up(any_encoder, text):
    committee = Committee([BILLING, TRAVEL], any_encoder)
    assert (committee.route(text), committee.route(text, after="travel")) == ("fallback", "travel")


def test_examples_in_other_languages_work(any_encoder):
    billing = llm("billing", examples=["请给我开发票", "为什么扣了两次款", "Wo ist meine Rechnung?", "Где мой счёт?"])
    travel = llm(
        "travel", examples=["帮我订一张机票", "附近有酒店吗", "Ich brauche ein Hotelzimmer", "Купи билет на поезд"]
    )
    expected = {
        "我需要发票": "billing",
        "我想订机票": "travel",
        "Meine Rechnung fehlt": "billing",
        "Нужен билет на поезд": "travel",
    }
    committee = Committee([billing, travel], any_encoder)
    assert {text: committee.route(text) for text in expected} == expected


def test_texts_that_the_encoder_cannot_read_do_not_look_alike(encoder):
    committee = Committee([BILLING | {"examples": [*BILLING["examples"], "ขอใบแจ้งหนี้", "💳"]}, TRAVEL], encoder)
    expected = {"ขอใบแจ้งหนี้หน่อย": "billing", "💳": "billing", "谢谢": "fallback", "🔥": "fallback"}
    assert {text: committee.route(text) for text in expected} == expected


def test_emoji_or_a_foreign_name_leave_a_text_readable(encoder):
    plain = encoder.encode("Find me a hotel")
    assert encoder.encode("Find me a hotel 🙏 🔥 👍 🙂") == pytest.approx(plain)
    assert Committee([BILLING, TRAVEL], encoder).route("Accommodation in 乌鲁木齐") == "travel"


def test_an_agent_with_only_a_description_is_reachable(encoder):
    committee = Committee([BILLING, TRAVEL, llm("weather", description="Forecasts, rain and temperature")], encoder)
    assert committee.route("Will it rain tomorrow?") == "weather"


def test_a_reviewed_message_is_not_quoted_to_other_callers():
    committee = Committee([BILLING, TRAVEL], reviewed=[Example("my private receipt", "billing", Source.REVIEW)])
    (intent,) = committee.intents("private receipt")
    assert (intent.agent, "private" in str(intent.as_dict())) == ("billing", False)


def synthetic(count, seed):
    """Three topics with vocabularies of their own, in shared noise."""
    rng = random.Random(seed)

    def word(topic):
        return "".join(random.Random(f"{topic}{rng.randrange(15)}").choices("abcdefghijklmnop", k=6))

    return [(" ".join(map(word, [topic, topic, "noise", "noise"])), topic) for topic in "abc" for _ in range(count)]


def test_leave_one_out_scores_are_those_of_a_fit_without_the_example():
    points, labels = np.random.default_rng(0).random(size=(12, 5)), np.arange(12) // 4
    kernel = (points @ points.T).astype(np.float32)

    def fitted(rows):
        landmarks = ridge.Landmarks(["text"] * len(labels[rows]), None, labels[rows])
        return ridge.Ridge(landmarks, kernel[rows, rows], None, labels[rows], np.full(len(labels[rows]), ridge.RIDGE))

    scores, nearness, _ = fitted(slice(1, None)).score(kernel[0, 1:], None)
    left_out = fitted(slice(0, None)).left_out
    assert left_out.nearness[0] == pytest.approx(nearness)
    assert left_out.scores[0] == pytest.approx(scores, abs=1e-3)


def test_past_the_landmark_limit_the_model_is_as_accurate(any_encoder, monkeypatch):
    def accuracy():
        agents = [llm(topic, examples=[text for text, label in synthetic(80, 1) if label == topic]) for topic in "abc"]
        model = Committee(agents, any_encoder).model
        return np.mean([model.guess(text).top == label for text, label in synthetic(20, 2)])

    exact = accuracy()
    monkeypatch.setattr(ridge, "LANDMARKS", 120)
    assert accuracy() >= exact - 0.05 > 0.9


def test_reviews_that_contradict_the_model_lower_its_confidence():
    agents = [llm(topic, examples=[text for text, label in synthetic(30, 1) if label == topic]) for topic in "abc"]
    rng = random.Random(0)
    noisy = [Example(text, rng.choice([label, "a", "b"]), Source.REVIEW) for text, label in synthetic(40, 3)]
    as_examples = [Example(each.text, each.agent) for each in noisy]

    def mean_confidence(extra):
        model = Committee(agents, reviewed=extra).model
        return np.mean([model.guess(text).confidence for text, _ in synthetic(20, 2)])

    assert mean_confidence(noisy) < mean_confidence(as_examples) - 0.1


def test_an_unreadable_text_is_explained_by_the_example_that_shares_its_letters(encoder):
    billing = BILLING | {"examples": [*BILLING["examples"], "ขอใบแจ้งหนี้"]}
    (intent,) = Committee([billing, TRAVEL], encoder).intents("ขอใบแจ้งหนี้หน่อย")
    assert intent.reason == 'Closest to the example "ขอใบแจ้งหนี้".'


def test_unreadable_examples_do_not_lower_what_a_typical_example_scores(encoder):
    thai = llm("thai", examples=[chr(letter) * 3 for letter in range(0x0E01, 0x0E15)])
    alone, mixed = (Committee([BILLING, TRAVEL, *more], encoder).model.calibration.typical for more in ([], [thai]))
    assert mixed == pytest.approx(alone, abs=0.03)


def test_out_of_scope_reviews_give_fallback_a_head_start_and_one_gives_little():
    agents = [llm(topic, examples=[text for text, label in synthetic(30, 1) if label == topic]) for topic in "ab"]
    stray = [Example(text, "fallback", Source.REVIEW) for text, label in synthetic(40, 3) if label == "c"]
    none, one, many = (Committee(agents, reviewed=stray[:count]).model.calibration.head_start for count in (0, 1, 40))
    assert none == 0 < one < 0.01 < many
