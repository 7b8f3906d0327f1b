"""All that one part says to the caller is written into its draft, and sent out as events."""

from collections.abc import Callable
from dataclasses import dataclass, field

from agents.files import MAX_FILES, File, tidy
from agents.support.text import excerpt, storable
from routing.files.store import FileOwner, FileStore
from routing.marks import showing
from routing.models import ToolCall
from routing.models.outcome import Outcome
from routing.models.states import CallStatus
from routing.request import notices
from routing.request.draft import PART_SEPARATOR, DecisionDraft, PartDraft
from routing.request.events import Event, Interrupted, Progressed, TextChunk, ToolUsed

MAX_PROGRESS_CHARS = 200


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
        separator = ""
        if self.draft.first_text_ms is None:
            self.draft.first_text_ms = self.draft.timeline.ms()
            opening = self.draft.plan.opening
            text = PART_SEPARATOR.join([*(aside.text for aside in opening), text])
            self.part.asides = [aside for aside in opening if showing.is_private(aside.marks)]
            self.part.marks = self.part.marks.join(*(aside.marks.only_sources() for aside in opening))
        elif not self.part.pieces and self.draft.response:
            # A door that joins every `TextChunk` gets the same response as one that waits for `Done`.
            separator = PART_SEPARATOR
        self.part.agent = agent
        self.part.progress = ""
        self.part.pieces.append(text)
        self.emit(TextChunk(separator + text, agent))

    def say_paragraph(self, agent: str, text: str) -> None:
        self.say(agent, f"\n\n{text}" if self.part.pieces else text)

    def show_progress(self, agent: str, text: str) -> None:
        line = storable(excerpt(text, MAX_PROGRESS_CHARS))
        if line and line != self.part.progress:
            self.part.progress = line
            self.emit(Progressed(line, agent))

    async def attach(self, file: File) -> None:
        owner = FileOwner(self.draft.request.access.caller.id, self.draft.conversation)
        obstacle = await self.file_store.add_to(self.part.files, file, owner, self.part.marks)
        if obstacle and len(self._left_out) < MAX_FILES:
            self._left_out.append(notices.file_left_out(tidy(file.name, file.media_type)[0], obstacle))

    def tell_of_files(self, agent: str) -> None:
        """End the answer by naming its files, and those that were left out. It may consist of nothing else."""
        lines = list(self._left_out)
        if self.draft.request.wants_text:
            lines += map(notices.file_unread, self.part.report.unread_files)
        elif self.part.report.unread_files:
            self.part.report.ignored.append("files")
        if not self.draft.request.door.carries_files:
            lines += map(notices.file_link, self.part.files)
        if lines or (self.has_files and not self.part.pieces):
            self.say_paragraph(agent, "\n".join(lines))

    def end(self, outcome: Outcome, agent: str, notice: str) -> Outcome:
        """End the part with a notice, and return the outcome. The notice is never spliced on to a reply."""
        if self.part.pieces:
            self.part.error = notice
            self.emit(Interrupted(notice))
        else:
            self.say(agent, notice)
        return outcome

    def show(self, call: ToolCall) -> None:
        """Show the call to the caller. This is called when it has been judged, and again when it has ended."""
        if call not in self.part.calls:
            self.part.calls.append(call)
            if call.status != CallStatus.RUNNING:
                return
        self.part.files += [file for file in call.files if file not in self.part.files]
        self.emit(ToolUsed(call.as_record().for_caller()))
