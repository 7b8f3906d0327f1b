"""This turns a conversation into a model's messages, so that each request begins as the one before it did."""

import hashlib
import json
import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from agents.base import Message, PastCall, PendingCall
from agents.client_tools import PREFIX, is_client_tool
from agents.files import File, mention
from agents.kinds.llm.steps import MAX_REASONING_CHARS, Step, TurnSteps, size_of
from agents.kinds.llm.tool_calls import OfferedTools
from agents.kinds.llm.transcript import FunctionCall, FunctionResult, ModelMessage, Part, Text
from agents.support.text import excerpt

_PENDING = (
    "A note from the hub. These tool calls of this conversation are waiting for approval and have not run. Do not make "
    "them again. You cannot cancel them, and must not say that you have: the user does that with the button on the "
    "call's card."
)
_GO_ON = "Go on."
_NOTHING = "(no answer)"


def model_messages(
    conversation: Sequence[Message], offered: OfferedTools, own: TurnSteps, pending: Sequence[PendingCall] = ()
) -> list[ModelMessage]:
    """Steps go back only to the model and the wire that `own` names. The last message is never the assistant's."""
    return [message for _, group in groups_of_messages(conversation, offered, own, pending) for message in group]


def groups_of_messages(
    conversation: Sequence[Message], offered: OfferedTools, own: TurnSteps, pending: Sequence[PendingCall]
) -> Iterator[tuple[Message | None, list[ModelMessage]]]:
    """Yield each message of the conversation with what it becomes for the model. None stands for the hub itself."""
    said = [each for each in _with_files_from_users(conversation) if each.text.strip() or each.files or each.calls]
    last_role = "assistant"
    for index, (message, steps) in enumerate(zip(said, _steps_within_budget(said, own), strict=True)):
        if message.role == "user":
            group = [ModelMessage("user", [*_as_parts(message.text), *message.files])]
        else:
            is_answered = index + 1 < len(said) and said[index + 1].role == "user"
            group = list(_reply(message, steps, offered, is_answered=is_answered))
        if group:
            last_role = group[-1].role
            yield message, group
    if last_role == "assistant":
        yield None, [ModelMessage("user", [Text(_GO_ON)])]
    if pending:  # last, since it changes from turn to turn
        yield None, [ModelMessage("user", [Text(_describe_pending(pending), passing=True)])]


class DistinctIds:
    """Some servers give the same id in every step, and others refuse a request that has one twice."""

    def __init__(self) -> None:
        self._seen: set[str] = set()
        self._renamed: dict[str, str] = {}

    def for_call(self, call_id: str) -> str:
        distinct = _short_id(f"{call_id} {len(self._seen)}") if call_id in self._seen else call_id
        self._renamed[call_id] = distinct
        self._seen.add(distinct)
        return distinct

    def for_result(self, call_id: str) -> str:
        return self._renamed[call_id]


def with_distinct_ids(messages: Sequence[ModelMessage]) -> list[ModelMessage]:
    ids = DistinctIds()

    def distinct(part: Part) -> Part:
        if isinstance(part, FunctionResult):
            return replace(part, call_id=ids.for_result(part.call_id))
        if isinstance(part, FunctionCall):
            return replace(part, id=ids.for_call(part.id))
        return part

    return [ModelMessage(message.role, [distinct(part) for part in message.parts]) for message in messages]


def newer_half(history: Sequence[Message]) -> Sequence[Message]:
    starts = [index for index, message in enumerate(history) if message.role == "user"]
    return history[starts[(len(starts) + 1) // 2] :] if len(starts) > 1 else ()


def is_own(message: Message, own: TurnSteps) -> bool:
    return message.reasoning.get("model") == own.model and message.reasoning.get("api") == own.api


def _reply(message: Message, steps: list[Step], offered: OfferedTools, *, is_answered: bool) -> Iterator[ModelMessage]:
    """Yield the steps in which the model made the calls, or else all of them in one, and then its answer."""
    slots = sum(isinstance(part, FunctionCall) for step in steps for part in step)
    if slots > len(message.calls) or (slots and not offered):
        steps, slots = [], 0
    # Any calls before its own were another agent's, or had waited for this turn's yes.
    first_own = len(message.calls) - slots
    yield from _results_as_text(message.calls[:first_own], offered)
    calls = [call for call in message.calls[:first_own] if call.tool in offered]
    if calls:
        steps = [[FunctionCall(_portable_id(call.id, at)) for at, call in enumerate(calls)], *steps]
    calls += message.calls[first_own:]

    answer = _without_steps_text(message.text, steps)
    last = steps[-1][-1] if steps else None
    if isinstance(last, Text):
        ending = [*steps.pop()[:-1], replace(last, text=answer or _NOTHING)]
    else:
        ending = [*_as_parts(answer)]
    # A reply that ended with a call, from whose result the model now goes on, said its words before that call.
    is_interrupted = bool(calls) and not is_answered and is_client_tool(calls[-1].tool)
    if ending and is_interrupted:
        yield ModelMessage("assistant", ending)
    for step in steps:
        yield from _step_with_results(step, calls, offered)
    if ending and not is_interrupted:
        yield ModelMessage("assistant", ending)


def _step_with_results(step: Step, calls: list[PastCall], offered: OfferedTools) -> list[ModelMessage]:
    """Fill the step from the front of `calls`, and take those off. Providers refuse a call that has no result."""
    parts, results = [], []
    for part in step:
        if isinstance(part, FunctionCall):
            call = calls.pop(0)
            part = replace(part, name=offered.function_for(call.tool), args=call.args)
            results.append(FunctionResult(part.id, call.result or "null"))
        parts.append(part)
    return [ModelMessage("assistant", parts), ModelMessage("tool", results)]


def _results_as_text(calls: Sequence[PastCall], offered: OfferedTools) -> Iterator[ModelMessage]:
    """Yield what a client's tools returned, for a model that is not offered them this time."""
    for call in calls:
        if is_client_tool(call.tool) and call.tool not in offered:
            args = json.dumps(call.args, ensure_ascii=False)
            yield ModelMessage("user", [Text(f"{call.tool.removeprefix(PREFIX)}({args}) returned:\n{call.result}")])


def _without_steps_text(reply: str, steps: Sequence[Step]) -> str:
    for step in steps:
        for part in step:
            if isinstance(part, Text) and part.text.strip():
                reply = reply.replace(part.text.strip(), "", 1).strip()
    return reply if reply.strip() else ""


def _steps_within_budget(conversation: Sequence[Message], own: TurnSteps) -> list[list[Step]]:
    """Return each message's steps. The oldest go half a budget at a time, so that they do not go with every turn."""
    sizes = [size_of(message.reasoning) if is_own(message, own) else 0 for message in conversation]
    half = MAX_REASONING_CHARS // 2
    to_drop = math.ceil((sum(sizes) - MAX_REASONING_CHARS) / half) * half
    found = []
    for message, size in zip(conversation, sizes, strict=True):
        is_kept = size and to_drop <= 0
        found.append(TurnSteps.model_validate(message.reasoning).steps if is_kept else [])
        to_drop -= size
    return found


def _with_files_from_users(conversation: Sequence[Message]) -> list[Message]:
    """Providers take files only from the user. A reply mentions its files, which the user's next message brings."""
    moved = []
    waiting: list[File] = []
    for message in conversation:
        if message.role == "assistant" and message.files:
            waiting += message.files
            text = "\n".join([message.text, *map(mention, message.files)]).strip()
            message = replace(message, text=text, files=())
        elif message.role == "user" and waiting:
            message = replace(message, files=[*waiting, *message.files])
            waiting = []
        moved.append(message)
    return moved


def _describe_pending(pending: Sequence[PendingCall]) -> str:
    """The arguments are JSON, so that they cannot pass for the hub's own words."""
    lines = [f"- {call.tool} {excerpt(json.dumps(call.args, ensure_ascii=False), 500)}" for call in pending[-20:]]
    return "\n".join([_PENDING, *lines])


def _as_parts(text: str) -> list[Text]:
    return [Text(text)] if text.strip() else []


def _portable_id(call_id: str, position: int) -> str:
    """Nine letters and digits is the one form of id that every provider takes."""
    return call_id if re.fullmatch("[A-Za-z0-9]{9}", call_id) else _short_id(f"{call_id} {position}")


def _short_id(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:9]
