"""OpenAI's Responses API, which today's agent SDKs speak by default. It has the models of chat completions."""

from contextlib import AbstractAsyncContextManager, nullcontext
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from agents.base import TASK
from hubsite.doors import responses_ids
from hubsite.doors.openai_common import access_for, error_body, hub_request, name_ignored, returned_files
from hubsite.doors.openai_tools import ToolOffer
from hubsite.doors.openai_transcript import SentConversation
from hubsite.doors.responses_reply import ResponseEvents, ResponseObject
from hubsite.doors.responses_request import OWN_NAMES, ResponseRequest
from hubsite.http.bodies import validate
from hubsite.http.context import HttpContext
from hubsite.http.idempotent import replayed
from hubsite.http.plain_reply import PlainReply
from hubsite.http.route import HttpRoute, as_rejection
from routing.access.rights import Access
from routing.conversations.responses import Continuation
from routing.hub import Hub
from routing.request.draft import DecisionDraft
from routing.request.request import Door, HubRequest

DOOR = Door("responses")


async def create(http: HttpContext, hub: Hub, access: Access) -> None:
    body, offer, sent = await http.interpret(partial(_read, http))
    ignored = body.ignored() + offer.ignored
    name_ignored(http, ignored)
    access = await access_for(hub, access, body.user)
    # This comes before the hub's records are read, because the first request has changed them.
    if await replayed(http, access.caller):
        return
    if body.stream:
        http.keep_alive()
    if not sent:
        referenced = await responses_ids.find_items(hub.services.responses, access, body.references())
        take = partial(body.take_conversation, referenced, remembered=_is_remembered(http, body))
        sent = await hub.services.work_threads.run(take)
    await _Response(http, hub, access, body, offer, sent, ignored).send()


def _read(http: HttpContext, parsed: dict[str, Any]) -> tuple[ResponseRequest, ToolOffer, SentConversation | None]:
    """Read the body, and its conversation unless that refers to items which have yet to be found."""
    body = validate(parsed, ResponseRequest)
    http.check_size_without(body.file_chars())
    if body.references():
        return body, body.tool_offer(), None
    return body, body.tool_offer(), body.take_conversation({}, remembered=_is_remembered(http, body))


def _is_remembered(http: HttpContext, body: ResponseRequest) -> bool:
    return bool(body.previous_response_id or http.conversation())


@dataclass
class _Response:
    http: HttpContext
    hub: Hub
    access: Access
    body: ResponseRequest
    offer: ToolOffer
    sent: SentConversation
    ignored: list[str]
    # Set once a stream has had its first event.
    events: ResponseEvents | None = None

    async def send(self) -> None:
        try:
            async with self._going_on() as previous:
                response = await self._answer(previous)
        except Exception as error:
            if not (self.http.started and self.http.draft):
                raise
            self._stream(self.http.draft).fail(as_rejection(error, self.http.scope["path"]))
        else:
            if not self.events:
                return await self.http.respond(response)
            self.events.end(response)
        return await self.http.flush(last=True)

    def _going_on(self) -> AbstractAsyncContextManager[Continuation]:
        if not self.body.previous_response_id:
            return nullcontext(Continuation())
        decision = responses_ids.decision_of(self.body.previous_response_id)
        responses = self.hub.services.responses
        if self.sent.history:
            return responses.going_on_with_history(self.access, decision)
        # A front end's chore must not take the place of the conversation's next message.
        as_branch = self.body.model == TASK
        return responses.going_on(self.access, decision, self.sent.results, as_branch=as_branch)

    async def _answer(self, previous: Continuation) -> dict[str, Any]:
        """Stream the text if that was asked for, and return the response once another request can go on from it."""
        system_messages = self.sent.instructions or previous.instructions
        request = self._request(previous, system_messages)
        pieces = []
        async with self.hub.handle(request) as stream:
            reply = PlainReply(self.http, stream)
            async for piece in reply:
                pieces.append(piece)
                if self.body.stream:
                    self._stream(reply.draft).add_text(piece)
                    if stream.caught_up or not self.http.started:
                        await self.http.flush()
        draft = reply.draft
        if self.body.store is not False:
            await self._keep(draft, previous, system_messages)
        if self.body.stream:
            self._stream(draft)
        else:
            self._name_ignored(draft)
        response = ResponseObject(self.body, self.offer, draft).ended("".join(pieces))
        return response | await returned_files(self.hub, draft)

    def _request(self, previous: Continuation, system_messages: str) -> HubRequest:
        instructions = "\n\n".join(filter(None, [self.body.instructions, system_messages]))
        request = hub_request(
            self.http,
            self.access,
            DOOR,
            model=self.body.model,
            sent=replace(self.sent, instructions=instructions),
            offer=self.offer,
            parameters=self.body.parameters(),
        )
        if not self.body.previous_response_id:
            return request
        history = self.sent.history or None
        return replace(request, conversation=previous.conversation, history=history, earlier=previous.earlier)

    async def _keep(self, draft: DecisionDraft, previous: Continuation, system_messages: str) -> None:
        masked = await draft.secrets.run(len(system_messages), draft.secrets.mask, system_messages)
        named = bool(draft.request.conversation)
        await self.hub.services.responses.keep(
            draft.id, draft.marks, masked, previous.after, draft.sent_history, named=named
        )

    def _stream(self, draft: DecisionDraft) -> ResponseEvents:
        """Return the stream. Its events begin with the first text, since only then is it known who answers."""
        if not self.events:
            self._name_ignored(draft)
            self.events = ResponseEvents(self.http, ResponseObject(self.body, self.offer, draft))
        return self.events

    def _name_ignored(self, draft: DecisionDraft) -> None:
        name_ignored(self.http, self.ignored + [OWN_NAMES.get(name, name) for name in draft.ignored_parameters])


ROUTES = [HttpRoute("POST", "/v1/responses", create, error_body, takes_files=True)]
