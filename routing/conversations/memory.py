"""Finds a request's conversation, and loads what was said in it."""

import uuid
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any
from weakref import WeakValueDictionary

from django import db
from django.conf import settings

from agents.base import Caller, Message
from agents.marks import UNLOGGED, UNMARKED, Marks
from agents.support import database
from routing.classify.intent import PreviousAgent
from routing.conversations.fingerprints import fingerprints, last_fingerprint
from routing.conversations.history import history_of, previous_agent, size_of
from routing.conversations.unlogged import UnloggedText
from routing.conversations.waiting_tasks import WaitingTask, waiting_tasks
from routing.errors import Conflict, DatabaseDown
from routing.files import stored as stored_files
from routing.limits.limiter import RequestCount
from routing.models import Approval, Conversation, Exchange, StoredFile, TurnTicket
from routing.models.states import Effect
from routing.support.sized_work import run_by_size

MAX_EXCHANGES = 50
MAX_ALIKE = 5


@dataclass(frozen=True)
class ConversationMemory:
    conversation: str
    request_count: RequestCount
    history: Sequence[Message] = ()
    previous: PreviousAgent | None = None
    # `Turn.state`, by agent. Turns change it in place.
    states: dict[str, dict[str, Any]] = field(default_factory=dict)
    # By agent: the marks of its state, which may outlast the history that it was made from.
    state_marks: Mapping[str, Marks] = field(default_factory=dict)
    # The newest exchange in which the caller wrote and had a reply.
    last: int | None = None
    # What every turn here takes on. `states` may repeat any earlier message, also one that is no longer in `history`.
    marks: Marks = UNMARKED
    # A client's own history may go on from a conversation that cannot be continued. This is then the first one's key,
    # by which candidates are drawn.
    lot: uuid.UUID | None = None
    # No other request can know of it yet.
    is_new: bool = False
    newest: Exchange | None = None
    # Newest first: those that `history` was made from, and older ones that did not fit.
    exchanges: Sequence[Exchange] = ()
    # The decision whose message is being answered again. It is left out of all the rest.
    retrying: uuid.UUID | None = None
    # Oldest first: the calls that wait for a person, and the results that a stateless client has yet to hear.
    pending: Sequence[Approval] = ()
    untold: Sequence[Approval] = ()
    # Newest first: the remote tasks that wait for an answer.
    tasks: Sequence[WaitingTask] = ()

    @property
    def newest_decision(self) -> uuid.UUID | None:
        return self.newest.decision if self.newest else None

    @property
    def unconfirmed_agents(self) -> set[str]:
        """Return those that have just asked for a yes. After a regenerated answer, only `previous` still knows."""
        agents = {each.call.agent for each in self.pending if each.effect == Effect.CONFIRM}
        if self.previous and self.previous.unconfirmed:
            agents.add(self.previous.agent)
        return agents

    @property
    def awaits_confirmation(self) -> bool:
        return any(each.effect == Effect.CONFIRM for each in self.pending)


class ConversationStore:
    def __init__(
        self,
        unlogged: UnloggedText,
        is_talking: Callable[[uuid.UUID], Awaitable[bool]],
        private_agents: Callable[[], frozenset[str]],
    ) -> None:
        """`is_talking` tells whether any worker has a request of that conversation in flight."""
        self._unlogged = unlogged
        self._is_talking = is_talking
        self._private_agents = private_agents
        self._request_counts: WeakValueDictionary[uuid.UUID, RequestCount] = WeakValueDictionary()

    async def recall(
        self,
        caller: Caller,
        name: str,
        history: Sequence[Message] | None,
        retrying: uuid.UUID | None = None,
        *,
        unless_full: bool = False,
    ) -> ConversationMemory:
        """Load the conversation by its name, or recognise it by a stateless client's own `history`.

        With `unless_full`, a conversation that has reached its limit is only counted: its request will be refused.
        """
        try:
            if name:
                return await self._load(caller, name, retrying, unless_full)
            if history:
                return await self._recognise(caller, history)
        except db.Error as error:
            raise DatabaseDown from error
        return self._begin(caller)

    async def require_idle(self, caller: Caller, name: str) -> None:
        """Raise `Conflict` if a turn is under way, whose end would bring a deleted conversation back."""
        turns = TurnTicket.live(Conversation.pk_for(caller, name))
        if await database.run_with_timeout(turns.exists):
            raise Conflict("A reply is still being written in this conversation. Stop it, or let it finish.")

    async def delete(self, caller: Caller, name: str) -> None:
        await database.run(stored_files.remove, StoredFile.objects.filter(owner=caller.id, conversation=name))
        await database.run_with_timeout(Conversation.objects.filter(pk=Conversation.pk_for(caller, name)).delete)

    def _request_count(self, caller: Caller, name: str) -> RequestCount:
        return self._request_counts.setdefault(Conversation.pk_for(caller, name), RequestCount())

    def _begin(self, caller: Caller) -> ConversationMemory:
        name = uuid.uuid4().hex
        return ConversationMemory(name, self._request_count(caller, name), is_new=True)

    async def _load(
        self, caller: Caller, name: str, retrying: uuid.UUID | None = None, unless_full: bool = False
    ) -> ConversationMemory:
        request_count = self._request_count(caller, name)
        request_count.conversation = Conversation.pk_for(caller, name)
        stored, stored_count, approvals = await database.run_with_timeout(
            _read, request_count.conversation, unless_full
        )
        request_count.requests = max(request_count.requests, stored_count)
        has_unlogged = await self._unlogged.restore(stored)
        newest_first = [each for each in stored if not each.retried and each.decision != retrying]
        count = stored_count - (len(stored) - len(newest_first))
        states, state_marks = {}, {}
        for exchange in reversed(newest_first):
            for part in exchange.parts:
                states.update(part.states)
                for agent, state in part.states.items():
                    state_marks[agent] = part.marks.only_sources() if state else UNMARKED
        answered = [each.pk for each in newest_first if each.is_from_client and each.has_reply]
        return ConversationMemory(
            name,
            request_count,
            history=history_of(newest_first, settings.HUB_HISTORY_CHARS, self._private_agents(), count),
            exchanges=newest_first,
            previous=previous_agent(newest_first),
            states=states,
            state_marks=state_marks,
            last=answered[0] if answered else None,
            marks=UNLOGGED if has_unlogged else UNMARKED,
            newest=stored[0] if stored else None,
            lot=stored[0].lot if stored else None,
            retrying=retrying,
            pending=[each for each in approvals if not each.untold],
            untold=[each for each in approvals if each.untold],
            tasks=waiting_tasks(newest_first),
        )

    async def _recognise(self, caller: Caller, history: Sequence[Message]) -> ConversationMemory:
        """A conversation is continued only from its very end, and by one request.

        People who share a key may well have said the same so far, and must not share what comes next.
        """
        fingerprint = await run_by_size(size_of(history[-2:]), last_fingerprint, caller, history)
        alike = Exchange.objects.filter(fingerprint=fingerprint).select_related("conversation").order_by("-pk")
        found: list[Exchange] = await database.run_with_timeout(list, alike[:MAX_ALIKE])
        if not found:
            return self._begin(caller)
        _, thread = await run_by_size(size_of(history), fingerprints, caller, history)
        same = [exchange for exchange in found if exchange.thread == thread]
        for exchange in same:
            memory = await self._continue_from(caller, exchange)
            # A yes that is sent twice must not find the twin that a regenerated reply left behind.
            if memory and (exchange is same[0] or not memory.awaits_confirmation):
                return memory
        if not same:  # the client has trimmed its history, and must still reach the calls that it asked for
            memory = await self._continue_from(caller, found[0])
            if memory and (memory.pending or memory.untold or memory.tasks):
                return memory
        return replace(
            self._begin(caller), lot=found[0].lot or found[0].conversation_id, previous=previous_agent(found[:1])
        )

    async def _continue_from(self, caller: Caller, exchange: Exchange) -> ConversationMemory | None:
        if await self._is_talking(exchange.conversation_id):
            return None
        memory = await self._load(caller, exchange.conversation.name)
        is_at_end = memory.last == exchange.pk and memory.request_count.continued != exchange.pk
        return memory if is_at_end else None


def _read(conversation: uuid.UUID, unless_full: bool) -> tuple[list[Exchange], int, list[Approval]]:
    """The newest exchanges, newest first; how many there are in all; and the pending and untold approvals."""
    exchanges = Exchange.objects.filter(conversation=conversation, unanswered=False)
    count = exchanges.count()
    if unless_full and count >= settings.HUB_CONVERSATION_LIMIT:
        return [], count, []
    found = list(exchanges.order_by("-pk")[:MAX_EXCHANGES]) if count else []
    approvals = (Approval.pending() | Approval.objects.filter(untold=True)).filter(conversation=conversation)
    return found, count, list(approvals.select_related("call").reverse())
