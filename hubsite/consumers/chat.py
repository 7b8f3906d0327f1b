"""The chat page's door. Replies travel as HTML, from the template that also shows the history."""

import asyncio
import time
import uuid
from functools import partial
from typing import Literal

from pydantic import BaseModel

from agents.support import database
from agents.support.text import excerpt
from hubsite.boot.running import running_hub
from hubsite.consumers.base import SignedInConsumer
from hubsite.http.context import parse
from hubsite.pages.chat import render_reply
from routing.errors import DatabaseDown, Invalid, Rejected
from routing.hub import Hub
from routing.journal import feed
from routing.journal.feedback import give_thumb
from routing.models.outcome import Outcome
from routing.pipeline.draft import DecisionDraft
from routing.pipeline.events import Admitted, Done
from routing.pipeline.request import HubRequest
from routing.pipeline.retry import retry_request
from routing.pipeline.stream import EventStream
from routing.support.inputs import check_id

PAINT_SECONDS = 0.05


class Frame(BaseModel):
    type: Literal["send", "retry", "stop", "thumb"]
    message: str = ""
    conversation: str = ""
    agent: str = ""
    decision: uuid.UUID | None = None
    good: bool | None = None
    comment: str | None = None


class ChatConsumer(SignedInConsumer):
    stream: EventStream | None = None

    async def opened(self) -> None:
        await self.join(feed.group_of(self.access.caller.id))

    async def conversation_changed(self, event: dict[str, str]) -> None:
        await self.send_json({"type": "changed", "conversation": event["conversation"]})

    async def receive(self, text_data: str | None = None, bytes_data: bytes | None = None) -> None:
        try:
            frame = parse(text_data or bytes_data or "", Frame)
            if frame.type == "stop":
                if self.stream:
                    self.stream.stop()
            elif frame.type == "thumb":
                await self._give_thumb(frame)
            elif self.stream:
                raise Invalid("A reply is still being written. Wait for it, or stop it.")
            elif await self.signed_in():
                hub = await running_hub()
                self.stream = hub.handle(await self._request(hub, frame))
                self.spawn(self._relay(self.stream))
        except Rejected as error:
            await self._reject(error)
        except database.OUTAGE:
            await self._reject(DatabaseDown())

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

    async def _request(self, hub: Hub, frame: Frame) -> HubRequest:
        if frame.type == "retry" and frame.decision:
            check_id("conversation", frame.conversation)
            return await retry_request(self.access, "chat", frame.conversation, frame.decision, hub.services.unlogged)
        return HubRequest(self.access, frame.message, "chat", frame.conversation, frame.agent)

    async def _relay(self, stream: EventStream) -> None:
        changed, hub = asyncio.Event(), await running_hub()
        try:
            async with stream, asyncio.TaskGroup() as group:
                async for event in stream:
                    changed.set()
                    if isinstance(event, Admitted):
                        draft = event.draft
                        title = excerpt(draft.request.message, 60)
                        await self.send_json({"type": "admitted", "conversation": draft.conversation, "title": title})
                        stream.task.add_done_callback(partial(self._tell_other_pages, hub, draft))
                        painter = group.create_task(self._keep_painting(draft, changed))
                    elif isinstance(event, Done):
                        painter.cancel()
            html = await self._render(draft, live=False)
            self.stream = None
            await self.send_json({"type": "done", "html": html})
        except* Exception as caught:
            self.stream, error = None, caught.exceptions[0]
            await self._reject(error if isinstance(error, Rejected) else Rejected("Something went wrong in the hub."))

    def _tell_other_pages(self, hub: Hub, draft: DecisionDraft, finished: object) -> None:
        """A page that was reloaded in mid-reply was drawn before that reply was stored."""
        if draft.outcome is Outcome.CANCELLED:
            hub.services.feed.conversation(draft.request.access.caller.id, draft.conversation)

    async def _keep_painting(self, draft: DecisionDraft, changed: asyncio.Event) -> None:
        """Each paint renders the whole reply, so a long one is painted less often."""
        while await changed.wait():
            changed.clear()
            started = time.perf_counter()
            await self.send_json({"type": "reply", "html": await self._render(draft, live=True)})
            await asyncio.sleep(max(PAINT_SECONDS, 10 * (time.perf_counter() - started)))

    async def _reject(self, error: Rejected) -> None:
        await self.send_json(
            {"type": "error", "code": error.code, "message": str(error), "retry_after": error.retry_after}
        )

    async def _render(self, draft: DecisionDraft, *, live: bool) -> str:
        begun = [part for part in draft.parts if part.attempts or part is draft.parts[0] or not live]
        parts = [part.for_exchange() for part in begun]
        render = partial(
            render_reply,
            parts,
            draft.id,
            caller=self.access.caller,
            is_staff=self.is_staff,
            may_retry=not draft.may_have_acted,
            live=live,
            fleeting=not draft.logged,
        )
        if live:
            return await asyncio.to_thread(render)
        return await database.run_with_timeout(render)  # a finished reply reads its approvals
