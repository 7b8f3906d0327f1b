"""A caller may go on from any of their earlier replies, or refer to what one said, by its decision.

From a conversation's newest reply, one request goes on in that conversation. Any other begins a branch. The first
exchange of a branch `restarts`, and its preface points back, so that nothing is copied and erasing leaves nothing.
"""

import json
import uuid
from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from functools import partial

from django.conf import settings
from django.db import transaction
from django.db.models import QuerySet

from agents.base import Message
from agents.client_tools import PREFIX, ClientCall, ClientResult
from agents.marks import UNLOGGED, Marks
from agents.support import database
from agents.support.text import excerpt
from routing.access.rights import Access
from routing.conversations.history import messages_of, results_in, rounds_of, size_of, trim
from routing.conversations.memory import MAX_EXCHANGES
from routing.conversations.unlogged import UnloggedText
from routing.errors import Invalid, NotFound
from routing.marks import outside, storing
from routing.models import Exchange
from routing.models.outcome import Outcome
from routing.models.preface import Preface, SentMessage
from routing.models.states import CallStatus
from routing.support.tasks import BackgroundTasks

# More replies than this are not read for a caller who is over a limit.
UNCHECKED_REPLIES = 20


class UnknownResponse(NotFound):
    """Another caller's response gets the same error as one that never was."""

    code = "previous_response_not_found"

    def __init__(self, cause: str = "this caller has no stored response with that id") -> None:
        super().__init__(f"previous_response_id: {cause}. Send the conversation itself as `input`.")


@dataclass(frozen=True)
class Continuation:
    """This is what a request needs in order to go on from a reply."""

    conversation: str = ""
    # What was said before that conversation began, or for a branch all that was said.
    earlier: Sequence[Message] = ()
    instructions: str = ""
    # The reply's decision, for a branch.
    after: str = ""


@dataclass(frozen=True)
class Output:
    text: str
    calls: Sequence[ClientCall]


class StoredResponses:
    def __init__(
        self,
        unlogged: UnloggedText,
        check_limits: Callable[[Access], Awaitable[None]],
        background: BackgroundTasks,
        private_agents: Callable[[], frozenset[str]],
    ) -> None:
        self._unlogged = unlogged
        self._check_limits = check_limits
        self._background = background
        self._private_agents = private_agents

    @asynccontextmanager
    async def going_on(
        self, access: Access, decision: uuid.UUID, results: Sequence[ClientResult], *, as_branch: bool
    ) -> AsyncIterator[Continuation]:
        """Let a request go on from this reply. If the block fails, a retry may take its place in the conversation."""
        exchange = await self._find(access, decision)
        answers = _answers_to(exchange, results)
        preface = await self._preface_of(exchange)
        earlier: list[Message] = []
        if as_branch or not await database.run_with_timeout(_claim, exchange):
            earlier = [_with_results(each, answers) for each in await self._history(access, exchange, with_own=True)]
            yield Continuation(uuid.uuid4().hex, earlier, preface.instructions, after=str(decision))
            return
        try:
            if await database.run_with_timeout(_beside(exchange).filter(restarts=True).exists):
                earlier = await self._history(access, exchange, with_own=False)
            yield Continuation(exchange.conversation.name, earlier, preface.instructions)
        except BaseException:
            await self._background.write(partial(Exchange.objects.filter(pk=exchange.pk).update, continued=False))
            raise

    @asynccontextmanager
    async def going_on_with_history(self, access: Access, decision: uuid.UUID) -> AsyncIterator[Continuation]:
        """Let a request that has a history of its own branch off from this reply. The hub finds it a conversation."""
        exchange = await self._find(access, decision)
        preface = await self._preface_of(exchange)
        earlier = await self._history(access, exchange, with_own=True)
        yield Continuation("", earlier, preface.instructions, after=str(decision))

    async def keep(
        self, decision: uuid.UUID, marks: Marks, instructions: str, after: str, sent: Sequence[Message], *, named: bool
    ) -> None:
        """Give a decision's exchange what its request brought beside its message. The texts must be masked.

        `sent` is the client's own history. A conversation that was recognised by it has it already, and one that was
        `named` may not.
        """
        if not (instructions or after or sent):
            return
        found = await database.run_with_timeout(_conversation_of, decision)
        if not found:  # its caller has been erased meanwhile
            return
        conversation, is_first = found
        restarts = bool(after or (sent and (named or is_first)))
        if not (restarts or instructions):
            return
        sent = _within(rounds_of(sent), settings.HUB_HISTORY_CHARS) if restarts else []
        preface = Preface(instructions=instructions, after=after, history=[SentMessage.of(each) for each in sent])
        if not storing.may_store(marks.join(*(message.marks for message in sent))):
            if not storing.may_store(marks):
                for message in preface.history:
                    message.marks = message.marks.join(UNLOGGED)
            await self._unlogged.keep(_holder(decision, conversation, preface.model_dump_json()), UNLOGGED)
            preface = Preface(after=after, is_withheld=True)
        own = Exchange.objects.filter(decision=decision)
        await self._background.write(partial(own.update, preface=preface, restarts=restarts))

    async def outputs(self, access: Access, decisions: Collection[uuid.UUID]) -> dict[uuid.UUID, Output]:
        """Return what each of these replies said and called, if it is the caller's own and its text is still kept."""
        if len(decisions) > UNCHECKED_REPLIES:
            await self._check_limits(access)
        found = _owned_by(access).filter(decision__in=decisions).defer("preface")
        exchanges: list[Exchange] = await database.run_with_timeout(list, found)
        await self._unlogged.restore(exchanges)
        return {exchange.decision: _output_of(exchange) for exchange in exchanges if not exchange.is_withheld}

    async def _find(self, access: Access, decision: uuid.UUID) -> Exchange:
        found = _owned_by(access).filter(decision=decision).select_related("conversation")
        exchange = await database.run_with_timeout(found.first)
        if not exchange:
            raise UnknownResponse
        await self._unlogged.restore([exchange])
        if exchange.is_withheld:
            raise UnknownResponse("that response's text was not logged, and the hub no longer has it in memory")
        return exchange

    async def _preface_of(self, exchange: Exchange) -> Preface:
        preface: Preface = exchange.preface or Preface()
        if not preface.is_withheld:
            return preface
        holder = _holder(exchange.decision, exchange.conversation_id)
        if not await self._unlogged.restore([holder]):
            return preface
        return Preface.model_validate_json(holder.message)

    async def _history(self, access: Access, last: Exchange, *, with_own: bool) -> list[Message]:
        """Return what led up to `last`. That of its own conversation takes up room even if it is left out."""
        await self._check_limits(access)
        line = await database.run_with_timeout(_line_of, last)
        await self._unlogged.restore(line)
        runs, private = _runs(line), self._private_agents()
        room = settings.HUB_HISTORY_CHARS
        if not with_own:
            room -= sum(size_of(messages_of(exchange, private)) for exchange in runs[0])
        if room <= 0:
            return []
        results = results_in(line)
        newest_first: list[Sequence[Message]] = []
        for index, run in enumerate(runs):
            if with_own or index:
                newest_first += [messages_of(exchange, private, results) for exchange in run]
            preface = await self._preface_of(run[-1])
            newest_first += rounds_of([each.as_message() for each in preface.history])[::-1]
        return _within([each for each in reversed(newest_first) if each], room)


def _owned_by(access: Access) -> QuerySet[Exchange]:
    return Exchange.objects.filter(conversation__owner=access.caller.id, unanswered=False)


def _beside(exchange: Exchange) -> QuerySet[Exchange]:
    """Return the exchanges that make up its conversation's history."""
    return Exchange.objects.filter(conversation=exchange.conversation_id, unanswered=False, retried=False)


def _conversation_of(decision: uuid.UUID) -> tuple[uuid.UUID, bool] | None:
    """Return the conversation of a decision's exchange, and whether that exchange is its first."""
    exchange = Exchange.objects.filter(decision=decision).only("conversation").first()
    if not exchange:
        return None
    return exchange.conversation_id, not _beside(exchange).filter(pk__lt=exchange.pk).exists()


@transaction.atomic
def _claim(exchange: Exchange) -> bool:
    """Return whether the conversation is just what led up to this exchange, and no other request has gone on from it.

    A later request that came to nothing, as when its agent was down, is set aside.
    """
    conversation = _beside(exchange)
    since = list(conversation.filter(pk__gt=exchange.pk)[: UNCHECKED_REPLIES + 1])
    later = [each for each in since if each.is_from_client]
    if len(since) > UNCHECKED_REPLIES or not all(map(_came_to_nothing, later)):
        return False
    first = conversation.values("pk")[:1]
    if conversation.filter(restarts=True).exclude(pk__in=first).exists():
        return False
    if not conversation.filter(pk=exchange.pk, continued=False).update(continued=True):
        return False
    conversation.filter(pk__in=[each.pk for each in later]).update(retried=True)
    return True


def _came_to_nothing(exchange: Exchange) -> bool:
    if any(part.calls or part.agent_acted for part in exchange.parts):
        return False
    if exchange.is_withheld:  # its row does not show whether anything was said
        return all(part.outcome == Outcome.UNAVAILABLE for part in exchange.parts)
    return not exchange.has_reply


def _answers_to(exchange: Exchange, results: Sequence[ClientResult]) -> dict[str, str]:
    """Return the results by the hub's own ids of the calls, each of which must be one of this reply's."""
    calls = {call.id for call in _output_of(exchange).calls}
    for result in results:
        if result.call_id not in calls:
            raise Invalid(
                f'input: the previous response has no call "{excerpt(result.call_id, 64)}". '
                "Set previous_response_id to the response that made it."
            )
    return {str(uuid.UUID(result.call_id.removeprefix("call_"))): result.text for result in results}


def _with_results(message: Message, results: Mapping[str, str]) -> Message:
    """Give a message's calls their results. A call in a history has only the end of its id."""
    answered = {call.id: text for call in message.calls for whole, text in results.items() if whole.endswith(call.id)}
    if not answered:
        return message
    calls = tuple(replace(call, result=answered.get(call.id, call.result)) for call in message.calls)
    return replace(message, calls=calls, marks=message.marks.join(Marks.from_source(outside.CLIENT)))


def _line_of(last: Exchange) -> list[Exchange]:
    """Return the exchanges that led up to this one, newest first, and back through each branch's start."""
    line: list[Exchange] = []
    exchange: Exchange | None = last
    while exchange and len(line) < MAX_EXCHANGES:
        line.append(exchange)
        if not exchange.restarts:
            before = _beside(exchange).filter(pk__lt=exchange.pk).order_by("-pk")[: MAX_EXCHANGES - len(line)]
            line += _runs(list(before))[0] if before else []
        start = line[-1]
        if not (start.restarts and start.preface.after):
            break
        exchange = Exchange.objects.filter(decision=start.preface.after).first()
    return line


def _runs(line: Sequence[Exchange]) -> list[list[Exchange]]:
    """Cut the line after each exchange that restarts."""
    runs: list[list[Exchange]] = [[]]
    for exchange in line:
        runs[-1].append(exchange)
        if exchange.restarts:
            runs.append([])
    return [run for run in runs if run]


def _within(rounds: Sequence[Sequence[Message]], budget: int) -> list[Message]:
    """Return the messages of the newest whole rounds that fit."""
    return trim(dict(reversed(list(enumerate(rounds, 1)))), budget)


def _holder(decision: uuid.UUID, conversation: uuid.UUID, preface: str = "") -> Exchange:
    """Return an exchange that is never saved. Unlogged text is kept by the exchange, and this one holds a preface."""
    return Exchange(decision=uuid.uuid5(decision, "preface"), conversation_id=conversation, message=preface, parts=[])


def _output_of(exchange: Exchange) -> Output:
    calls = [
        ClientCall(
            f"call_{uuid.UUID(call.id).hex}", call.tool.removeprefix(PREFIX), json.dumps(call.args, ensure_ascii=False)
        )
        for part in exchange.parts
        for call in part.calls
        if call.status == CallStatus.FORWARDED
    ]
    return Output("\n\n".join(part.response for part in exchange.parts if part.response), calls)
