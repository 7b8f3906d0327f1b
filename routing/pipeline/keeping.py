"""What is stored of a message before it is answered: its files, and in the chat the message itself."""

import asyncio
import logging
from contextlib import suppress

from django import db

from routing.conversations.place import ConversationPlace
from routing.conversations.unlogged import UnloggedText
from routing.files.store import FileStore
from routing.files.uploads import Upload
from routing.journal.entry import withhold_exchange
from routing.journal.writer import Journal
from routing.models.outcome import Outcome
from routing.models.records import FileRecord
from routing.pipeline.draft import DecisionDraft
from routing.pipeline.to_journal import unanswered_exchange

FILES_NOT_STORED = "The hub could not store your files, so nothing was done. Please try again later, or without them."

logger = logging.getLogger(__name__)


class MessageKeeper:
    def __init__(self, draft: DecisionDraft, file_store: FileStore, journal: Journal, unlogged: UnloggedText) -> None:
        self._draft = draft
        self._file_store = file_store
        self._journal = journal
        self._unlogged = unlogged
        # A retried message's files are kept already.
        self._uploads = [file for file in draft.request.files if isinstance(file, Upload)]
        self._keeping_files: asyncio.Task[bool] | None = None
        draft.sent_files = [FileRecord.of(file) for file in draft.request.files]

    async def keep(self, place: ConversationPlace) -> None:
        """Call this once it is known whether the message is logged."""
        if not (self._is_turned_away() or await self._keep_files_once()):
            self._draft.refuse(FILES_NOT_STORED)
        if self._draft.request.door == "chat":
            await self._announce(place)

    async def finish(self) -> None:
        """Leave the message with its files only if a later turn can use them."""
        if not self._uploads:
            return
        # In the chat, a message that was stopped before `keep` can be retried.
        is_wanted = self._keeping_files is not None or self._draft.request.door == "chat"
        if is_wanted and not self._is_turned_away() and await self._keep_files_once():
            return
        self._draft.sent_files = [file.model_copy(update={"id": ""}) for file in self._draft.sent_files]
        if self._keeping_files:
            await self._keep_files_once()
            with suppress(OSError, db.Error):
                await self._file_store.discard([upload.id for upload in self._uploads])

    def _is_turned_away(self) -> bool:
        """Whether the message was refused, or ends in an error after which its client sends the files again."""
        draft = self._draft
        if not draft.parts or any(part.calls for part in draft.parts):
            return False
        if draft.outcome is Outcome.UNAVAILABLE:
            return not draft.response and draft.request.door != "chat"
        return all(part.outcome is Outcome.REFUSED for part in draft.parts)

    async def _keep_files_once(self) -> bool:
        """Returns whether they are all kept."""
        if not self._uploads:
            return True
        self._keeping_files = self._keeping_files or asyncio.create_task(self._keep_files())
        return await asyncio.shield(self._keeping_files)

    async def _keep_files(self) -> bool:
        try:
            for upload in self._uploads:
                await self._file_store.keep(upload, self._draft.file_owner)
        except Exception as error:  # each storage has errors of its own
            logger.error("A message's file could not be stored: %s", error)
            return False
        return True

    async def _announce(self, place: ConversationPlace) -> None:
        """So that any page can show the message while it is being answered, and after a crash."""
        await place.be_seen()
        conversation, exchange = unanswered_exchange(self._draft)
        if not self._draft.logged:
            await self._unlogged.keep(exchange)
            withhold_exchange(conversation, exchange)
        self._draft.is_announced = True
        await self._journal.write_unanswered(conversation, exchange, self._draft.began)
