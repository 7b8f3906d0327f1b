"""Finds the private text in what a request brings with it, before any agent or the router model sees that."""

import asyncio
from collections.abc import Sequence
from typing import Any

from agents.base import TASK
from agents.support.quoting import ends_of
from routing.classify.classifier import Classifier
from routing.classify.intent import EARLIER_SPLIT_CHARS, RoutingQuery
from routing.classify.stages import route_locally
from routing.config.snapshot import Snapshot
from routing.conversations.place import ConversationPlace
from routing.conversations.sent_back import SentBack
from routing.conversations.unlogged import UnloggedText
from routing.pipeline.draft import DecisionDraft
from routing.pipeline.request import HubRequest


class PrivateTurns:
    def __init__(
        self, request: HubRequest, snapshot: Snapshot, unlogged: UnloggedText, model: Classifier[Any] | None
    ) -> None:
        self._request = request
        self._snapshot = snapshot
        self._model = model
        self._sent_back = SentBack(request.access.caller, snapshot.private, unlogged)

    async def mark_history(self, place: ConversationPlace) -> None:
        if self._request.history:
            place.use_history(await self._sent_back.marked(self._request.history, self._guess))

    async def withhold_from_task(self, draft: DecisionDraft) -> None:
        for part in draft.parts:
            if part.intent.agent == TASK:
                part.text = await self._sent_back.without_quotes(part.text)

    async def _guess(self, text: str) -> Sequence[str]:
        agents = self._snapshot.routable_for(self._request.access)
        query = RoutingQuery(ends_of(text), agents, split_chars=EARLIER_SPLIT_CHARS)
        return (await asyncio.to_thread(route_locally, query, self._model)).agents
