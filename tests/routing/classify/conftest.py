import pytest

from routing.classify.cascade import classifier_for
from routing.classify.examples import examples_of
from routing.classify.intent import PreviousAgent, RoutingQuery
from routing.classify.local import fit
from routing.classify.stages import route_locally
from routing.config.schema import Config


class Committee:
    def __init__(self, agents, encoder=None, reviewed=(), acting=()):
        specs = Config.parse({"agents": agents}).with_fallback().agents
        examples = examples_of(specs, reviewed)
        self.agents = {agent.name: agent for agent in specs if agent.routed}
        self.acting = {*acting, *(agent.name for agent in specs if agent.side_effects)}
        self.model = fit(examples, encoder) if examples else None

    def intents(self, text, after=None, asked=False):
        query = RoutingQuery(text, self.agents, self.acting, previous=after and PreviousAgent(after, asked))
        return route_locally(query, classifier_for(self.model)).intents

    def route(self, text, **options):
        return " + ".join(intent.agent for intent in self.intents(text, **options))


@pytest.fixture(params=["encoder", "n-grams"])
def any_encoder(request):
    return request.getfixturevalue("encoder") if request.param == "encoder" else None
