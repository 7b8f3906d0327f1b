"""One request's hold on its conversation: what it remembers, and its place among the other requests."""

import uuid
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager

from django import db

from agents.base import Caller
from routing.conversations.memory import ConversationMemory, ConversationStore
from routing.conversations.queue import Ticket, TurnQueue
from routing.errors import DatabaseDown
from routing.models import Conversation, ToolCall


class ConversationPlace:
    def __init__(
        self,
        store: ConversationStore,
        queue: TurnQueue,
        caller: Caller,
        memory: ConversationMemory,
        answered_calls: Sequence[ToolCall],
    ) -> None:
        # The calls of this conversation whose results the request brings.
        self.answered_calls = answered_calls
        # As the conversation stood when the request came, and so as its sender could have seen it.
        self.on_arrival = memory
        self.latest = memory
        self._store = store
        self._queue = queue
        self._caller = caller
        self._ticket: Ticket | None = None
        self._has_waited = False

    @property
    def is_queued(self) -> bool:
        return self._ticket is not None

    @asynccontextmanager
    async def held(self, decision: uuid.UUID) -> AsyncIterator[None]:
        """Hold a place in the queue for the block. A new conversation has no others, so it joins only if it must."""
        self._decision = decision
        try:
            if not self.on_arrival.is_new:
                await self._join()
            yield
        finally:
            if self._ticket:
                self._queue.leave(self._ticket)

    async def wait_for_earlier_turns(self) -> None:
        """Wait until the earlier turns have ended, and load them into `latest`. A second call returns at once."""
        if self._has_waited:
            return
        self._has_waited = True
        ticket = self._ticket or await self._join()
        arrival = self.on_arrival
        if arrival.is_new:
            return
        try:
            await self._queue.wait(ticket)
        except db.Error as error:
            raise DatabaseDown from error
        self.latest = await self._store.recall(self._caller, arrival.conversation, None, arrival.retrying)

    async def join_queue(self) -> None:
        """Join the queue even in a new conversation. The ticket tells every worker that this request is alive."""
        if not self._ticket:
            await self._join()

    async def _join(self) -> Ticket:
        self._ticket = Ticket(Conversation.pk_for(self._caller, self.on_arrival.conversation), self._decision)
        try:
            await self._queue.join(self._ticket)
        except db.Error as error:
            raise DatabaseDown from error
        return self._ticket
