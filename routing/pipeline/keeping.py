"""What is stored of a message before it is answered: its files, and in the chat the message itself."""

import asyncio
from contextlib import suppress

from django import db

from routing.conversations.place import ConversationPlace
from routing.conversations.unlogged import UnloggedText
from routing.files.store import FileStore
from routing.files.uploads import Upload
from routing.journal.entry import withhold_exchange
from routing.journal.writer import Journal
from routing.models.records import FileRecord
from routing.pipeline.draft import DecisionDraft
from routing.pipeline.to_journal import unanswered_exchange


class MessageKeeper:
    def __init__(self, draft: DecisionDraft, file_store: FileStore, journal: Journal, unlogged: UnloggedText) -> None:
        self._draft = draft
        self._file_store = file_store
        self._journal = journal
        self._unlogged = unlogged
        self._keeping_files: asyncio.Task[None] | None = None
        draft.sent_files = [FileRecord.of(file) for file in draft.request.files]

    async def keep(self, place: ConversationPlace) -> None:
        """Call this once it is known whether the message is logged."""
        await self._keep_files_once()
        if self._draft.request.door == "chat":
            await self._announce(place)

    async def finish(self) -> None:
        """A message that was stopped before `keep` can be retried, and so needs its files too."""
        with suppress(OSError, db.Error):
            await self._keep_files_once()

    async def _keep_files_once(self) -> None:
        if self._draft.request.files:
            self._keeping_files = self._keeping_files or asyncio.create_task(self._keep_files())
            await asyncio.shield(self._keeping_files)

    async def _keep_files(self) -> None:
        for file in self._draft.request.files:
            if isinstance(file, Upload):  # a retried message's are kept already
                await self._file_store.keep(file, self._draft.file_owner)

    async def _announce(self, place: ConversationPlace) -> None:
        """So that any page can show the message while it is being answered, and after a crash."""
        await place.be_seen()
        conversation, exchange = unanswered_exchange(self._draft)
        if not self._draft.logged:
            await self._unlogged.keep(exchange)
            withhold_exchange(conversation, exchange)
        self._draft.is_announced = True
        await self._journal.write_unanswered(conversation, exchange, self._draft.began)
