"""An evaluation runs labelled messages through the classifier that serves."""

import time
from collections import defaultdict
from collections.abc import AsyncIterator, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from agents.base import FALLBACK, Message
from agents.config.spec import AgentSpec
from routing.classify import router
from routing.classify.cascade import classifier_for
from routing.classify.intent import Intent, PreviousAgent, RoutingQuery
from routing.classify.local import LocalModel
from routing.classify.router_model import ROUTER
from routing.config.prices import prices_of
from routing.learning.labelled import LabelledMessage
from routing.models.records import UsageRecord
from routing.spend.pricing import Pricing


@dataclass(frozen=True)
class Prediction:
    row: LabelledMessage
    intents: Sequence[Intent]
    ms: float
    usage: UsageRecord
    # Whether its label differs from that of the turn before it.
    switches: bool = False

    @property
    def agents(self) -> tuple[str, ...]:
        return tuple(intent.agent for intent in self.intents)

    @property
    def right(self) -> bool:
        """A single request that was split is wrong, whoever got its parts."""
        return set(self.agents) == set(self.row.labels)

    def as_dict(self) -> dict[str, Any]:
        first = self.intents[0]
        labels = self.row.labels
        return {
            "text": self.row.text,
            "label": labels[0] if len(labels) == 1 else list(labels),
            "intent": first.agent,
            "intents": list(self.agents),
            "best": first.best,
            "confidence": round(first.confidence, 4),
            "stage": first.stage.value,
        }


def agents_from(rows: Iterable[LabelledMessage]) -> dict[str, AgentSpec]:
    """Make an agent for each label. A label need not be a valid name, since nothing is stored."""
    examples: dict[str, list[str]] = defaultdict(list)
    for row in rows:
        if len(row.labels) == 1:
            examples[row.labels[0]].append(row.text)
    examples.setdefault(FALLBACK, [])
    return {name: AgentSpec.model_construct(name=name, examples=tuple(texts)) for name, texts in examples.items()}


async def predict(
    rows: Iterable[LabelledMessage],
    agents: Mapping[str, AgentSpec],
    model: LocalModel | None,
    acting: Collection[str] = (),
) -> AsyncIterator[Prediction]:
    """In a conversation, each turn follows the agent that the router chose, not the one that the label names."""
    turns: dict[str, list[Prediction]] = defaultdict(list)
    pricing = Pricing(partial(prices_of, agents.values()))
    for row in rows:
        earlier = turns[row.conversation] if row.conversation else []
        previous = None
        history = []
        for turn in earlier:
            history.append(Message("user", turn.row.text))
            history.append(Message("assistant", "…", turn.agents[-1]))
            for agent in turn.agents:
                if agent != FALLBACK:
                    previous = PreviousAgent(agent)
        query = RoutingQuery(row.text, agents, acting, previous=previous, history=history)
        started = time.perf_counter()
        intents = await router.classify(query, classifier_for(model))
        ms = (time.perf_counter() - started) * 1000
        switches = bool(earlier) and earlier[-1].row.labels != row.labels
        prediction = Prediction(row, intents, ms, pricing.price(ROUTER, query.usage), switches)
        earlier.append(prediction)
        yield prediction
