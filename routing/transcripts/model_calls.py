"""This puts each call to a model together as it was made, in the shape of chat completions' messages."""

import asyncio
import copy
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from agents.base import CONSULT, Message
from agents.files import File, is_accepted, mention, text_in
from agents.kinds.llm.conversation import DistinctIds, groups_of_messages
from agents.kinds.llm.shown_files import UNREAD
from agents.kinds.llm.steps import TurnSteps
from agents.kinds.llm.tool_calls import RESULT_FILES, OfferedTools
from agents.kinds.llm.transcript import FunctionCall, FunctionResult, ModelMessage, Text
from agents.support import database
from agents.support.json_values import as_object
from routing.classify import llm_prompt
from routing.classify.router_model import ROUTER
from routing.conversations.history import size_of
from routing.files.loader import FileLoader
from routing.marks import outside, showing
from routing.marks.masking import Secrets
from routing.models import Decision
from routing.models.outcome import Outcome
from routing.transcripts.reading import Absence, RecordedCall, RecordedStep, RecordedTurn, read_turn

Json = dict[str, Any]


def why_absent(decision: Decision) -> str:
    """Return why the decision has no transcript, or nothing if it has one."""
    if decision.transcript is not None or decision.outcome == Outcome.LIMITED:
        return ""
    return "not_recorded" if decision.message else "unlogged"


async def model_calls(decision: Decision, loader: FileLoader) -> list[Json]:
    """Return each call that the decision made to a model. The decision must have its text."""
    calls = []
    for record in decision.transcript or ():
        turn = await database.run_with_timeout(read_turn, decision, record)
        if record.agent == ROUTER:
            calls += await asyncio.to_thread(_routers_calls, turn)
        elif turn.steps:
            given = await given_again(turn, turn.steps[0].setup.accepts, loader)
            sources = outside.sources_of(decision.parts[record.part].marks)
            calls += await asyncio.to_thread(_agents_calls, turn, given, sources)
    return calls


async def given_again(turn: RecordedTurn, accepts: Sequence[str], loader: FileLoader) -> list[Message]:
    """Return the turn's history and then its message, with the files that are still kept.

    All of it is masked, since an exchange may have been stored before masking was turned on.
    """
    secrets = Secrets()

    def masked(messages: Sequence[Message]) -> list[Message]:
        texts = [secrets.mask_message(message) for message in messages]
        return [replace(each, files=[secrets.mask_file(file) for file in each.files]) for each in texts]

    async with loader.loaded([*turn.given_history, turn.message], accepts, "transcripts") as loaded:
        size = size_of(loaded) + sum(len(file.data) for message in loaded for file in message.files)
        return await secrets.run(size, masked, loaded)


def _routers_calls(turn: RecordedTurn) -> list[Json]:
    secrets = Secrets()
    history = [secrets.mask_message(message) for message in turn.given_history]
    absent = Counter(each for each in turn.history if isinstance(each, Absence))
    absent[Absence.PRIVATE] = sum(showing.is_private(message.marks) for message in history)
    left_out = [{"before": 0, "messages": count, "why": reason.value} for reason, count in absent.items() if count]
    calls = []
    for step in turn.steps:
        is_second_try, may_switch = step.setup.is_second_try, step.setup.may_switch
        question = llm_prompt.question(turn.message.text, history, is_second_try=is_second_try, may_switch=may_switch)
        calls.append(_described(turn, step, [{"role": "user", "content": question}], left_out))
    return calls


def _agents_calls(turn: RecordedTurn, given: Sequence[Message], sources: Sequence[str]) -> list[Json]:
    calls = []
    this_turn: list[Json] = []
    files_gone = _count_files_gone(turn, given)
    for step in turn.steps:
        messages, left_out = _conversation(turn, given, step)
        described = _described(turn, step, _as_sent([*messages, *this_turn]), left_out)
        calls.append(described | {"files_gone": files_gone, "complete": turn.is_whole and not files_gone})
        if step.calls and not step.record.error:
            this_turn += [_reply(step), *(_result(call, sources) for call in step.calls)]
            if step.record.result_files:
                files = [{"name": name} for name in step.record.result_files]
                this_turn.append({"role": "user", "content": RESULT_FILES, "files": files, "untrusted": [outside.FILE]})
    return calls


def _count_files_gone(turn: RecordedTurn, given: Sequence[Message]) -> int:
    """Return how many files that the agent accepts now have only a note in their place."""
    accepts = turn.steps[0].setup.accepts
    attached = [file for message in (*turn.given_history, turn.message) for file in message.attached]
    return sum(is_accepted(file.media_type, accepts) for file in attached) - sum(len(each.files) for each in given)


def _conversation(turn: RecordedTurn, given: Sequence[Message], step: RecordedStep) -> tuple[list[Json], list[Json]]:
    """Return the messages that came before the turn's own steps, and a note for each run of those that are absent."""
    sent: list[Message] = []
    # How many are absent for each reason, before each of those that were sent.
    absent: list[Counter[Absence]] = [Counter()]
    remaining, to_drop, withheld = iter(given), step.record.dropped_messages, set(turn.record.withheld)
    for position, each in enumerate([*turn.history, turn.message]):
        if position in withheld:
            absent[-1][Absence.PRIVATE] += 1
            continue
        message = each if isinstance(each, Absence) else next(remaining)
        if to_drop > 0 or isinstance(message, Absence):
            absent[-1][message if isinstance(message, Absence) and to_drop <= 0 else Absence.TOO_LONG] += 1
            to_drop -= 1
        else:
            reasoning = {} if step.record.lacks_reasoning else message.reasoning
            sent.append(replace(message, reasoning=reasoning, exchange=len(sent) + 1))
            absent.append(Counter())

    offered = OfferedTools.of(step.tools)
    provider = step.setup.provider if step.setup.has_own_provider else ""
    own = TurnSteps(model=f"{provider}/{step.setup.model}", api=step.setup.api)
    messages: list[Json] = []
    left_out: list[Json] = []
    noted = 0
    for source, group in groups_of_messages(sent, offered, own, turn.pending):
        until = source.exchange if source else noted
        for reason, count in sum(absent[noted:until], Counter[Absence]()).items():
            left_out.append({"before": len(messages), "messages": count, "why": reason.value})
        noted = until
        messages += _as_json(group, source, offered, step.record.unread_files)
    return messages, left_out


def _as_json(
    group: Sequence[ModelMessage], source: Message | None, offered: OfferedTools, unread: Sequence[str]
) -> Iterator[Json]:
    """Yield what one message of the conversation became for the model. With no `source`, it is the hub's own."""
    sources = outside.sources_of(source.marks) if source else ()
    tools = {}
    for message in group:
        calls = [part for part in message.parts if isinstance(part, FunctionCall)]
        tools.update({call.id: offered.tool_for(call.name) for call in calls})
        if message.role == "tool":
            for part in message.parts:
                assert isinstance(part, FunctionResult)
                yield _tool_message(part.call_id, part.text, tools[part.call_id], sources)
            continue
        described = _text_and_files(message, unread)
        if calls:
            described["tool_calls"] = [{"id": call.id, "name": call.name, "arguments": call.args} for call in calls]
        untrusted = sources
        if source and source.role == "user" and source.typed:  # its marks have all that its reply went on to read
            untrusted = outside.sources_of(outside.marks_of_sent(source.text, has_files=bool(source.files)))
        yield described | ({"untrusted": list(untrusted)} if untrusted else {})


def _text_and_files(message: ModelMessage, unread: Sequence[str]) -> Json:
    texts, files = [], []
    for part in message.parts:
        if isinstance(part, Text):
            texts.append(part.text)
        elif isinstance(part, File):
            text = text_in(part)
            if part.name in unread:
                texts.append(mention(part, UNREAD))
            elif text is not None:
                texts.append(f"{mention(part)}\n{text}")
            files.append({"name": part.name, "media_type": part.media_type, "left_out": part.name in unread})
    return {"role": message.role, "content": "\n\n".join(texts)} | ({"files": files} if files else {})


def _reply(step: RecordedStep) -> Json:
    reply: Json = {"role": "assistant", "content": step.reply}
    if step.calls:
        reply["tool_calls"] = [{"id": call.id, "name": call.name, "arguments": call.args} for call in step.calls]
    return reply


def _result(call: RecordedCall, sources: Sequence[str]) -> Json:
    if call.row and call.row.consulted:
        sources = outside.sources_of(call.row.marks)
    return _tool_message(call.id, call.result, call.tool, sources) | ({"gone": True} if call.is_gone else {})


def _tool_message(call_id: str, text: str, tool: str, sources: Sequence[str]) -> Json:
    """`sources` are those of the whole reply. They have the tool unless it was trusted."""
    untrusted = [source for source in sources if tool == CONSULT or source == outside.source_of(tool)]
    return {"role": "tool", "tool_call_id": call_id, "content": text} | ({"untrusted": untrusted} if untrusted else {})


def _as_sent(messages: Sequence[Json]) -> list[Json]:
    """Return the messages as providers take them back: no two calls share an id, and all arguments are objects."""
    ids, distinct = DistinctIds(), copy.deepcopy(list(messages))
    for message in distinct:
        for call in message.get("tool_calls", ()):
            call["id"] = ids.for_call(call["id"])
            call["arguments"] = as_object(call["arguments"])
        if message["role"] == "tool":
            message["tool_call_id"] = ids.for_result(message["tool_call_id"])
    return distinct


def _described(turn: RecordedTurn, step: RecordedStep, messages: list[Json], left_out: list[Json]) -> Json:
    record, setup = step.record, step.setup
    tools = [
        {"name": each.name, "description": each.description, "parameters": each.schema} for each in step.tools.values()
    ]
    return {
        "agent": turn.record.agent,
        "candidate": turn.record.is_candidate,
        "consulted": turn.record.is_consulted,
        "provider": setup.provider,
        "model": setup.model,
        "system": "\n\n".join(filter(None, [step.prompt, step.instructions])),
        "messages": messages,
        "tools": tools,
        "parameters": step.parameters,
        "reply": _reply(step),
        "error": record.error,
        "input_tokens": record.tokens[0],
        "output_tokens": record.tokens[1],
        "ms": record.ms,
        "left_out": left_out,
        "older_exchanges": turn.older_exchanges,
        "files_gone": 0,
        "unmasked": setup.unmasked,
        "complete": turn.is_whole,
    }
