"""The second step finds what has been said so far, with its marks, before any agent or model is shown it."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from django.conf import settings

from agents.base import Message
from routing.classify.cascade import classifier_for
from routing.classify.earlier_turns import EarlierTurns
from routing.config.snapshot import Snapshot
from routing.conversations.history import history_of, messages_of, results_in, size_of, task_in
from routing.conversations.memory import ConversationMemory
from routing.conversations.place import ConversationPlace
from routing.conversations.sent_back import SentBack
from routing.marks import showing
from routing.marks.masking import Secrets
from routing.models import Exchange, ToolCall
from routing.request.request import HubRequest
from routing.runtime.services import Services


class Recollection:
    """This is one request's view of its conversation. Every text that it gives out is masked."""

    def __init__(
        self,
        place: ConversationPlace,
        opening: Sequence[Message],
        sent_history: Sequence[Message] | None,
        earlier_turns: EarlierTurns,
        secrets: Secrets,
        private: frozenset[str],
    ) -> None:
        self.place = place
        # It holds the request's one classifier, so that no text is encoded twice.
        self.earlier_turns = earlier_turns
        # The request's `earlier` messages, with which every history begins.
        self._opening = opening
        # A client's own history takes the place of the stored one.
        self.sent_history = sent_history
        self._secrets = secrets
        self._private = private
        # The reading of the conversation that was masked last, and its masked copy.
        self._stored: tuple[ConversationMemory, ConversationMemory] | None = None

    async def now(self) -> ConversationMemory:
        """Return the conversation as it was last read."""
        if self.sent_history is None:
            return await self.as_stored()
        return replace(self.place.latest, history=[*self._opening, *self.sent_history])

    async def in_turn(self) -> ConversationMemory:
        """Return the conversation as it is once the requests before this one have ended."""
        await self.place.wait_for_earlier_turns()
        return await self.now()

    async def as_stored(self) -> ConversationMemory:
        """Return the conversation with the hub's own history, which has the tool calls that a client's lacks."""
        memory = self.place.latest
        if not (memory.history or self._opening):
            return memory
        if not (self._stored and self._stored[0] is memory):
            history = [*self._opening, *await _masked(memory.history, self._secrets)]
            self._stored = memory, replace(memory, history=history)
        return self._stored[1]

    async def to_go_on(self, agent: str, answered: Sequence[ToolCall]) -> ConversationMemory:
        """Return the conversation for a model whose task had paused, for a yes or for a client's `answered` calls.

        It gets the hub's own record of that task whole, with its reasoning and all that its tools returned.
        """
        memory = await self.now()
        exchanges = self._exchanges_until(answered)
        task = task_in(exchanges)
        if not task or any(exchange.is_withheld for exchange in task):
            return memory
        if self.sent_history and not task[-1].typed:  # only the client has the task's beginning
            return memory
        results = results_in(task) | {str(call.id): call.result for call in answered}
        own = [
            each for exchange in reversed(task) for each in messages_of(exchange, self._private, results, whole=True)
        ]
        if answered and all(part.agent == agent for exchange in task for part in exchange.parts):
            own = showing.again_to(agent, own)
        if self.sent_history is None:
            older = exchanges[len(task) :]
            count = memory.request_count.requests - (len(memory.exchanges) - len(older))
            earlier = await _masked(history_of(older, settings.HUB_HISTORY_CHARS, self._private, count), self._secrets)
        else:
            earlier = _without_last_rounds(self.sent_history, sum(exchange.typed for exchange in task))
        return replace(memory, history=[*self._opening, *earlier, *await _masked(own, self._secrets)])

    def can_go_on_from(self, answered: Sequence[ToolCall]) -> bool:
        """Return whether the client or the hub still has the task that made these calls."""
        task = task_in(self._exchanges_until(answered))
        if task and not any(exchange.is_withheld for exchange in task):
            return True
        return bool(self.sent_history or (self._opening and not task))

    def _exchanges_until(self, answered: Sequence[ToolCall]) -> Sequence[Exchange]:
        """Leave out what came between any call and its result, since a client may send results twice."""
        exchanges = []
        awaited = {str(call.id) for call in answered}
        for exchange in self.place.latest.exchanges:
            if not awaited or any(call.id in awaited for part in exchange.parts for call in part.calls):
                exchanges.append(exchange)
                awaited = {call.id for part in exchange.parts for call in part.results}
        return exchanges


async def recall(
    services: Services, snapshot: Snapshot, request: HubRequest, place: ConversationPlace, secrets: Secrets
) -> Recollection:
    earlier_turns = EarlierTurns(classifier_for(services.trainer.model), services.classify_threads)
    opening = await _masked(request.earlier, secrets) if request.earlier else ()
    history = request.history
    if history:
        sent_back = SentBack(request.access.caller, snapshot.private, services.unlogged)
        agents_for = partial(earlier_turns.agents_for, agents=snapshot.routable_for(request.access))
        history = await _masked(await sent_back.marked(history, agents_for), secrets)
    conversation = Recollection(place, opening, history, earlier_turns, secrets, snapshot.private)
    await conversation.now()  # its placeholders are taken before the message gets any
    return conversation


def _without_last_rounds(history: Sequence[Message], rounds: int) -> Sequence[Message]:
    starts = [index for index, message in enumerate(history) if message.role == "user"]
    return history[: starts[-rounds:][0]] if rounds and starts else history


async def _masked(history: Sequence[Message], secrets: Secrets) -> Sequence[Message]:
    return await secrets.run(size_of(history), lambda: [secrets.mask_message(message) for message in history])
