from dataclasses import replace

import pytest

from agents import starter
from routing.classify.calibration import log_odds
from routing.classify.cascade import DECIDES_UNAIDED, classifier_for
from routing.classify.examples import Example, Forecast, Source
from routing.classify.intent import RoutingQuery
from routing.classify.split import Splitter
from routing.classify.stages import route_locally
from routing.config import file
from tests.routing.classify.conftest import Committee

STARTER = [agent.model_dump() for agent in file.read(starter.CONFIG).agents]
CLEAR = "Turn off the kitchen lights please"
ONE_REQUEST = "My order is late, my order has not arrived"


@pytest.fixture(scope="module")
def committee(encoder):
    return Committee(STARTER, encoder)


@pytest.fixture
def decided_by(spans):
    """Return a function that names the model which decided the last message, as its trace does."""
    return lambda: [span for span in spans() if span.name == "classify local"][-1].attributes["hub.classifier"]


def likely_cuts(committee, text):
    cuts = Splitter(text, committee.agents, None).cuts
    assert cuts
    return [(cut.first, cut.second) for cut in classifier_for(committee.model).likely_cuts(text, cuts)]


def test_the_first_stage_decides_a_clear_message_and_explains_it(committee, decided_by):
    (intent,) = committee.intents(CLEAR)
    assert (intent.agent, intent.stage, decided_by()) == ("home_control", "local", "tokens")
    assert "light" in intent.reason
    assert intent.candidates[0].example in intent.reason


@pytest.mark.parametrize(
    ("text", "after", "model"),
    [("It is gloomy in here", None, "encoder"), (CLEAR, "home_control", "tokens"), (CLEAR, "writer", "encoder")],
)
def test_a_doubtful_message_or_a_change_of_agent_takes_the_encoder(committee, decided_by, text, after, model):
    committee.intents(text, after=after)
    assert decided_by() == model


def test_a_clear_first_request_does_not_hide_a_second(committee):
    assert committee.route("Turn off the kitchen lights and write me a haiku") == "home_control + writer"


def test_a_close_call_takes_the_encoder_however_sure_the_first_stage_is(committee, decided_by):
    text = "Who invented the Track order C41"
    assert committee.model.first_stage.guess(text).confidence > DECIDES_UNAIDED
    committee.intents(text)
    assert decided_by() == "encoder"


def test_the_first_stage_decides_two_clauses_that_are_plainly_one_request(committee, decided_by):
    assert likely_cuts(committee, ONE_REQUEST) == []
    assert (committee.route(ONE_REQUEST), decided_by()) == ("orders", "tokens")
    assert committee.route(ONE_REQUEST, after="writer") == "orders"


def test_only_the_likeliest_cut_is_routed(committee):
    text = "Turn off the kitchen lights, the hall lights too, and also write me a haiku"
    assert likely_cuts(committee, text) == [("Turn off the kitchen lights, the hall lights too", "write me a haiku")]


def test_no_cut_is_ruled_out_of_a_text_that_the_first_stage_cannot_read(committee):
    assert likely_cuts(committee, "My order ᏣᎳᎩᏣᎳᎩᏣᎳᎩᏣᎳᎩᏣᎳᎩ is late, my order has not arrived ᏣᎳᎩᏣᎳᎩᏣᎳᎩ")


def test_once_the_router_model_has_shown_it_overconfident_the_encoder_decides_everything(encoder, decided_by):
    overruled = Example("", "writer", Source.LEARNED, forecast=Forecast(log_odds(0.9), agreed=False))
    learned = [replace(overruled, text=f"A verse on {subject}") for subject in ("rain", "snow", "fog")]
    committee = Committee(STARTER, encoder, learned)
    local = route_locally(RoutingQuery(CLEAR, committee.agents), classifier_for(committee.model))
    assert (local.agents, decided_by()) == (["home_control"], "encoder")
    assert local.certainty == local.intents[0].confidence
