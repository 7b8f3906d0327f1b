"""The first step lets a request in, or says why not. It reads the conversation only once the limits are passed."""

import asyncio
from collections.abc import AsyncIterator, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager
from dataclasses import dataclass

from django import db
from django.conf import settings
from opentelemetry.trace import SpanKind

from agents.runtime.registered import RegisteredAgent
from agents.support import database, telemetry
from agents.support.text import excerpt, unknown
from routing.access.rights import NO_ACCESS, Access
from routing.config.live import LiveConfig
from routing.config.snapshot import Snapshot
from routing.conversations.place import ConversationPlace
from routing.errors import DatabaseDown, Forbidden, Invalid, Limited, Rejected, UnknownAgent
from routing.files.uploads import Upload
from routing.gate import client_calls
from routing.limits.errors import TooManyInstances
from routing.marks.masking import Secrets
from routing.models import Approval, ToolCall
from routing.models.outcome import Outcome
from routing.models.records import FileRecord
from routing.models.states import Effect
from routing.pipeline.answer_words import yes_or_no
from routing.pipeline.journal_rows import refusal_entry
from routing.pipeline.span_content import holding_content
from routing.pipeline.uploads import Uploads
from routing.request.draft import DecisionDraft
from routing.request.plan import Plan
from routing.request.request import Door, HubRequest
from routing.runtime.services import Services
from routing.stats import metrics
from routing.support.rate import Quota


@dataclass(frozen=True)
class Admission:
    """This is a request that has been let in, with all that it holds until it ends."""

    services: Services
    request: HubRequest
    snapshot: Snapshot
    # None if the request leaves the choice to the router.
    named: RegisteredAgent | None
    place: ConversationPlace
    uploads: Uploads
    draft: DecisionDraft
    span: telemetry.Step
    quota: Quota | None
    # A request that settles or reports a waiting call is let in over this limit, to do that and to call no agent.
    over_limit: Limited | None


@asynccontextmanager
async def admit(services: Services, request: HubRequest) -> AsyncIterator[Admission]:
    """Hold the request's places under the limits and in its conversation, for the length of the block."""
    # A worker that is full or stopping still tells the asker what became of their call.
    scope = in_flight(services, "request", request.door, request.access, always=bool(request.follows))
    with scope as (span, timeline):
        snapshot, named = await _find_named_agent(services.config, request)
        secrets = Secrets(request.follows.call.secrets if request.follows else None, services.detector_threads)
        unrouted = Plan(snapshot.unrouted_marks)
        draft = DecisionDraft(request, unrouted, snapshot.revision_number, span.trace_id, timeline, secrets)
        async with AsyncExitStack() as held:
            if telemetry.captures_content():
                await held.enter_async_context(holding_content(draft, snapshot))
            quota, over_limit = None, None
            try:
                place, quota = await held.enter_async_context(_within_limits(services, request, named))
            except Limited as limited:
                metrics.rejection(limited.code)
                if not (request.follows or await _may_answer_confirmation(request)):
                    await _log_refusal(services, draft, limited)
                    raise
                place, over_limit = await find_place(services, request), limited
                if not (request.follows or place.on_arrival.awaits_confirmation):
                    raise
            await held.enter_async_context(place.held(draft.id))
            draft.conversation, draft.lot = place.on_arrival.conversation, place.on_arrival.lot
            draft.sent_files = [FileRecord.of(file) for file in request.files]
            uploads = Uploads(services.files, [file for file in request.files if isinstance(file, Upload)])
            yield Admission(services, request, snapshot, named, place, uploads, draft, span, quota, over_limit)


@contextmanager
def in_flight(
    services: Services, name: str, door: Door, access: Access, *, always: bool = False
) -> Iterator[tuple[telemetry.Step, telemetry.Timeline]]:
    """Count and trace a piece of work, unless the worker cannot take it."""
    attributes = {"hub.door": door.name, "hub.caller": access.caller.name}
    with (
        services.readiness.admit(always=always),
        services.resources.active(),
        telemetry.step(f"hub {name}", attributes, SpanKind.SERVER) as span,
        telemetry.timed() as timeline,
    ):
        yield span, timeline


async def find_place(services: Services, request: HubRequest, *, unless_full: bool = False) -> ConversationPlace:
    store, caller = services.conversations, request.access.caller
    answered = await _answered_calls(request)
    if not (request.history or request.earlier):
        _require_calls(request, answered)
    name = request.conversation or (answered[0].conversation if answered else "")
    memory = await store.recall(caller, name, request.history, request.retry_of, unless_full=unless_full)
    return ConversationPlace(store, services.turns, caller, memory, answered)


async def _answered_calls(request: HubRequest) -> list[ToolCall]:
    if not request.results:
        return []
    try:
        return await database.run_with_timeout(client_calls.answered_by, request.results, request.access.caller)
    except db.Error as error:
        raise DatabaseDown from error


def _require_calls(request: HubRequest, answered: list[ToolCall]) -> None:
    """Refuse a result that comes without its call, unless the hub has a record of that call."""
    known = {call.id_for_client for call in answered}
    for result in request.results:
        if result.call_id not in known:
            raise Invalid(
                f'The hub has no call with the id "{excerpt(result.call_id, 64)}" for this caller. '
                "Check the id, or send the whole conversation with the result."
            )


@asynccontextmanager
async def _within_limits(
    services: Services, request: HubRequest, named: RegisteredAgent | None
) -> AsyncIterator[tuple[ConversationPlace, Quota]]:
    async with AsyncExitStack() as held:
        if named:
            if not services.instances.has_room(named, request.agent):
                raise TooManyInstances(settings.HUB_MAX_INSTANCES)
            held.enter_context(services.instances.hold(named, request.agent))
        quota = await held.enter_async_context(services.limits.admit(request.access))
        try:
            place = await find_place(services, request, unless_full=True)
            memory = place.on_arrival
            await held.enter_async_context(services.limits.join_conversation(memory.request_count))
        except Rejected:
            await services.limits.refund(request.access)
            raise
        if not request.follows:  # a client with its own history has not seen that turn, and goes on from before it
            memory.request_count.continued = memory.last
        yield place, quota


async def _may_answer_confirmation(request: HubRequest) -> bool:
    """Return whether the message is a yes or no from someone who was asked for one, as the card's buttons are."""
    if request.files or yes_or_no(request.message) is None:
        return False
    asked = Approval.pending().filter(effect=Effect.CONFIRM, call__owner=request.access.caller.id)
    if request.conversation:
        asked = asked.filter(call__conversation=request.conversation)
    elif not request.history:
        return False
    return await database.run_with_timeout(asked.exists)


async def _log_refusal(services: Services, draft: DecisionDraft, limited: Limited) -> None:
    if await services.limits.should_log_refusal(draft.request.access):
        draft.end_early(Outcome.LIMITED, str(limited))
        await services.journal.write(refusal_entry(draft))


async def _find_named_agent(config: LiveConfig, request: HubRequest) -> tuple[Snapshot, RegisteredAgent | None]:
    """Return the agent that the request names, if its caller may use it, with the snapshot that it was found in."""
    snapshot = config.snapshot
    if not request.agent:
        return snapshot, None
    if not request.access.has_allowance:
        raise Forbidden(NO_ACCESS)
    agent = await _look_up(snapshot, request)
    if not agent or not agent.spec.enabled:
        snapshot = await config.reload()
        agent = await _look_up(snapshot, request)
    if not agent:
        raise UnknownAgent(f"agent: {unknown('agent', request.agent, snapshot.routable_for(request.access))}")
    if not request.access.reaches(agent.name):
        raise Forbidden(f'agent: this caller may not use "{request.agent}"')
    if not agent.spec.enabled:
        raise UnknownAgent(f'agent: "{request.agent}" is disabled')
    return snapshot, agent


async def _look_up(snapshot: Snapshot, request: HubRequest) -> RegisteredAgent | None:
    if request.follows:  # it goes back to the very agent that made the call, whatever the patterns say
        return snapshot.registered_agents.get(request.follows.call.agent)
    if snapshot.registry.may_be_slow:
        return await asyncio.to_thread(snapshot.resolve, request.agent)
    return snapshot.resolve(request.agent)
