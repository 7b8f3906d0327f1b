"""This follows a transcript's references, and so finds again what a turn was given, as far as that is still kept."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Any

from django.db.models import QuerySet

from agents.base import Message, PendingCall
from agents.client_tools import ClientTool
from agents.kinds.llm.tool_calls import OfferedTools
from agents.kinds.llm.transcript import Function
from routing.config import revisions
from routing.conversations.history import messages_of, results_in
from routing.journal import contents
from routing.models import ConfigRevision, Conversation, Decision, Exchange, ToolCall
from routing.models.records import RouteRecord
from routing.models.transcript import CallByModel, ModelCallRecord, Quote, Setup, Stretch, TurnRecord
from routing.transcripts.messages import message_from_json


class Absence(StrEnum):
    """Why a message is not in a transcript. The model was given it in the last two cases."""

    PRIVATE = "private"
    TOO_LONG = "too_long"
    GONE = "gone"  # it has been pruned, or its conversation deleted
    NOT_KEPT = "not_kept"


@dataclass(frozen=True)
class RecordedCall:
    """This is a call that a model asked for."""

    id: str
    # As the model knew the tool, and as the hub does.
    name: str
    tool: str
    args: Any
    # What the model was given back. Empty if its turn ended there.
    result: str
    # The gate's row. None if the call never came to the gate, or if `is_gone`.
    row: ToolCall | None
    is_gone: bool


@dataclass(frozen=True)
class RecordedStep:
    """This is one call to a model."""

    record: ModelCallRecord
    setup: Setup
    prompt: str
    instructions: str
    # By their names in the hub.
    tools: Mapping[str, Function]
    parameters: Mapping[str, Any]
    client_tools: Sequence[ClientTool]
    client_parameters: Mapping[str, Any]
    reply: str
    calls: Sequence[RecordedCall]
    # Whether any of its prompt, tools or parameters has been pruned.
    is_incomplete: bool


@dataclass(frozen=True)
class RecordedTurn:
    record: TurnRecord
    # With the messages that were withheld from it. Each that the hub no longer has is an `Absence`.
    history: Sequence[Message | Absence]
    # How many exchanges came before that history, and did not fit in it.
    older_exchanges: int
    message: Message
    pending: Sequence[PendingCall]
    route: RouteRecord
    steps: Sequence[RecordedStep]

    @property
    def given_history(self) -> list[Message]:
        """Return the messages that the turn was given, as far as the hub still has them."""
        withheld = set(self.record.withheld)
        return [each for at, each in enumerate(self.history) if isinstance(each, Message) and at not in withheld]

    @property
    def is_whole(self) -> bool:
        """Return whether the hub still has all that the turn was given."""
        withheld = set(self.record.withheld)
        if any(isinstance(each, Absence) and at not in withheld for at, each in enumerate(self.history)):
            return False
        if self.record.pending and not self.pending:
            return False
        return not any(step.is_incomplete or any(call.is_gone for call in step.calls) for step in self.steps)


def read_turn(decision: Decision, record: TurnRecord) -> RecordedTurn:
    """Return one turn of the decision's transcript. The decision must have its text."""
    rows = {str(call.pk): call for call in ToolCall.objects.filter(decision=decision.pk).select_related("approval")}
    steps = [_step(call, decision, rows) for call in record.calls]
    private = frozenset(steps[0].setup.private) if steps else frozenset()
    exchanges = Exchange.objects.filter(
        conversation=Conversation.pk_of(decision.owner, decision.conversation), unanswered=False, retried=False
    )
    renamed = renamed_since(decision) if record.history else {}
    history = [each for stretch in record.history for each in _messages(stretch, exchanges, private, renamed)]
    stored = [stretch.exchanges for stretch in record.history if stretch.exchanges]
    files = [file.info() for file in record.files]
    part = decision.parts[record.part] if decision.parts else None
    return RecordedTurn(
        record,
        history,
        older_exchanges=exchanges.filter(pk__lt=stored[0][0]).count() if stored else 0,
        message=Message("user", _text(record.message, decision.message), attached=files, typed=record.is_typed),
        pending=[PendingCall(**call) for call in contents.load([record.pending]).get(record.pending, ())],
        route=record.route or (RouteRecord(stage=part.stage, confidence=part.confidence) if part else RouteRecord()),
        steps=steps,
    )


def renamed_since(decision: Decision) -> dict[str, str]:
    """Return the name that each renamed agent had when the decision was made, by its name of today."""
    revision = (
        ConfigRevision.objects.filter(pk=decision.revision).only("identities").first() if decision.revision else None
    )
    names = revisions.names_at(revision, "agents") if revision else {}
    return {today: then for today, then in names.items() if today != then}


def _messages(
    stretch: Stretch, exchanges: QuerySet[Exchange], private: frozenset[str], renamed: Mapping[str, str]
) -> list[Message | Absence]:
    """Return a stretch's messages. Pruning takes the oldest exchanges first, so any that are missing come first."""
    found: list[Message] = []
    if stretch.exchanges:
        run = list(exchanges.filter(pk__range=stretch.exchanges))
        for exchange in run:
            exchange.parts = [part.with_agents_renamed(renamed) for part in exchange.parts]
        results = results_in(run)
        found = [message for exchange in run for message in messages_of(exchange, private, results)]
    elif stretch.content:
        found = [message_from_json(each) for each in contents.load_list(stretch.content) or ()]
    else:
        return [Absence.NOT_KEPT] * stretch.length
    if len(found) > stretch.length:  # which of them the turn was given cannot be told
        found = []
    return [*[Absence.GONE] * (stretch.length - len(found)), *found]


def _step(record: ModelCallRecord, decision: Decision, rows: Mapping[str, ToolCall]) -> RecordedStep:
    stored_setup = contents.load([record.setup]).get(record.setup)
    setup = Setup(**stored_setup) if stored_setup else Setup(provider="", api="", model="")
    digests = {
        *(setup.prompt, setup.tools, setup.parameters),
        *(setup.instructions, setup.client_tools, setup.offered_client_tools, setup.client_parameters),
    }
    values = contents.load(digests)
    client_tools = [ClientTool(**tool) for tool in values.get(setup.client_tools, ())]
    tools = {tool: Function(**function) for tool, function in values.get(setup.tools, {}).items()}
    offered = values.get(setup.offered_client_tools, {})
    for each in client_tools:
        if each.hub_name in offered:
            tools[each.hub_name] = Function(offered[each.hub_name], each.description, each.schema, each.strict)
    return RecordedStep(
        record,
        setup,
        prompt=values.get(setup.prompt, ""),
        instructions=values.get(setup.instructions, ""),
        tools=tools,
        parameters=values.get(setup.parameters, {}),
        client_tools=client_tools,
        client_parameters=values.get(setup.client_parameters, {}),
        reply=_reply(record, decision),
        calls=[_call(call, tools, rows) for call in record.calls],
        is_incomplete=not stored_setup or not values.keys() >= digests - {""},
    )


def _call(record: CallByModel, tools: Mapping[str, Function], rows: Mapping[str, ToolCall]) -> RecordedCall:
    tool = OfferedTools.of(tools).tool_for(record.name)
    row = rows.get(record.row)
    call = RecordedCall(
        record.id, record.name, tool, record.args, record.result or "", row, bool(record.row and not row)
    )
    if not row:
        return call
    return replace(call, args=row.args, result=row.result_as_text() if record.result is None else record.result)


def _reply(record: ModelCallRecord, decision: Decision) -> str:
    reply = _text(record.reply, decision.response)
    if not record.reason:
        return reply
    start, length = record.reason
    return reply[:start] + decision.reason[:length] + reply[start:]


def _text(quote: Quote, whole: str) -> str:
    return quote if isinstance(quote, str) else whole[quote[0] : quote[1]]
