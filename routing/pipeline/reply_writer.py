"""What one part of a message says to the caller: into its record, and out as events."""

from collections.abc import Callable
from dataclasses import dataclass

from routing.models import ToolCall
from routing.models.outcome import Outcome
from routing.models.states import CallStatus
from routing.pipeline.draft import PART_SEPARATOR, DecisionDraft, PartDraft
from routing.pipeline.events import Event, Interrupted, TextChunk, ToolUsed


@dataclass(frozen=True)
class ReplyWriter:
    draft: DecisionDraft
    part: PartDraft
    emit: Callable[[Event], None]

    def say(self, agent: str, text: str) -> None:
        self.draft.first_text_ms = self.draft.first_text_ms or self.draft.timeline.ms()
        # A door that joins every `TextChunk` gets the same response as one that waits for `Done`.
        separator = PART_SEPARATOR if not self.part.pieces and self.draft.response else ""
        if self.draft.preface:
            text = self.draft.preface + PART_SEPARATOR + text
            self.draft.preface = ""
        self.part.asides += self.draft.asides
        self.draft.asides = []
        self.part.agent = agent
        self.part.pieces.append(text)
        self.emit(TextChunk(separator + text, agent))

    def say_paragraph(self, agent: str, text: str) -> None:
        self.say(agent, f"\n\n{text}" if self.part.pieces else text)

    def end(self, outcome: Outcome, agent: str, notice: str) -> None:
        """The notice is the whole reply if there is none yet. It is never spliced on to one."""
        self.part.outcome = outcome
        if self.part.pieces:
            self.part.error = notice
            self.emit(Interrupted(notice))
        else:
            self.say(agent, notice)

    def show(self, call: ToolCall) -> None:
        """Called when the call has been judged, and again when it has ended."""
        if call not in self.part.calls:
            self.part.calls.append(call)
            if call.status != CallStatus.RUNNING:
                return
        self.emit(ToolUsed(call.as_record().for_caller()))
