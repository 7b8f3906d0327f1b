"""A briefing is all that one agent is given of a conversation, and the marks that its words therefore carry."""

import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypeVar

from agents.base import Message
from agents.files import File, FileInfo, is_accepted
from agents.marks import UNMARKED, Marks
from agents.runtime.registered import RegisteredAgent
from agents.support.quoting import PASTE_CHARS
from routing.conversations.history import size_of
from routing.conversations.memory import ConversationMemory
from routing.marks import outside, showing
from routing.marks.masking import Secrets
from routing.models import Approval
from routing.models.records import without_asides
from routing.pipeline.admit import Admission
from routing.request.draft import PartDraft
from routing.request.plan import PlannedPart

T = TypeVar("T")

# Of a file, only so much is searched for where a value came from.
MAX_TRACED_BYTES = 2**20


@dataclass(frozen=True)
class Briefing:
    admission: Admission
    memory: ConversationMemory
    planned: PlannedPart
    part: PartDraft
    agent: RegisteredAgent

    @property
    def _secrets(self) -> Secrets:
        return self.admission.draft.secrets

    @cached_property
    def agent_id(self) -> str:
        """Return the id that the agent is called by. A pattern's id is the named agent's, and not its stand-ins'."""
        is_chosen = self.agent.name == self.planned.intent.agent
        return (is_chosen and self.planned.agent_id) or self.agent.name

    @cached_property
    def waiting_calls(self) -> list[Approval]:
        """Return those of the conversation that this agent may see."""
        snapshot, settled = self.admission.snapshot, self.admission.draft.plan.settled
        waiting = [each for each in self.memory.pending if each.pk not in settled]
        return [each for each in waiting if showing.may_see(self.agent.name, snapshot.marks_of(each.call))]

    async def conversation(self) -> list[Message]:
        """Return the whole conversation, masked, ending with the message to answer."""
        in_this_reply = [*self.admission.draft.plan.told, *self._earlier_parts()]
        if in_this_reply:
            in_this_reply = await self._secrets.run(size_of(in_this_reply), self._masked, in_this_reply)
        planned = self.planned
        message = Message(
            "user", planned.text, marks=planned.marks, attached=self._attached(), typed=not planned.follows
        )
        return [*self.memory.history, *in_this_reply, message]

    def as_shown(self, conversation: Sequence[Message]) -> list[Message]:
        """Return the conversation as far as this agent may see it, and with the secrets that it is to have."""
        *earlier, message = conversation
        history = showing.for_agent(self.agent.name, earlier)
        if self.agent.spec.unmasked:
            history = [replace(each, text=self.as_it_may_read(each.text)) for each in history]
        return [*history, replace(message, text=self.as_it_may_read(message.text))]

    async def with_files_masked(self, messages: Sequence[Message]) -> list[Message]:
        return [replace(each, files=await self.files(each.files)) if each.files else each for each in messages]

    async def files(self, files: Sequence[File]) -> Sequence[File]:
        """Return the files as this agent gets them. Only a model's copy is masked."""
        if not (files and self.agent.kind.calls_model):
            return files

        def mask() -> list[File]:
            return [self._secrets.mask_file(file, keeping=self.agent.spec.unmasked) for file in files]

        return await self._secrets.run(sum(len(file.data) for file in files), mask)

    def as_it_may_read(self, masked: T) -> T:
        """Put back the secrets that this agent is to have: for a model those that it is `unmasked` for, or else all."""
        return self._secrets.restore(masked, self.agent.spec.unmasked if self.agent.kind.calls_model else None)

    def marks(self, messages: Sequence[Message]) -> Marks:
        """Return the marks of these messages, and of all else that the agent is given with them."""
        snapshot = self.admission.snapshot
        return self.memory.marks.join(
            snapshot.audience_of({self.agent.name, self.planned.intent.agent}),
            self.memory.state_marks.get(self.agent_id, UNMARKED),
            *(message.marks for message in messages),
            outside.marks_of_sent("", has_files=any(message.attached for message in messages)),
            *(snapshot.marks_of(each.call) for each in self.waiting_calls),
        )

    def trace(self, messages: Sequence[Message], args: dict[str, Any]) -> dict[str, str]:
        """Return where the values of a call's arguments are found, among the messages and this part's results."""
        sources = outside.sources_of(self.part.marks)
        written = [each.text for each in messages if self._is_typed(each)]
        read = [(call.tool, _text_of([call.result, call.error])) for call in self.part.calls]
        if self.planned.follows:
            read.append((self.planned.follows.call.tool, _text_of(self.planned.follows.call.result)))
        for message in reversed(messages):
            read += _outside_texts(message)
        read.append((outside.PASTE, self.admission.request.instructions))
        return outside.trace(args, written, [(source, text) for source, text in read if source in sources])

    def _attached(self) -> Sequence[FileInfo]:
        """Return the message's files. Code is not told of those that it cannot take: it would parse the note."""
        files = self.admission.request.files
        if self.agent.kind.calls_model or self.agent.remote:
            return files
        return [file for file in files if is_accepted(file.media_type, self.agent.spec.accepts)]

    def _is_typed(self, message: Message) -> bool:
        return message.role == "user" and message.typed and len(message.text) <= PASTE_CHARS

    def _earlier_parts(self) -> Iterator[Message]:
        """Yield the earlier parts of the message as history, less any that was handed over."""
        for earlier in self.admission.draft.answering_parts:
            if earlier is self.part:
                return
            yield Message("user", earlier.text, marks=earlier.marks)
            if earlier.pieces:
                reply = without_asides(earlier.response, earlier.asides)
                yield Message("assistant", reply, earlier.agent, marks=earlier.marks)

    def _masked(self, messages: Sequence[Message]) -> list[Message]:
        return [self._secrets.mask_message(message) for message in messages]


def _outside_texts(message: Message) -> Iterator[tuple[str, str]]:
    """Yield each text of a message that may be outside content, with the source that it would have."""
    for call in message.calls:
        result = call.result
        with suppress(ValueError, RecursionError):  # a long one has been cut
            result = json.loads(result)
        yield outside.source_of(call.tool), _text_of(result)
    for file in message.files:
        yield outside.FILE, file.data[:MAX_TRACED_BYTES].decode(errors="replace")
    if message.role == "assistant":
        yield message.agent or outside.CLIENT, message.text
    elif message.typed:
        yield outside.PASTE, message.text


def _text_of(value: Any) -> str:
    return "\n".join(outside.values_in(value))
