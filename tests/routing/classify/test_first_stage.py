from dataclasses import replace

import pytest

from agents import starter
from routing.classify import first_stage
from routing.classify.classifier import Guess
from routing.classify.encoder import Encoder
from routing.classify.intent import Intent, RoutingQuery, Stage
from routing.classify.stages import route_locally
from routing.config import file
from tests.routing.classify.conftest import Committee


@pytest.fixture(scope="module")
def counting(encoder):
    class Counting(Encoder):
        calls = 0

        def encode(self, text):
            self.calls += 1
            return super().encode(text)

    return Counting(encoder.name)


@pytest.fixture(scope="module")
def committee(counting):
    return Committee([agent.model_dump() for agent in file.read(starter.CONFIG).agents], counting)


def encoded(counting, committee, text, **options):
    before = counting.calls
    intents = committee.intents(text, **options)
    return intents, counting.calls - before


def test_a_clear_message_skips_the_encoder_and_is_still_explained(counting, committee):
    (intent,), calls = encoded(counting, committee, "Turn off the kitchen lights please")
    assert (intent.agent, intent.stage, calls) == ("home_control", "local", 0)
    assert "light" in intent.reason
    assert intent.candidates[0].example in intent.reason


def test_a_doubtful_message_or_a_change_of_agent_takes_the_encoder(counting, committee):
    assert encoded(counting, committee, "It is gloomy in here")[1] > 0
    assert encoded(counting, committee, "Turn off the kitchen lights please", after="home_control")[1] == 0
    assert encoded(counting, committee, "Turn off the kitchen lights please", after="writer")[1] > 0


def test_a_clear_first_request_does_not_hide_a_second(committee):
    assert committee.route("Turn off the kitchen lights and write me a haiku") == "home_control + writer"


@pytest.mark.parametrize(("runner_up", "stands"), [(0.2, True), (0.9, False)])
def test_a_close_call_is_left_to_the_finer_model_however_sure_it_is(committee, runner_up, stands):
    text = "Turn off the kitchen lights please"
    quick = committee.model.first_stage
    guess = replace(quick.guess(text), confidence=0.999, scores={"home_control": 1, "writer": runner_up})
    assert first_stage.can_stand(guess, RoutingQuery(text, committee.agents), quick) is stands


def test_the_stages_work_with_any_classifier(committee):
    class ByLength:
        name, first_stage, is_wary = "length", None, False

        def cost(self, text):
            return 1

        def guess(self, text):
            top = "writer" if len(text) > 20 else "orders"
            return Guess(text, top, 0.99, weak=False, scores={top: 1}, out_of_scope=0)

        def intent(self, guess, among):
            return Intent(guess.top, guess.confidence, Stage.LOCAL, "By its length.")

        def has_blind_spot(self, guess, among):
            return False

        def chance_of_two(self, whole, first, second, wording):
            return float(wording.adds_another)

    query = RoutingQuery("do a thing and also something rather longer", committee.agents)
    assert route_locally(query, ByLength()).agents == ["orders", "writer"]


def test_halves_that_are_plainly_one_request_are_not_encoded(counting, committee):
    text = "My order is late, my order has not arrived"
    intents, calls = encoded(counting, committee, text, after="writer")
    assert ([intent.agent for intent in intents], calls) == (["orders"], 1)


def test_a_clear_message_of_two_such_halves_skips_the_encoder(counting, committee):
    intents, calls = encoded(counting, committee, "My order is late, my order has not arrived")
    assert ([intent.agent for intent in intents], calls) == (["orders"], 0)


def test_halves_that_the_first_stage_cannot_read_are_left_to_the_finer_model(counting, committee):
    assert encoded(counting, committee, "My order ᏣᎳᎩᏣᎳᎩᏣᎳᎩᏣᎳᎩᏣᎳᎩ is late, my order has not arrived ᏣᎳᎩᏣᎳᎩᏣᎳᎩ")[1] > 1
