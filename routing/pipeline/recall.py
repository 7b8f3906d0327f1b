"""The second step finds what has been said so far, with its marks, before any agent or model is shown it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

from agents.base import Message
from routing.classify.cascade import classifier_for
from routing.classify.earlier_turns import EarlierTurns
from routing.config.snapshot import Snapshot
from routing.conversations.memory import ConversationMemory
from routing.conversations.place import ConversationPlace
from routing.conversations.sent_back import SentBack
from routing.request.request import HubRequest
from routing.runtime.services import Services


@dataclass(frozen=True)
class Recollection:
    """This is one request's view of its conversation."""

    place: ConversationPlace
    # A client's own history, which takes the place of the stored one.
    sent_history: Sequence[Message] | None
    # It holds the request's one classifier, so that no text is encoded twice.
    earlier_turns: EarlierTurns

    def now(self) -> ConversationMemory:
        """Return the conversation as it was last read."""
        if self.sent_history is None:
            return self.place.latest
        return replace(self.place.latest, history=self.sent_history)

    async def in_turn(self) -> ConversationMemory:
        """Return the conversation as it is once the requests before this one have ended."""
        await self.place.wait_for_earlier_turns()
        return self.now()


async def recall(services: Services, snapshot: Snapshot, request: HubRequest, place: ConversationPlace) -> Recollection:
    earlier_turns = EarlierTurns(classifier_for(services.trainer.model), services.classify_threads)
    history = request.history
    if history:
        sent_back = SentBack(request.access.caller, snapshot.private, services.unlogged)
        agents_for = partial(earlier_turns.agents_for, agents=snapshot.routable_for(request.access))
        history = await sent_back.marked(history, agents_for)
    return Recollection(place, history, earlier_turns)
