"""Whom a conversation is with, when the hub has no record of it and only the client's history to go by."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from agents.base import FALLBACK, Message
from agents.support.quoting import ends_of, passages
from routing.classify.classifier import Classifier
from routing.classify.intent import EARLIER_SPLIT_CHARS, PreviousAgent, RoutingQuery
from routing.classify.stages import route_locally

TURNS = 4
# Turns before the last are routed only while they come to no more than this.
MAX_CHARS = 4000
# After this much more has been said, pastes aside, a turn seldom still decides. The cheap first stage reads it alone.
FOLLOW_UP_CHARS = 200


async def infer_previous(query: RoutingQuery, model: Classifier[Any] | None) -> PreviousAgent | None:
    def route_again() -> PreviousAgent | None:
        previous = None
        turns = _last_turns(query.history)
        for at, text in enumerate(turns):
            earlier = replace(query, text=text, previous=previous, split_chars=EARLIER_SPLIT_CHARS)
            agent = route_locally(earlier, _reader(model, turns[at + 1 :])).intents[-1].agent
            previous = previous if agent == FALLBACK else PreviousAgent(agent)
        return previous and PreviousAgent.after(previous.agent, query.history[-1].text)

    return await asyncio.to_thread(route_again)


def _reader(model: Classifier[Any] | None, later_turns: Sequence[str]) -> Classifier[Any] | None:
    if not (model and model.first_stage):
        return model
    said_since = sum(len(passage.words) for text in later_turns for passage in passages(text))
    return model.first_stage if said_since > FOLLOW_UP_CHARS else model


def _last_turns(history: Sequence[Message]) -> list[str]:
    said = [message.text for message in history if message.role == "user"]
    texts = [ends_of(text) for text in said[-TURNS:]]
    while len(texts) > 1 and sum(map(len, texts[:-1])) > MAX_CHARS:
        del texts[0]
    return texts
