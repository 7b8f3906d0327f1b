"""The pipeline. Every door hands its requests to this.

who is calling -> limits -> classify -> permission + breaker -> agent -> journal -> final event
                                                                 |
                                                      tools, through the gate
"""

import asyncio
import contextvars
import logging
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import replace
from functools import partial
from typing import Any

from django.conf import settings
from django.utils import timezone

from agents.runtime.registered import RegisteredAgent
from agents.support import database, telemetry
from agents.support.text import unknown
from routing.access.rights import Access, digest
from routing.classify import router
from routing.classify.intent import Intent, RouterCall, RoutingQuery
from routing.classify.previous_agent import infer_previous
from routing.config.snapshot import Snapshot
from routing.conversations.memory import ConversationMemory
from routing.errors import (
    Forbidden,
    Limited,
    TooManyInstances,
    Unauthenticated,
    Unavailable,
    UnknownAgent,
)
from routing.gate import approvals
from routing.gate.judge import CallOrigin
from routing.journal.entry import JournalEntry
from routing.limits.limiter import today
from routing.models import Spend, ToolCall
from routing.models.outcome import Outcome
from routing.pipeline import notices
from routing.pipeline.dispatch import Dispatch
from routing.pipeline.draft import DecisionDraft
from routing.pipeline.events import Admitted, Done, Interrupted, Routed
from routing.pipeline.reply_writer import ReplyWriter
from routing.pipeline.request import HubRequest
from routing.pipeline.stream import EventStream
from routing.runtime.services import Runtime
from routing.stats import metrics
from routing.support.rate import Quota
from routing.support.tasks import PeriodicTask

logger = logging.getLogger(__name__)


class Hub(Runtime):
    async def authenticate(self, secret: str) -> Access:
        hashed = digest(secret)
        access = self.snapshot.keys.get(hashed) or (await self.reload()).keys.get(hashed)
        if not access:
            raise Unauthenticated("This API key is unknown or has been revoked.")
        if access.expires and access.expires <= timezone.now():
            raise Unauthenticated("This API key has expired.")
        return access

    def handle(self, request: HubRequest) -> EventStream:
        stream = EventStream(partial(self._pipeline, request))
        self.streams.add(stream)
        stream.task.add_done_callback(lambda _: self.streams.discard(stream))
        return stream

    async def route(self, request: HubRequest) -> tuple[list[Intent], Quota]:
        """Classify only. It counts against the caller's limits, and leaves no decision."""
        with self.request_scope("route", request.door, request.access):
            memory, call = await self.conversations.recall(request), RouterCall()
            usage = call.usage
            async with self.limits.admit(request.access) as quota:
                intents = await self._classify(self.snapshot, None, request, memory, call)
            if usage.cost:
                await self.limits.charge(request.access.caller.account, usage.cost)
                await database.run_with_timeout(Spend.add, request.access.caller.account, today(), usage.cost)
            return intents, quota

    async def call_tool(self, access: Access, name: str, args: Any) -> tuple[ToolCall, Quota]:
        """For an agent that runs elsewhere. It passes the same gate, with the caller's own grants."""
        with self.request_scope("tool", "api", access):
            async with self.limits.admit(access) as quota:
                return await self.gate.call(self.snapshot, CallOrigin(access), name, args), quota

    async def _pipeline(self, request: HubRequest, stream: EventStream) -> None:
        with self.request_scope("request", request.door, request.access, skip_admission=bool(request.approval)) as (
            step,
            timeline,
        ):
            snapshot, named = await self._find(request)
            memory = await self.conversations.recall(request)
            draft = DecisionDraft(request, memory.conversation, step.trace_id, timeline, memory.previous)
            draft.logged = not snapshot.unlogged  # until it is routed, it might be for any agent
            async with self._admit(draft, named, memory) as quota:
                stream.emit(Admitted(draft, quota))
                async with _ending_cleanly(stream, draft, step):
                    draft.divide(await self._classify(snapshot, named, request, memory, draft.router_call))
                    draft.logged = not (memory.has_unlogged or draft.meant_for & snapshot.unlogged)
                    for part in draft.parts:
                        stream.emit(Routed(part))
                        await Dispatch(self, snapshot, memory, ReplyWriter(draft, part, stream.emit)).run()
                await self._log(draft)
        if named and draft.outcome is Outcome.UNAVAILABLE:
            raise Unavailable(draft.parts[0].error, draft.parts[0].retry_after)
        stream.emit(Done(draft))

    async def _find(self, request: HubRequest) -> tuple[Snapshot, RegisteredAgent | None]:
        """The agent that the request names, if it names one."""
        snapshot = self.snapshot
        if not request.agent:
            return snapshot, None
        if not (registered := snapshot.named(request)) or not registered.spec.enabled:
            registered = (snapshot := await self.reload()).named(request)
        if not registered:
            raise UnknownAgent(f"agent: {unknown('agent', request.agent, snapshot.routable_for(request.access))}")
        if not request.access.reaches(registered.name):
            raise Forbidden(f'agent: this caller may not use "{request.agent}"')
        if not registered.spec.enabled:
            raise UnknownAgent(f'agent: "{request.agent}" is disabled')
        return snapshot, registered

    @asynccontextmanager
    async def _admit(
        self, draft: DecisionDraft, named: RegisteredAgent | None, memory: ConversationMemory
    ) -> AsyncIterator[Quota | None]:
        request, quota = draft.request, None
        async with AsyncExitStack() as held:
            try:
                if not request.approval:  # the hub owes the caller that one
                    if named and not self.instances.has_room(named, request.agent):
                        raise TooManyInstances(settings.HUB_MAX_INSTANCES)
                    if named:
                        held.enter_context(self.instances.hold(named, request.agent))
                    quota = await held.enter_async_context(self.limits.admit(request.access, memory.request_count))
                    memory.request_count.continued = memory.last
            except Limited as limited:
                await held.aclose()
                metrics.rejection(limited.code)
                if await self.limits.should_log_refusal(request.access):
                    draft.ending = (Outcome.LIMITED, str(limited))
                    await self.journal.write(JournalEntry.of(draft))
                raise
            yield quota

    async def _classify(
        self,
        snapshot: Snapshot,
        named: RegisteredAgent | None,
        request: HubRequest,
        memory: ConversationMemory,
        call: RouterCall,
    ) -> list[Intent]:
        agents, name = snapshot.routable_for(request.access), named.name if named else ""
        query = RoutingQuery(
            request.message,
            agents,
            snapshot.acting,
            name,
            memory.previous,
            memory.history,
            call,
            owner=request.access.caller.id,
            logged=not (snapshot.unlogged or memory.has_unlogged),
        )
        if request.history and not (name or memory.previous):
            query = replace(query, previous=await infer_previous(query, self.trainer.model))
        return await router.classify(query, self.trainer.model, self.call_health)

    async def _log(self, draft: DecisionDraft) -> None:
        metrics.request(draft)
        entry = JournalEntry.of(draft)
        if entry.exchange and not draft.logged:
            await self.unlogged.keep(entry.exchange)
            entry.withhold_text()
        await self.limits.charge(entry.account, entry.decision.cost)
        await self.journal.write(entry)

    def periodic_tasks(self) -> list[PeriodicTask]:
        return [*super().periodic_tasks(), PeriodicTask(1, partial(approvals.sweep, self))]


@asynccontextmanager
async def _ending_cleanly(stream: EventStream, draft: DecisionDraft, step: telemetry.Step) -> AsyncIterator[None]:
    """Whether the block finishes, is stopped or fails, the record is left fit for the log."""
    try:
        async with stream.until_stopped():
            yield
    except Exception as error:
        logger.exception("Decision %s failed inside the hub", draft.id)
        step.fail(type(error).__name__)
        stream.notice = notices.CUT_OFF
    if stream.notice:
        draft.fail(stream.notice)
        stream.emit(Interrupted(stream.notice))
    step.set({"hub.decision": str(draft.id), "hub.outcome": draft.outcome.value})


_hubs: dict[asyncio.AbstractEventLoop, asyncio.Task[Hub]] = {}


async def running_hub() -> Hub:
    """This process's hub, started on first use: Daphne has no start-up event."""
    loop = asyncio.get_running_loop()
    starting = _hubs.get(loop)
    if starting is None or (starting.done() and starting.exception()):
        starting = _hubs[loop] = loop.create_task(_start(), context=contextvars.Context())
    return starting.result() if starting.done() else await asyncio.shield(starting)


async def _start() -> Hub:
    hub = Hub()
    await hub.start()
    hub.start_periodic_tasks()
    return hub
