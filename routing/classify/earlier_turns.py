"""Routes the turns of a client's history again, when the hub has no record of whom they were for."""

import asyncio
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from agents.base import FALLBACK, Message
from agents.config.spec import AgentSpec
from agents.support.quoting import ends_of
from routing.classify import keywords
from routing.classify.classifier import Classifier
from routing.classify.cuts import Cuts
from routing.classify.effort import FOR_HISTORY, Effort
from routing.classify.intent import PreviousAgent, RoutingQuery
from routing.classify.judge import Guesses
from routing.classify.split import MAX_PARTS
from routing.classify.stages import readings_of, route_locally

TURNS = 4
# Turns before the last are routed only while they come to no more than this.
MAX_EARLIER_CHARS = 4000
# A turn that was read in haste may be for any agent with this share of the top score.
DOUBTFUL_SHARE = 0.5


class EarlierTurns:
    """For one request. The newest turns have first claim on its effort, and the first stage alone reads the rest."""

    def __init__(self, model: Classifier[Any] | None) -> None:
        self._model = model
        self._effort = Effort(FOR_HISTORY)

    async def previous_agent(self, query: RoutingQuery) -> PreviousAgent | None:
        """Whom the conversation is with."""
        return await asyncio.to_thread(self._previous_agent, query)

    async def possible_agents(self, text: str, agents: Mapping[str, AgentSpec]) -> set[str]:
        """Those that one turn may have been for. Ask about the newest first."""
        turn = RoutingQuery(ends_of(text), agents, effort=self._effort)
        return await asyncio.to_thread(self._possible_agents, turn)

    def _previous_agent(self, query: RoutingQuery) -> PreviousAgent | None:
        turns = [replace(query, text=text, effort=self._effort) for text in _last_turns(query.history)]
        # Each turn is routed in the light of the one before, so the later ones' shares are set aside first.
        newest_first = [self._set_aside(turn) for turn in reversed(turns)]
        previous = None
        addressed = set()
        for turn, (reader, share) in zip(turns, reversed(newest_first), strict=True):
            if turn is turns[-1]:
                self._effort.renew_overdraft()
            self._effort.left += share
            agent = route_locally(replace(turn, previous=previous), reader).intents[-1].agent
            addressed.add(agent)
            previous = previous if agent == FALLBACK else PreviousAgent(agent)
        if not previous:
            return None
        # Nothing shows whether the user meant an earlier switch.
        return PreviousAgent.after(previous.agent, query.history[-1].text, in_doubt=len(addressed) > 1)

    def _possible_agents(self, turn: RoutingQuery) -> set[str]:
        reader, _ = self._choose_reader(turn)
        possible = set(route_locally(turn, reader).agents)
        if reader and (reader is not self._model or self._effort.is_hurried or self._effort.is_exhausted):
            possible |= _doubtful_agents(turn, Guesses(reader.first_stage or reader, self._effort))
        return possible

    def _set_aside(self, turn: RoutingQuery) -> tuple[Classifier[Any] | None, int]:
        reader, cost = self._choose_reader(turn)
        self._effort.left -= cost
        return reader, cost

    def _choose_reader(self, turn: RoutingQuery) -> tuple[Classifier[Any] | None, int]:
        """The finer model and what it would cost, or the first stage if that is more than is left."""
        model = self._model
        if not (model and model.first_stage):
            return model, 0
        guesses, readings = Guesses(model, self._effort), readings_of(turn)
        if guesses.can_afford(*readings):
            return model, guesses.cost(*readings)
        return model.first_stage, 0


def _doubtful_agents(turn: RoutingQuery, guesses: Guesses) -> set[str]:
    """Those that a closer reading might have found, for all of the turn or for a part of it."""
    doubtful = {name for name, agent in turn.agents.items() if agent.private and keywords.match(turn.text, [agent])}
    pieces = [piece for passage in turn.passages for piece in Cuts(passage.masked).pieces(MAX_PARTS)]
    for guess in map(guesses.fine, {*readings_of(turn), *pieces}):
        doubtful |= {name for name, score in guess.scores.items() if score >= DOUBTFUL_SHARE * guess.score}
    return doubtful & turn.agents.keys()


def _last_turns(history: Sequence[Message]) -> list[str]:
    said = [message.text for message in history if message.role == "user"]
    texts = [ends_of(text) for text in said[-TURNS:]]
    while len(texts) > 1 and sum(map(len, texts[:-1])) > MAX_EARLIER_CHARS:
        del texts[0]
    return texts
