"""The chat page's door. Replies travel as HTML, from the template that also shows the history."""

import time
import uuid
from contextlib import aclosing
from functools import partial
from typing import Literal

from pydantic import BaseModel, Field

from agents.support import database
from hubsite.boot.running import running_hub
from hubsite.consumers.base import SignedInConsumer
from hubsite.consumers.incoming_files import IncomingFiles
from hubsite.http.bodies import parse
from hubsite.http.context import ON_LOOP_BYTES
from hubsite.http.route import as_rejection
from hubsite.pages.reply import approval_cards, render_reply
from routing.errors import DatabaseDown, Invalid, Rejected
from routing.files.uploads import Upload
from routing.hub import Hub
from routing.journal import feed
from routing.journal.feedback import give_thumb
from routing.marks import storing
from routing.models import Conversation
from routing.request.draft import DecisionDraft
from routing.request.live_replies import LiveReply
from routing.request.request import Door, HubRequest
from routing.request.retry import retry_request
from routing.support.inputs import check_id

DOOR = Door("chat", carries_files=True, shows_conversation=True, fetches_results=True)
PAINT_SECONDS = 0.05


class ConversationDeleted(Rejected):
    code = "conversation_deleted"


class Frame(BaseModel):
    type: Literal["send", "retry", "stop", "thumb", "file", "watch"]
    message: str = ""
    conversation: str = ""
    # Whether the page shows stored exchanges of that conversation.
    stored: bool = False
    agent: str = ""
    decision: uuid.UUID | None = None
    good: bool | None = None
    comment: str | None = None
    name: str = ""
    media_type: str = ""
    size: int = Field(default=0, ge=0)


class ChatConsumer(SignedInConsumer):
    # The one that this page shows. It goes on if the page goes.
    reply: LiveReply | None = None

    async def opened(self) -> None:
        self._incoming = IncomingFiles()
        await self.join(feed.group_of(self.access.caller.id))

    async def conversation_changed(self, event: dict[str, str]) -> None:
        await self.send_json({"type": "changed", "conversation": event["conversation"]})

    async def receive(self, text_data: str | None = None, bytes_data: bytes | None = None) -> None:
        if bytes_data and self._incoming.bytes_due:
            self._incoming.add(bytes_data)
            return
        try:
            hub = await running_hub()
            data = text_data or bytes_data or ""
            if len(data) > ON_LOOP_BYTES:
                await self._take(hub, await hub.services.work_threads.run(parse, data, Frame))
            else:
                await self._take(hub, parse(data, Frame))
        except Rejected as error:
            await self._reject(error)
        except database.OUTAGE:
            await self._reject(DatabaseDown())

    async def _take(self, hub: Hub, frame: Frame) -> None:
        match frame.type:
            case "file":
                self._incoming.begin(frame.name, frame.media_type, frame.size, self.access.caller)
            case "stop" if self.reply:
                self.reply.stop()
            case "stop" if frame.decision:
                hub.services.feed.stop_reply(self.access.caller.id, frame.decision)
            case "thumb":
                await self._give_thumb(frame)
            case "watch" if not self.reply:
                await self._watch(hub, frame.conversation)
            case "send" | "retry":
                await self._answer(hub, frame)

    async def _answer(self, hub: Hub, frame: Frame) -> None:
        incoming, self._incoming = self._incoming, IncomingFiles()
        if self.reply:
            raise Invalid("A reply is still being written. Wait for it, or stop it.")
        if await self.signed_in():
            request = await self._request(hub, frame, incoming.finish())
            self.reply = hub.services.live_replies.start(hub.handle(request))
            self.tasks.start(self._relay(self.reply))

    async def _watch(self, hub: Hub, conversation: str) -> None:
        """Relay the conversation's reply if this worker is writing it. For another worker's, the page polls."""
        self.reply = hub.services.live_replies.find(self.access.caller.id, conversation)
        if self.reply and self.reply.draft:
            draft = self.reply.draft
            await self.send_json({"type": "watching", "decision": str(draft.id), "message": draft.request.summary})
            self.tasks.start(self._relay(self.reply))

    async def _give_thumb(self, frame: Frame) -> None:
        """A refusal has a frame of its own, since an error would end the reply that is being written."""
        if not frame.decision:
            return
        problem = ""
        try:
            caller = self.access.caller
            if not await database.run_with_timeout(give_thumb, caller, frame.decision, frame.good, frame.comment):
                problem = "This answer is no longer in the log."
        except Rejected as error:
            problem = str(error)
        except database.OUTAGE:
            problem = str(DatabaseDown())
        if frame.comment is not None:
            await self.send_json({"type": "commented", "decision": str(frame.decision), "problem": problem})

    async def _request(self, hub: Hub, frame: Frame, files: list[Upload]) -> HubRequest:
        if frame.stored:
            check_id("conversation", frame.conversation)
            stored = Conversation.objects.filter(pk=Conversation.pk_for(self.access.caller, frame.conversation))
            if not await database.run_with_timeout(stored.exists):
                raise ConversationDeleted("This conversation has been deleted.")
        if frame.type == "retry" and frame.decision:
            check_id("conversation", frame.conversation)
            unlogged = hub.services.unlogged
            return await retry_request(self.access, DOOR, frame.conversation, frame.decision, frame.agent, unlogged)
        return HubRequest(self.access, frame.message, DOOR, frame.conversation, frame.agent, files=files)

    async def _relay(self, reply: LiveReply) -> None:
        """Each paint renders the whole reply, so a long one is painted less often."""
        pause = PAINT_SECONDS
        has_begun = False
        try:
            async with aclosing(reply.watch(lambda: pause)) as drafts:
                async for draft in drafts:
                    if not has_begun:
                        has_begun = True
                        await self._send_admitted(draft)
                    started = time.perf_counter()
                    html = await self._render(draft, live=True)
                    await self.send_json({"type": "reply", "html": html, "stored": reply.is_stored})
                    pause = max(PAINT_SECONDS, 10 * (time.perf_counter() - started))
            assert reply.draft
            if not has_begun:
                await self._send_admitted(reply.draft)
            html = await self._render(reply.draft, live=False)
            self.reply = None
            await self.send_json({"type": "done", "html": html, "stored": True})
        except Exception as error:
            self.reply = None
            await self._reject(as_rejection(error, "A chat reply"))

    async def _send_admitted(self, draft: DecisionDraft) -> None:
        await self.send_json({"type": "admitted", "conversation": draft.conversation, "decision": str(draft.id)})

    async def _reject(self, error: Rejected) -> None:
        await self.send_json(
            {"type": "error", "code": error.code, "message": str(error), "retry_after": error.retry_after}
        )

    async def _render(self, draft: DecisionDraft, *, live: bool) -> str:
        begun = [part for part in draft.parts if part.attempts or part is draft.parts[0] or not live]
        parts = [part.for_exchange() for part in begun]
        cards = {}
        if not live and any(part.approvals for part in begun):
            cards = await database.run_with_timeout(approval_cards, parts, self.access.caller)
        render = partial(
            render_reply,
            parts,
            draft.id,
            cards,
            is_staff=self.is_staff,
            may_retry=not draft.may_have_acted and all(file.id for file in draft.sent_files),
            live=live,
            fleeting=not storing.may_store(draft.marks),
            progress=next((part.progress for part in begun if live and part.progress), ""),
        )
        return await (await running_hub()).services.work_threads.run(render)
