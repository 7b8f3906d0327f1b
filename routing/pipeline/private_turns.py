"""Finds the private text in what a request brings with it, before any agent or the router model sees that."""

from agents.base import TASK
from routing.classify.earlier_turns import EarlierTurns
from routing.config.snapshot import Snapshot
from routing.conversations.place import ConversationPlace
from routing.conversations.sent_back import SentBack
from routing.conversations.unlogged import UnloggedText
from routing.pipeline.draft import DecisionDraft
from routing.pipeline.request import HubRequest


class PrivateTurns:
    def __init__(
        self, request: HubRequest, snapshot: Snapshot, unlogged: UnloggedText, earlier_turns: EarlierTurns
    ) -> None:
        self._request = request
        self._snapshot = snapshot
        self._earlier_turns = earlier_turns
        self._sent_back = SentBack(request.access.caller, snapshot.private, unlogged)

    async def mark_history(self, place: ConversationPlace) -> None:
        if self._request.history:
            place.use_history(await self._sent_back.marked(self._request.history, self._guess))

    async def withhold_from_task(self, draft: DecisionDraft) -> None:
        for part in draft.parts:
            if part.intent.agent == TASK:
                part.text = await self._sent_back.without_quotes(part.text)

    async def _guess(self, text: str) -> set[str]:
        return await self._earlier_turns.possible_agents(text, self._snapshot.routable_for(self._request.access))
