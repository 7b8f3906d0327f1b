"""Turns the messages, calls and results that an OpenAI client sends into a history, and what is to be answered."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from agents.base import CONTINUE, Message, PastCall
from agents.client_tools import PREFIX, ClientResult
from agents.support.text import excerpt, storable
from hubsite.doors.openai_content import ContentPart, EarlierFiles, files_of, result_text, text_alone, text_of
from hubsite.http.bodies import load_object
from routing.errors import Invalid
from routing.marks.masking import each_text
from routing.support.inputs import check_id, check_text

NO_RESULT = "The client sent no result for this call."


@dataclass(frozen=True)
class SentConversation:
    # The system messages.
    instructions: str
    history: list[Message]
    # It is empty if the request ends with results.
    message: Message
    # Whether it ended with a reply, of which the client wants more.
    continues: bool = False
    # Those for the calls that ended the last reply.
    results: Sequence[ClientResult] = ()


@dataclass
class _Call:
    where: str
    id: str
    name: str
    arguments: str
    result: str | None = None


@dataclass
class _Said:
    """This is one message of the user's, or all that the assistant said and called between two of those."""

    role: Literal["user", "assistant"]
    where: str
    texts: list[str] = field(default_factory=list)
    parts: list[ContentPart] = field(default_factory=list)
    calls: list[_Call] = field(default_factory=list)


class Transcript:
    """A door adds a request's items in order, and then calls `finish`. Each `where` names its item in an error."""

    def __init__(self, name: str, *, remembered: bool = False) -> None:
        """`name` is the body's field. If the hub has `remembered` the conversation, results need not follow calls."""
        self._name = name
        self._remembered = remembered
        self._instructions: list[str] = []
        self._said: list[_Said] = []
        # By id, the calls since the user's last message that have no result yet.
        self._open: dict[str, _Call] = {}
        # By call id, the results since the assistant last spoke or called.
        self._results: dict[str, str] = {}
        # How many messages the user has sent, and whether the latest item that counts is one of them.
        self._user_messages = 0
        self._user_is_last = False

    def add_instructions(self, where: str, parts: Sequence[ContentPart]) -> None:
        self._instructions.append(text_alone(where, parts))

    def add_user(self, where: str, parts: Sequence[ContentPart]) -> None:
        self._said.append(_Said("user", where, [text_of(where, parts)], list(parts)))
        self._open = {}
        if self._user_messages or not self._remembered:
            self._results = {}
        self._user_messages += 1
        self._user_is_last = True

    def add_assistant(self, where: str, parts: Sequence[ContentPart]) -> None:
        text = text_of(where, parts)
        if text:
            reply = self._reply(where)
            reply.texts.append(text)
            reply.parts += parts

    def add_call(self, where: str, call_id: str, name: str, arguments: str) -> None:
        if not (call_id and name):
            raise Invalid(f"{where}: a call needs an id and the name of a function")
        check_text(where, call_id)
        check_id(f"{where}.name", name)
        if call_id in self._open:
            raise Invalid(f'{where}: another call also has the id "{_shown(call_id)}". Give each its own.')
        self._open[call_id] = _Call(where, call_id, name, arguments)
        self._reply(where).calls.append(self._open[call_id])

    def add_result(self, where: str, call_id: str, parts: Sequence[ContentPart]) -> None:
        if not call_id:
            raise Invalid(f"{where}: a tool's result needs the id of its call")
        check_text(where, call_id)
        if call_id in self._results:
            raise Invalid(f'{where}: the call "{_shown(call_id)}" already has a result. Send only one.')
        text = result_text(parts)
        if call_id in self._open:
            self._open.pop(call_id).result = text
        elif self._user_messages or not self._remembered:
            raise Invalid(
                f'{where}: this is a result for "{_shown(call_id)}", and no call before it is waiting under that id. '
                "Send the assistant's call, and then its result."
            )
        self._results[call_id] = text
        self._user_is_last = False

    def finish(self) -> SentConversation:
        instructions = "\n\n".join(self._instructions)
        results = [ClientResult(call_id, text) for call_id, text in self._results.items()]
        if self._open:
            call = next(iter(self._open.values()))
            raise Invalid(f'{call.where}: the call "{_shown(call.id)}" has no result. Send one for each call.')
        if not (self._user_messages or (results and self._remembered)):
            raise Invalid(f"{self._name}: the last one must be from the user, a tool's result, or a reply to continue")

        if self._user_is_last:
            *earlier, last = self._said
            message = Message("user", last.texts[0], attached=files_of(last.where, last.parts))
            # Results that come before the only message are for calls that the hub remembers.
            return SentConversation(instructions, [] if results else _history(earlier), message, results=results)
        if not results:
            return SentConversation(instructions, _history(self._said), Message("user", CONTINUE), continues=True)
        history = _history(self._said) if self._user_messages else []
        return SentConversation(instructions, history, Message("user", ""), results=results)

    def _reply(self, where: str) -> _Said:
        """Return the reply to which the assistant is adding. Any results so far are then part of the past."""
        if not self._said or self._said[-1].role == "user":
            self._said.append(_Said("assistant", where))
        self._results = {}
        self._user_is_last = False
        return self._said[-1]


def _history(said: list[_Said]) -> list[Message]:
    earlier_files = EarlierFiles()
    ids: set[str] = set()
    newest_first = []
    for each in reversed(said):
        calls = [_past_call(call, ids) for call in reversed(each.calls)]
        attached = earlier_files.of(each.parts)
        newest_first.append(Message(each.role, "\n\n".join(each.texts), calls=tuple(calls[::-1]), attached=attached))
    return newest_first[::-1]


def _past_call(call: _Call, later_ids: set[str]) -> PastCall:
    """Some servers number each reply's calls from nought, and others refuse a request in which two share an id."""
    call_id = call.id
    if call_id in later_ids:
        call_id = f"{call_id}_{len(later_ids)}"
    later_ids.add(call_id)
    result = NO_RESULT if call.result is None else call.result
    return PastCall(call_id, PREFIX + call.name, _args(call.arguments), result)


def _args(arguments: str) -> Any:
    """Return a call's arguments as an object, or as they are if its model wrote something else."""
    try:
        return each_text(load_object(arguments.strip() or "{}"), storable)
    except Invalid:
        return storable(arguments)


def _shown(call_id: str) -> str:
    return excerpt(call_id, 64)
