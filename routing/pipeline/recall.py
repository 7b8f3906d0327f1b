"""The second step finds what has been said so far, with its marks, before any agent or model is shown it."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from agents.base import Message
from routing.classify.cascade import classifier_for
from routing.classify.earlier_turns import EarlierTurns
from routing.config.snapshot import Snapshot
from routing.conversations.history import size_of
from routing.conversations.memory import ConversationMemory
from routing.conversations.place import ConversationPlace
from routing.conversations.sent_back import SentBack
from routing.marks.masking import Secrets
from routing.request.request import HubRequest
from routing.runtime.services import Services


class Recollection:
    """This is one request's view of its conversation. Every text that it gives out is masked."""

    def __init__(
        self,
        place: ConversationPlace,
        sent_history: Sequence[Message] | None,
        earlier_turns: EarlierTurns,
        secrets: Secrets,
    ) -> None:
        self.place = place
        # It holds the request's one classifier, so that no text is encoded twice.
        self.earlier_turns = earlier_turns
        # A client's own history takes the place of the stored one.
        self._sent_history = sent_history
        self._secrets = secrets
        # The reading of the conversation that was masked last, and its masked copy.
        self._stored: tuple[ConversationMemory, ConversationMemory] | None = None

    async def now(self) -> ConversationMemory:
        """Return the conversation as it was last read."""
        if self._sent_history is None:
            return await self.as_stored()
        return replace(self.place.latest, history=self._sent_history)

    async def in_turn(self) -> ConversationMemory:
        """Return the conversation as it is once the requests before this one have ended."""
        await self.place.wait_for_earlier_turns()
        return await self.now()

    async def as_stored(self) -> ConversationMemory:
        """Return the conversation with the hub's own history, which has the tool calls that a client's lacks."""
        memory = self.place.latest
        if not memory.history:
            return memory
        if not (self._stored and self._stored[0] is memory):
            self._stored = memory, replace(memory, history=await _masked(memory.history, self._secrets))
        return self._stored[1]


async def recall(
    services: Services, snapshot: Snapshot, request: HubRequest, place: ConversationPlace, secrets: Secrets
) -> Recollection:
    earlier_turns = EarlierTurns(classifier_for(services.trainer.model), services.classify_threads)
    history = request.history
    if history:
        sent_back = SentBack(request.access.caller, snapshot.private, services.unlogged)
        agents_for = partial(earlier_turns.agents_for, agents=snapshot.routable_for(request.access))
        history = await _masked(await sent_back.marked(history, agents_for), secrets)
    conversation = Recollection(place, history, earlier_turns, secrets)
    await conversation.now()  # its placeholders are taken before the message gets any
    return conversation


async def _masked(history: Sequence[Message], secrets: Secrets) -> Sequence[Message]:
    return await secrets.run(size_of(history), lambda: [secrets.mask_message(message) for message in history])
