"""When a classifier's quick first stage decides in its place, and when it must agree with it."""

from typing import Any

from django.conf import settings

from agents.base import FALLBACK
from routing.classify import router_model
from routing.classify.classifier import Classifier, Guess
from routing.classify.intent import RoutingQuery

# Deciding here keeps a message from the router model, so the first stage must be as precise as the finer one.
DECIDES = 0.97
# With no router model, it need only be as often right as the finer one would be on the same messages.
DECIDES_UNAIDED = 0.76
# The finer model is the better at telling close agents apart, however sure the first stage is.
LEAST_LEAD = 0.35
AGREES = 0.8


def can_stand(guess: Guess, query: RoutingQuery, first_stage: Classifier[Any]) -> bool:
    """Telling a follow-up from a change of subject takes the finer model."""
    if guess.confidence < _least_confidence() or guess.lead < LEAST_LEAD:
        return False
    if guess.agent == FALLBACK or guess.agent not in query.agents:
        return False
    if query.previous and query.previous.agent != guess.agent:
        return False
    return not first_stage.has_blind_spot(guess, query.agents)


def lacks_second_opinion(guess: Guess, model: Classifier[Any]) -> bool:
    if not (model.is_wary and model.first_stage) or guess.agent == FALLBACK:
        return False
    second = model.first_stage.guess(guess.text)
    return bool(second.agent != guess.agent or second.confidence < AGREES)


def _least_confidence() -> float:
    if router_model.is_on():
        return float(max(DECIDES, settings.HUB_ROUTER_THRESHOLD))
    return DECIDES_UNAIDED
