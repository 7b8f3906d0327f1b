"""What one part of a message says to the caller: into its record, and out as events."""

from collections.abc import Callable
from dataclasses import dataclass, field

from agents.files import MAX_FILES, File, tidy
from routing.files.store import FileStore
from routing.models import ToolCall
from routing.models.outcome import Outcome
from routing.models.states import CallStatus
from routing.pipeline import notices
from routing.pipeline.draft import PART_SEPARATOR, DecisionDraft, PartDraft
from routing.pipeline.events import Event, Interrupted, TextChunk, ToolUsed


@dataclass(frozen=True)
class ReplyWriter:
    draft: DecisionDraft
    part: PartDraft
    emit: Callable[[Event], None]
    file_store: FileStore
    # A notice for each file that could not be passed on.
    _left_out: list[str] = field(default_factory=list)

    @property
    def has_files(self) -> bool:
        return bool(self.part.files or self._left_out)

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

    async def attach(self, file: File) -> None:
        obstacle = await self.file_store.add_to(self.part.files, file, self.draft.file_owner)
        if obstacle and len(self._left_out) < MAX_FILES:
            self._left_out.append(notices.file_left_out(tidy(file.name, file.media_type)[0], obstacle))

    def tell_of_files(self, agent: str) -> None:
        """At the end of an answer, which may consist of nothing else."""
        lines = list(self._left_out)
        if self.draft.request.gets_files_as_links:
            lines += map(notices.file_link, self.part.files)
        if lines or (self.has_files and not self.part.pieces):
            self.say_paragraph(agent, "\n".join(lines))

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
        self.part.files += [file for file in call.files if file not in self.part.files]
        self.emit(ToolUsed(call.as_record().for_caller()))
