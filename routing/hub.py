"""The pipeline. Every door hands its requests to this.

who is calling -> limits -> classify -> permission + breaker -> agent -> journal -> final event
                                                                 |
                                                      tools, through the gate
"""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any

from django.conf import settings
from django.utils import timezone
from opentelemetry.trace import SpanKind

from agents.runtime.registered import RegisteredAgent
from agents.support import database, telemetry
from routing.access import keys, matching
from routing.access.rights import Access
from routing.classify import router
from routing.classify.classifier import Classifier
from routing.classify.earlier_turns import EarlierTurns
from routing.classify.intent import Intent, RouterCall, RoutingQuery
from routing.classify.router_model import ROUTER
from routing.config.snapshot import Snapshot
from routing.conversations.history import size_of
from routing.conversations.place import ConversationPlace
from routing.errors import Stopping, Unavailable, Unpriced
from routing.gate.approvals import Approvals
from routing.gate.judge import CallOrigin
from routing.models import Approval, ToolCall
from routing.models.outcome import Outcome
from routing.pipeline import notices
from routing.pipeline.after_approval import request_after
from routing.pipeline.choice import AgentChoice
from routing.pipeline.dispatch import Dispatch
from routing.pipeline.draft import DecisionDraft
from routing.pipeline.events import Admitted, Done, Routed
from routing.pipeline.keeping import MessageKeeper
from routing.pipeline.named_agent import find_named_agent
from routing.pipeline.private_turns import PrivateTurns
from routing.pipeline.reply_writer import ReplyWriter
from routing.pipeline.request import HubRequest
from routing.pipeline.stream import EventStream
from routing.pipeline.to_journal import journal_entry
from routing.pipeline.waiting_calls import WaitingCalls
from routing.runtime.periodic import PeriodicTasks
from routing.runtime.services import STOP_SECONDS, Services
from routing.spend import ledger
from routing.stats import metrics
from routing.support.rate import Quota
from routing.support.sized_work import run_by_size


class Hub:
    def __init__(self, services: Services) -> None:
        self.services = services
        self.approvals = Approvals(
            services.config, services.gate, services.background, services.feed.approval, self._carry_on
        )
        self._periodic = PeriodicTasks(services, self.approvals)
        self._streams: set[EventStream] = set()

    @property
    def snapshot(self) -> Snapshot:
        return self.services.config.snapshot

    async def authenticate(self, secret: str) -> Access:
        provider = self.services.identity_provider
        if provider and settings.HUB_OIDC_AUDIENCE and keys.is_token(secret):
            from routing.access.oidc import tokens

            return await tokens.authenticate(secret, provider)

        async def reload_keys() -> keys.Keys:
            return (await self.services.config.reload()).keys

        return await keys.authenticate(secret, self.snapshot.keys, reload_keys)

    async def match_user(self, access: Access) -> Access:
        """For a key that matches its end users to the hub's own. Every request passes this, whoever named the user."""
        if not access.needs_matching:
            return access
        return await database.run_with_timeout(matching.matched, access)

    def handle(self, request: HubRequest) -> EventStream:
        stream = EventStream(partial(self._pipeline, request))
        self._streams.add(stream)
        stream.task.add_done_callback(lambda _: self._streams.discard(stream))
        return stream

    async def _pipeline(self, request: HubRequest, stream: EventStream) -> None:
        if request.access.needs_matching:
            request = replace(request, access=await self.match_user(request.access))
        # A busy worker still tells the asker what became of their call. The caller's own limits hold all the same.
        scope = self._request_scope("request", request.door, request.access, skip_admission=bool(request.approval))
        with scope as (step, timeline):
            snapshot, named = await find_named_agent(self.services.config, request)
            draft = DecisionDraft(request, request.conversation, step.trace_id, timeline)
            draft.revision = snapshot.revision_number
            draft.logged = not snapshot.unlogged  # until it is routed, it might be for any agent
            draft.private = snapshot.private
            find_place = partial(self._find_place, request, unless_full=not request.approval)
            async with self.services.admission.admit(draft, named, find_place) as (place, quota), place.held(draft.id):
                draft.conversation, draft.previous = place.memory.conversation, place.memory.previous
                stream.emit(Admitted(draft, quota))
                waiting_calls = WaitingCalls(self.approvals, snapshot, draft, place)
                keeper = MessageKeeper(draft, self.services.files, self.services.journal, self.services.unlogged)
                async with stream.ending_cleanly(draft, step):
                    private_turns, choice = self._readers(request, snapshot, named)
                    await private_turns.mark_history(place)
                    if not await waiting_calls.take_answer():
                        await choice.divide(draft, place)
                    draft.logged = not (place.memory.has_unlogged or draft.meant_for & snapshot.unlogged)
                    await keeper.keep(place)
                    await private_turns.withhold_from_task(draft)
                    await waiting_calls.catch_up()
                    for part in draft.parts:
                        stream.emit(Routed(part))
                        writer = ReplyWriter(draft, part, stream.emit, self.services.files)
                        await Dispatch(self.services.dispatch, snapshot, place, writer).run()
                await waiting_calls.keep_unheard_news()
                await keeper.finish()
                await self._write_decision(snapshot, draft, place)
        if stream.notice and draft.ran_nothing:
            raise Stopping() if self.services.readiness.stopping else Unavailable(stream.notice)
        if named and not draft.response:
            _raise_if_turned_away(draft)
        stream.emit(Done(draft))

    async def route(self, request: HubRequest) -> tuple[list[Intent], Quota]:
        """Classify only. It counts against the caller's limits, and leaves no decision."""
        request = replace(request, access=await self.match_user(request.access))
        call = RouterCall()
        with self._request_scope("route", request.door, request.access):
            async with self.services.limits.admit(request.access) as quota:
                place = await self._find_place(request)
                private_turns, choice = self._readers(request, self.snapshot, None)
                await private_turns.mark_history(place)
                try:
                    return await choice.intents(place.memory, call), quota
                finally:  # also if the caller has left
                    await asyncio.shield(self.services.background.start(self._charge_for_routing(request.access, call)))

    async def call_tool(self, access: Access, name: str, args: Any, door: str = "api") -> tuple[ToolCall, Quota]:
        """For an agent that runs elsewhere. It passes the same gate, with the caller's own grants."""
        access = await self.match_user(access)
        with self._request_scope("tool", door, access):
            async with self.services.limits.admit(access) as quota:
                return await self.services.gate.call(CallOrigin(access), name, args), quota

    async def start(self, *, as_server: bool) -> None:
        """A command's hub checks no agent's health, and settles nothing that others have left."""
        await self.services.start()
        self._periodic.start_essential()
        if as_server:
            self._periodic.start_for_server()

    async def close(self, grace: float = 0) -> None:
        """Give the requests in flight `grace` seconds to finish, then stop them. All of them are logged."""
        self.services.readiness.stopping = True
        if self._streams and grace:
            await asyncio.wait([stream.task for stream in self._streams], timeout=grace)
        periodic = self._periodic.cancel()
        for stream in self._streams:
            stream.stop(notices.RESTARTING)
        await asyncio.wait([*periodic, *(stream.task for stream in self._streams)], timeout=STOP_SECONDS)
        await self.services.close()

    @contextmanager
    def _request_scope(
        self, name: str, door: str, access: Access, *, skip_admission: bool = False
    ) -> Iterator[tuple[telemetry.Step, telemetry.Timeline]]:
        attributes = {"hub.door": door, "hub.caller": access.caller.name}
        with (
            self.services.readiness.admit(always=skip_admission),
            self.services.resources.active(),
            telemetry.step(f"hub {name}", attributes, SpanKind.SERVER) as step,
            telemetry.timed() as timeline,
        ):
            yield step, timeline

    async def _find_place(self, request: HubRequest, *, unless_full: bool = False) -> ConversationPlace:
        store, caller = self.services.conversations, request.access.caller
        memory = await store.recall(
            caller, request.conversation, request.history, request.retry_of, unless_full=unless_full
        )
        return ConversationPlace(store, self.services.turns, caller, memory, request.history)

    def _readers(
        self, request: HubRequest, snapshot: Snapshot, named: RegisteredAgent | None
    ) -> tuple[PrivateTurns, AgentChoice]:
        """They keep to one model, so that no text is paid for twice."""
        model = self.services.trainer.model
        earlier_turns = EarlierTurns(model)
        private_turns = PrivateTurns(request, snapshot, self.services.unlogged, earlier_turns)
        return private_turns, AgentChoice(request, snapshot, named, earlier_turns, partial(self._classify, model))

    async def _classify(self, model: Classifier[Any] | None, query: RoutingQuery) -> list[Intent]:
        services = self.services
        encoder = services.trainer.encoder
        return await router.classify(
            query,
            model,
            services.call_health,
            services.classify_threads,
            is_alone=services.readiness.in_flight == 1,
            in_english=bool(encoder and encoder.is_english_only),
        )

    async def _write_decision(self, snapshot: Snapshot, draft: DecisionDraft, place: ConversationPlace) -> None:
        draft.router_usage = self.services.pricing.price(ROUTER, draft.router_call.usage)
        metrics.request(draft)
        verdict = self.services.verdicts.verdict_on(draft, snapshot, place.memory.history)
        make_entry = partial(journal_entry, draft, is_queued=place.is_queued, verdict=verdict)
        entry = await run_by_size(size_of(draft.request.history or ()), make_entry)
        if entry.exchange and not draft.logged:
            await self.services.unlogged.keep(entry.exchange)
            entry.withhold_text()
        await self.services.limits.spending.charge(draft.request.access.accounts, entry.decision.cost)
        await self.services.journal.write(entry, may_have_acted=draft.may_have_acted)
        self.services.verdicts.maybe_sample(draft, snapshot, place.memory.history)

    async def _charge_for_routing(self, access: Access, call: RouterCall) -> None:
        usage = self.services.pricing.price(ROUTER, call.usage)
        if not usage.is_empty:
            await self.services.limits.spending.charge(access.accounts, usage.cost)
            bill = ledger.Bill(access, timezone.now(), {ROUTER: usage})
            await self.services.background.write(partial(ledger.record, [bill]))

    async def _carry_on(self, approval: Approval, access: Access) -> None:
        await self.handle(request_after(approval, access)).collect()


def _raise_if_turned_away(draft: DecisionDraft) -> None:
    """A caller that names an agent is a program, which is better served by an error than by a notice."""
    if draft.outcome is Outcome.UNAVAILABLE:
        raise Unavailable(draft.parts[0].error, draft.parts[0].retry_after)
    if draft.outcome is Outcome.REFUSED:
        raise Unpriced(draft.parts[0].error)
