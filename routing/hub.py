"""The pipeline. Every door hands its requests to this.

who is calling -> limits -> classify -> breaker -> agent -> journal -> final event
"""

import asyncio
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from itertools import takewhile

from django import db
from opentelemetry.trace import SpanKind, format_trace_id

from agents import notices, telemetry
from agents.base import Message, Turn, Usage
from agents.text import unknown
from routing.access import Access, digest
from routing.classify import router
from routing.classify.intent import Intent, Query
from routing.dispatch import Dispatch
from routing.errors import Limited, Unauthenticated, Unavailable, UnknownAgent
from routing.events import Admitted, Done, Interrupted, Routed
from routing.memory import Memory
from routing.outcome import Outcome
from routing.rates import Quota
from routing.record import Part, Record
from routing.request import Request
from routing.runtime import Runtime
from routing.snapshot import Snapshot
from routing.stream import Stream

logger = logging.getLogger(__name__)


class Hub(Runtime):
    async def authenticate(self, secret: str) -> Access:
        hashed = digest(secret)
        if access := self.snapshot.keys.get(hashed) or (await self.look_again()).keys.get(hashed):
            return access
        raise Unauthenticated("This API key is unknown or has been revoked.")

    def handle(self, request: Request) -> Stream:
        stream = Stream(partial(self._pipeline, request))
        self.streams.add(stream)
        stream.task.add_done_callback(lambda _: self.streams.discard(stream))
        return stream

    async def route(self, request: Request) -> tuple[list[Intent], Quota]:
        """Classify only. It counts against the caller's rate, and leaves no decision."""
        with _traced("route", request):
            snapshot, memory = await self._prepare(request)
            quota = self.limits.count(request.access)
            return await self._classify(snapshot, request, memory, Usage()), quota

    async def _pipeline(self, request: Request, stream: Stream) -> None:
        with _traced("request", request) as (step, timeline):
            snapshot, memory = await self._prepare(request)
            record = Record(request, memory.conversation, _trace_id(step), timeline)
            record.previous = memory.previous.agent if memory.previous else ""
            stream.emit(Admitted(record, await self._admit(record, memory)))
            try:
                async with stream.until_stopped():
                    intents = await self._classify(snapshot, request, memory, record.routing_usage)
                    record.parts = [Part(intent, intent.text or request.message, timeline.ms()) for intent in intents]
                    for part in record.parts:
                        stream.emit(Routed(part))
                        turn = _turn(snapshot, record, memory, part)
                        await Dispatch(snapshot, self.breakers, self.instances, record, part, turn, stream.emit).run()
            except Exception as error:
                logger.exception("Decision %s failed inside the hub", record.id)
                step.fail(type(error).__name__)
                stream.notice = notices.CUT_OFF
            if stream.notice:
                record.fail(stream.notice)
                stream.emit(Interrupted(stream.notice))
            step.set({"hub.decision": str(record.id), "hub.outcome": record.outcome.value})
            await self.journal.write(record.rows())
        if request.agent and record.outcome is Outcome.UNAVAILABLE:
            raise Unavailable(record.parts[0].error, record.parts[0].retry_after)
        stream.emit(Done(record))

    async def _prepare(self, request: Request) -> tuple[Snapshot, Memory]:
        snapshot = self.snapshot
        if request.agent and not snapshot.resolve(request.agent):
            snapshot = await self.look_again()
            if not snapshot.resolve(request.agent):
                if request.agent in snapshot.agents:
                    raise UnknownAgent(f'agent: "{request.agent}" is disabled')
                raise UnknownAgent(f"agent: {unknown('agent', request.agent, snapshot.routable)}")
        try:
            return snapshot, await self.memories.recall(request)
        except db.Error as error:
            logger.error("A conversation could not be read: %s", error)
            raise Unavailable("The hub cannot reach its database. Please try again shortly.") from error

    async def _admit(self, record: Record, memory: Memory) -> Quota:
        access = record.request.access
        try:
            return self.limits.admit(access, memory)
        except Limited as limited:
            if self.limits.should_log_refusal(access):
                record.ending = (Outcome.LIMITED, str(limited))
                await self.journal.write(record.rows())
            raise

    async def _classify(self, snapshot: Snapshot, request: Request, memory: Memory, usage: Usage) -> list[Intent]:
        query = Query(
            request.message, snapshot.routable, snapshot.acting, request.agent, memory.previous, memory.history, usage
        )
        return await router.classify(query, self.trainer.model, self.breakers)


def _turn(snapshot: Snapshot, record: Record, memory: Memory, part: Part) -> Turn:
    """A later part of a message sees the earlier ones as history."""
    history = list(memory.history)
    for earlier in takewhile(lambda other: other is not part, record.parts):
        history.append(Message("user", earlier.text))
        history += [Message("assistant", earlier.response, earlier.agent)] if earlier.pieces else []
    caller = record.request.access.caller
    return Turn(part.text, tuple(history), memory.conversation, caller, part.intent.agent, snapshot.committee())


@contextmanager
def _traced(name: str, request: Request) -> Iterator[tuple[telemetry.Step, telemetry.Timeline]]:
    attributes = {"hub.door": request.door, "hub.caller": request.access.caller.name}
    with telemetry.step(f"hub {name}", attributes, SpanKind.SERVER) as step:
        timeline = telemetry.Timeline()
        token = telemetry.timeline.set(timeline)
        try:
            yield step, timeline
        finally:
            telemetry.timeline.reset(token)


def _trace_id(step: telemetry.Step) -> str:
    context = step.span.get_span_context()
    return format_trace_id(context.trace_id) if context.is_valid else ""


_hubs: dict[asyncio.AbstractEventLoop, asyncio.Task[Hub]] = {}


async def running_hub() -> Hub:
    """This process's hub, started on first use: Daphne has no start-up event."""
    loop = asyncio.get_running_loop()
    starting = _hubs.get(loop)
    if starting is None or (starting.done() and starting.exception()):
        starting = _hubs[loop] = loop.create_task(_start())
    return starting.result() if starting.done() else await asyncio.shield(starting)


async def _start() -> Hub:
    hub = Hub()
    await hub.start()
    return hub
