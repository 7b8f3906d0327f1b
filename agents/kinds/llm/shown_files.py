"""This decides how a model is shown each file: as text, as a file, or only by name if it cannot take it."""

import asyncio
from collections.abc import Awaitable, Callable, Hashable, Sequence

from agents.base import Turn
from agents.files import File, mention, text_in
from agents.kinds.llm.dialects import Dialect
from agents.kinds.llm.transcript import ModelMessage, Part, Text
from agents.kinds.llm.wires.base import Wire

# No model has room for a larger text.
MAX_TEXT_BYTES = 4 * 2**20
MAX_REMEMBERED = 1000
UNREAD = "You cannot read it, so it was left out."


class ShownFiles:
    """A file that the model refuses is left out, or it would fail every later message of its conversation."""

    def __init__(self, turn: Turn, wire: Wire, dialect: Dialect) -> None:
        self._turn = turn
        self._wire = wire
        self._remembered = dialect.refused_files
        self._shown: dict[Hashable, Part] = {}
        self._files: dict[Hashable, File] = {}
        self._tried: set[Hashable] = set()
        self._refused: dict[Hashable, File] = {}
        self._to_name: dict[Hashable, File] = {}

    async def in_messages(self, messages: Sequence[ModelMessage]) -> list[ModelMessage]:
        shown = []
        for message in messages:
            parts = [await self._show(part) if isinstance(part, File) else part for part in message.parts]
            shown.append(ModelMessage(message.role, parts))
        return shown

    async def leave_out_refused(self, files: Sequence[File], is_refused: Callable[[File], Awaitable[bool]]) -> bool:
        """Try each file by itself, once. Return whether any was refused."""
        untried = {self._key(file): file for file in files if self._key(file) not in self._tried}
        self._tried.update(untried)
        verdicts = await asyncio.gather(*map(is_refused, untried.values()))
        for (key, file), refused in zip(untried.items(), verdicts, strict=True):
            if refused:
                self._refused[key] = self._to_name[key] = file
                self._shown[key] = _only_named(file)
        return any(verdicts)

    def leave_out_largest(self) -> bool:
        """Make room in a request that is too long. Return False if the message has no file left."""
        files = [file for file in self._turn.files if self._key(file) not in self._to_name]
        if not files:
            return False
        largest = max(files, key=lambda file: len(file.data))
        self._to_name[self._key(largest)] = largest
        self._shown[self._key(largest)] = _only_named(largest)
        return True

    def only_named(self) -> list[str]:
        """Return the names of the files that the model is shown nothing else of."""
        return [file.name for key, file in self._files.items() if self._shown[key] == _only_named(file)]

    def report(self) -> None:
        """Name the files to the user, once the model has taken the request without them."""
        self._turn.report.unread_files[:] = [file.name for file in self._to_name.values()]
        if len(self._remembered) > MAX_REMEMBERED:
            self._remembered.clear()
        self._remembered.update(self._refused)

    async def _show(self, file: File) -> Part:
        key = self._key(file)
        if key not in self._shown:
            shown = await self._as_part(file)
            self._files[key] = file
            self._shown[key] = shown or _only_named(file)
            if not shown and any(file is each for each in self._turn.files):  # earlier ones were named in their turn
                self._to_name[key] = file
        return self._shown[key]

    async def _as_part(self, file: File) -> Part | None:
        text = await asyncio.to_thread(text_in, file)
        if text is not None:
            return Text(f"{mention(file)}\n{text}") if len(file.data) <= MAX_TEXT_BYTES else None
        return file if self._wire.carries(file) and self._key(file) not in self._remembered else None

    def _key(self, file: File) -> Hashable:
        return self._turn.caller.id, file.name, file.media_type, len(file.data), hash(file.data)


def _only_named(file: File) -> Text:
    return Text(mention(file, UNREAD))
