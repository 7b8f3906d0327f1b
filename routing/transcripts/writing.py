"""This writes a decision's transcript. It copies only what no other row has, and each such text only once."""

import json
import os
from collections.abc import Sequence
from dataclasses import asdict, replace
from itertools import groupby
from typing import Any

from agents.base import Message
from agents.client_tools import is_client_tool
from agents.kinds.llm.report import ModelCallReport
from agents.kinds.llm.tool_calls import OfferedTools
from agents.kinds.llm.transcript import FunctionCall
from agents.support.text import storable
from routing.classify.intent import RouterQuestion
from routing.classify.router_model import ROUTER
from routing.config.snapshot import Snapshot
from routing.conversations.history import rounds_of, size_of
from routing.gate.json_size import cut_json, json_length
from routing.gate.judge import MAX_ARGUMENT_CHARS
from routing.journal.contents import NewContents
from routing.marks import outside, showing, storing
from routing.models import Decision, ToolCall
from routing.models.records import FileRecord, RouteRecord
from routing.models.transcript import CallByModel, ModelCallRecord, Quote, Setup, Stretch, TurnRecord
from routing.request.draft import DecisionDraft, PartDraft
from routing.request.model_turn import ModelTurn
from routing.transcripts.messages import message_as_json

# Of a client's own history, only the newest rounds that fit in both of these are kept.
MAX_COPIED_MESSAGES = 1000
MAX_COPIED_CHARS = 500_000
# Copying a message is as much work as this many characters, however short it is.
_CHARS_FOR_A_MESSAGE = 200
# A reference to fewer characters would save nothing.
_MIN_REASON_CHARS = 12


def size_to_write(draft: DecisionDraft) -> int:
    """Return about how many characters the transcript has to mask and copy, beside the request's own texts."""
    parts = [each for part in draft.parts for each in (part, *part.consultations)]
    turns = [turn for part in parts for turn in part.model_turns]
    questions = draft.router_call.questions
    histories = [*(turn.history for turn in turns), *(question.history for question in questions)]
    copied = [message for history in histories for message in history[-MAX_COPIED_MESSAGES:] if not message.exchange]
    size = size_of(copied) + len(copied) * _CHARS_FOR_A_MESSAGE
    for report in [*(report for turn in turns for report in turn.calls), *(each.report for each in questions)]:
        size += len(report.text) + len(report.calls) * MAX_ARGUMENT_CHARS
    size += sum(len(turn.pending) for turn in turns) * MAX_ARGUMENT_CHARS
    return size + (json_length(draft.plan.parameters, MAX_ARGUMENT_CHARS) if draft.plan.parameters else 0)


def may_copy(said: Sequence[Message], snapshot: Snapshot) -> bool:
    """Return whether a round may be stored. One that the hub has no record of may have been with an unlogged agent."""
    marks = said[0].marks.join(*(message.marks for message in said))
    if outside.CLIENT in outside.sources_of(marks) or said[-1].role == "user":
        marks = marks.join(snapshot.unrouted_marks)
    return storing.may_store(marks)


def _refer_to_reason(call: ModelCallRecord, reason: str) -> None:
    """Cut out of the router model's reply the words with which the decision's reason begins."""
    if not isinstance(call.reply, str) or len(reason) < _MIN_REASON_CHARS:
        return
    start = call.reply.find(reason[:_MIN_REASON_CHARS])
    if start >= 0:
        length = len(os.path.commonprefix([call.reply[start:], reason]))  # noqa: RUF071
        call.reply, call.reason = call.reply[:start] + call.reply[start + length :], (start, length)


class TranscriptWriter:
    """`decision` has been masked. What this adds to it is masked too."""

    def __init__(self, draft: DecisionDraft, decision: Decision, snapshot: Snapshot) -> None:
        self.contents = NewContents(decision.owner)
        self._draft = draft
        self._decision = decision
        self._snapshot = snapshot
        self._mask = draft.secrets.mask

    def transcript(self) -> list[TurnRecord]:
        records = [self._router_turn(question) for question in self._draft.router_call.questions]
        for position, part in enumerate(self._draft.parts):
            records += self._turns_of(part, position, is_consulted=False)
            for consulted in part.consultations:
                records += self._turns_of(consulted, position, is_consulted=True)
        return records

    def _router_turn(self, question: RouterQuestion) -> TurnRecord:
        setup = self._setup(question.report, question.system)
        setup.is_second_try, setup.may_switch = question.is_second_try, question.may_switch
        call = self._call(question.report, self.contents.add(setup.model_dump(exclude_defaults=True), is_callers=False))
        _refer_to_reason(call, self._decision.reason)
        message = self._quote(question.text, self._decision.message)
        return TurnRecord(agent=ROUTER, history=self._history(question.history), message=message, calls=[call])

    def _turns_of(self, part: PartDraft, position: int, *, is_consulted: bool) -> list[TurnRecord]:
        """Return a record for each attempt that called its model. A call that a yes settled is another decision's."""
        rows = [row for row in part.calls if row.decision == self._decision.pk]
        plain_route = RouteRecord(stage=part.intent.stage.value, confidence=part.intent.confidence)
        records = []
        for turn in part.model_turns:
            if turn.calls:
                record = self._agent_turn(turn, rows)
                record.part, record.is_consulted = position, is_consulted
                if is_consulted or turn.route != plain_route:
                    record.route = turn.route
                records.append(record)
        return records

    def _agent_turn(self, turn: ModelTurn, rows: list[ToolCall]) -> TurnRecord:
        name = turn.agent.name
        calls = []
        for report in turn.calls:
            calls.append(self._call(report, self._agent_setup(report, turn)))
            calls[-1].calls = [self._call_by_model(call, report, name, rows) for call in report.calls]
        files = [FileRecord.of(file) for file in turn.message.attached]
        for file in files:
            file.change_text(self._mask)
        pending = [replace(call, tool=self._mask(call.tool), args=self._mask(call.args)) for call in turn.pending]
        return TurnRecord(
            agent=name,
            is_candidate=turn.agent.is_candidate,
            history=self._history(turn.history),
            withheld=[at for at, message in enumerate(turn.history) if not showing.may_see(name, message.marks)],
            message=self._quote(turn.message.text, self._decision.message),
            is_typed=turn.message.typed,
            files=files,
            pending=self.contents.add([asdict(call) for call in pending], is_callers=True),
            marks=turn.marks.only_sources(),
            calls=calls,
        )

    def _setup(self, report: ModelCallReport, prompt: str, *, has_callers_parameters: bool = False) -> Setup:
        parameters = self._mask(report.parameters) if has_callers_parameters else report.parameters
        return Setup(
            provider=report.provider,
            api=report.api,
            model=report.model,
            prompt=self.contents.add(prompt, is_callers=False),
            parameters=self.contents.add(parameters, is_callers=has_callers_parameters),
            private=sorted(self._snapshot.private),
        )

    def _agent_setup(self, report: ModelCallReport, turn: ModelTurn) -> str:
        spec, plan, add = turn.agent.spec, turn.plan, self.contents.add
        setup = self._setup(report, spec.prompt, has_callers_parameters=bool(plan.parameters))
        setup.has_own_provider = bool(spec.provider)
        setup.accepts, setup.unmasked = list(spec.accepts), list(spec.unmasked)
        own_tools = {tool: vars(function) for tool, function in report.tools.items() if not is_client_tool(tool)}
        setup.tools = add(own_tools, is_callers=False)
        is_callers = bool(plan.instructions or plan.parameters or plan.client_tools)
        if is_callers:
            setup.instructions = add(plan.instructions, is_callers=True)
            setup.client_parameters = add(dict(plan.parameters), is_callers=True)
            client_tools = [vars(tool) | {"name": self._mask(tool.name)} for tool in plan.client_tools]
            setup.client_tools = add(client_tools, is_callers=True)
            offered = {tool: function.name for tool, function in report.tools.items() if is_client_tool(tool)}
            setup.offered_client_tools = add(self._mask(offered), is_callers=True)
        return add(setup.model_dump(exclude_defaults=True), is_callers=is_callers)

    def _call(self, report: ModelCallReport, setup: str) -> ModelCallRecord:
        return ModelCallRecord(
            setup=setup,
            step=report.step,
            ms=round(report.ms),
            tokens=(report.input_tokens, report.output_tokens),
            reply=self._quote(report.text, self._decision.response),
            error=report.error,
            dropped_messages=report.dropped_messages,
            lacks_reasoning=report.lacks_reasoning,
            unread_files=self._mask(list(map(storable, report.unread_files))),
            result_files=self._mask(list(map(storable, report.result_files))),
        )

    def _call_by_model(
        self, call: FunctionCall, report: ModelCallReport, agent: str, rows: list[ToolCall]
    ) -> CallByModel:
        """Describe the call, and take the gate's row for it out of `rows`."""
        tool = OfferedTools.of(report.tools).tool_for(call.name)
        args = self._mask(cut_json(call.args, MAX_ARGUMENT_CHARS))
        result = next((self._masked_result(each.text) for each in report.results if each.call_id == call.id), "")
        record = CallByModel(id=self._mask(storable(call.id)), name=self._mask(storable(call.name)))
        row = next((row for row in rows if (row.agent, row.tool, row.args) == (agent, tool, args)), None)
        if row:
            rows.remove(row)
            record.row = str(row.pk)
        else:
            record.args = args
        if not (row and result == row.result_as_text()):
            record.result = storable(result)
        return record

    def _masked_result(self, text: str) -> str:
        """Mask a result as the value that it is, since JSON's escapes could hide a secret."""
        return json.dumps(self._mask(json.loads(text)), ensure_ascii=False)

    def _quote(self, text: str, whole: str) -> Quote:
        if text not in whole:
            text = self._mask(storable(text))
        start = whole.find(text) if text else -1
        return text if start < 0 else (start, start + len(text))

    def _history(self, history: Sequence[Message]) -> list[Stretch]:
        stretches = []
        for is_stored, group in groupby(history, key=lambda message: bool(message.exchange)):
            messages = list(group)
            if is_stored:
                stretches.append(Stretch(length=len(messages), exchanges=(messages[0].exchange, messages[-1].exchange)))
            else:
                stretches += self._copies(messages)
        return stretches

    def _copies(self, messages: Sequence[Message]) -> list[Stretch]:
        """Store the messages that no exchange has, as far as they may be stored and there is room."""
        is_kept: list[bool] = []
        chars = 0
        for said in reversed(rounds_of(messages)):
            chars += size_of(said)
            has_room = len(is_kept) + len(said) <= MAX_COPIED_MESSAGES and chars <= MAX_COPIED_CHARS
            is_kept += [has_room and may_copy(said, self._snapshot)] * len(said)
        stretches = []
        for keeps, group in groupby(zip(messages, reversed(is_kept), strict=True), key=lambda pair: pair[1]):
            some = [message for message, _ in group]
            content = self.contents.add_list([self._as_json(message) for message in some]) if keeps else ""
            stretches.append(Stretch(length=len(some), content=content))
        return stretches

    def _as_json(self, message: Message) -> dict[str, Any]:
        """Return the message with its names and ids masked too. Its texts are masked already."""
        calls = [replace(call, id=self._mask(call.id), tool=self._mask(call.tool)) for call in message.calls]
        described = message_as_json(replace(message, calls=calls))
        if "files" in described:
            described["files"] = self._mask(described["files"])
        return described
