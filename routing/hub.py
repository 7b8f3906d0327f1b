"""Every door hands its requests to the hub, which takes each through the pipeline.

admit -> recall -> plan -> for each part: dispatch -> record
                                             |
                                  tools, through the gate
"""

import asyncio
from dataclasses import replace
from functools import partial
from typing import Any

from django.conf import settings
from django.utils import timezone

from agents.base import Caller
from agents.support import database
from routing.access import keys, matching, turn_tokens
from routing.access.rights import Access
from routing.classify.intent import Intent, RouterCall
from routing.classify.router_model import ROUTER
from routing.config.snapshot import Snapshot
from routing.errors import Forbidden, Limited, Rejected
from routing.gate import remote_calls
from routing.gate.judge import CallOrigin
from routing.marks.masking import Secrets
from routing.models import Approval, Conversation, ToolCall
from routing.models.records import AttemptRecord
from routing.pipeline.admit import admit, find_place, in_flight
from routing.pipeline.choice import AgentChoice
from routing.pipeline.dispatch import dispatch
from routing.pipeline.plan import make_plan
from routing.pipeline.recall import recall
from routing.pipeline.record import announce, record
from routing.rehearsal.running import Rehearsals
from routing.request import notices
from routing.request.events import Admitted
from routing.request.request import Door, HubRequest
from routing.request.stream import EventStream
from routing.runtime.periodic import PeriodicTasks
from routing.runtime.services import STOP_SECONDS, Services
from routing.spend import ledger
from routing.stats import metrics, rollups
from routing.support.rate import Quota

# No client is behind the turn that follows a decided call. Its reply waits on the approval and in the conversation.
AFTER_APPROVAL = Door("approval", carries_files=True, fetches_results=True)


class Hub:
    def __init__(self) -> None:
        self.services = Services(self._carry_on)
        self.approvals = self.services.approvals
        self.rehearsals = Rehearsals(self.services)
        self._periodic = PeriodicTasks(self.services)
        self._streams: set[EventStream] = set()

    @property
    def snapshot(self) -> Snapshot:
        return self.services.config.snapshot

    def handle(self, request: HubRequest) -> EventStream:
        if request.access.turn:
            raise Forbidden("A turn token only calls its agent's tools, and sends no message.")
        stream = EventStream(partial(self._pipeline, request))
        self._streams.add(stream)
        stream.task.add_done_callback(lambda _: self._streams.discard(stream))
        return stream

    async def _pipeline(self, request: HubRequest, stream: EventStream) -> None:
        async with admit(self.services, await self._with_matched_user(request)) as admission:
            draft = admission.draft
            stream.emit(Admitted(draft, admission.quota))
            async with stream.ending_cleanly(draft, admission.span):
                conversation = await recall(
                    self.services, admission.snapshot, admission.request, admission.place, draft.secrets
                )
                draft.sent_history = conversation.sent_history or ()
                parts = draft.follow(await make_plan(admission, conversation))
                if request.door.shows_conversation:
                    await announce(admission)
                for part in parts:
                    await dispatch(admission, conversation, part, stream.emit)
            done = await record(admission)
        if isinstance(done, Rejected):
            raise done
        stream.emit(done)

    async def route(self, request: HubRequest) -> tuple[list[Intent], Quota]:
        """Classify a message and no more. That counts against the caller's limits, and leaves no decision."""
        services, snapshot = self.services, self.snapshot
        request = await self._with_matched_user(request)
        call = RouterCall()
        with in_flight(services, "route", request.door, request.access):
            async with services.limits.admit(request.access) as quota:
                secrets = Secrets(threads=services.detector_threads)
                conversation = await recall(services, snapshot, request, await find_place(services, request), secrets)
                message = await secrets.run(len(request.message), secrets.mask, request.message)
                choice = AgentChoice(
                    services, request.with_message(message), snapshot, None, conversation.earlier_turns
                )
                try:
                    return await choice.intents(await conversation.now(), call), quota
                finally:  # also if the caller has left
                    await asyncio.shield(services.background.start(self._charge_for_routing(request.access, call)))

    async def call_tool(self, access: Access, name: str, args: Any, door: Door) -> tuple[ToolCall, Quota | None]:
        """Make a call for an agent that runs elsewhere. It passes the same gate, with a key's or a turn's grants."""
        access = await self.match_user(access)
        secrets = Secrets(threads=self.services.detector_threads)
        with in_flight(self.services, "tool", door, access):
            if access.turn:  # its request has been admitted, and holds the caller's place under the limits
                origin = await database.run_with_timeout(
                    remote_calls.origin_of, access.turn, access, self.snapshot, secrets
                )
                return await self.services.gate.call(origin, name, args), None
            async with self.services.limits.admit(access) as quota:
                origin = CallOrigin(access, marks=self.snapshot.logging_of(()), secrets=secrets)
                return await self.services.gate.call(origin, name, args), quota

    async def delete_conversation(self, caller: Caller, name: str) -> None:
        """Withdraw what waits in the conversation and remove it. No agent carries on there afterwards."""
        await self.services.conversations.require_idle(caller, name)
        await self.approvals.close_conversation(Conversation.pk_for(caller, name))
        await self.services.conversations.delete(caller, name)

    async def authenticate(self, secret: str, *, takes_turn_token: bool = False) -> Access:
        if turn_tokens.is_turn_token(secret):
            if not takes_turn_token:
                raise Forbidden("A turn token only calls its agent's tools, at /api/tools and /mcp.")
            return await database.run_with_timeout(turn_tokens.access_of, secret)
        provider = self.services.identity_provider
        if provider and settings.HUB_OIDC_AUDIENCE and keys.is_token(secret):
            from routing.access.oidc import tokens

            return await tokens.authenticate(secret, provider)

        async def reload_keys() -> keys.Keys:
            return (await self.services.config.reload()).keys

        return await keys.authenticate(secret, self.snapshot.keys, reload_keys)

    async def match_user(self, access: Access) -> Access:
        """Match a key's end user to one of the hub's own, if the key does that. Every request passes this."""
        if not access.needs_matching:
            return access
        return await database.run_with_timeout(matching.matched, access)

    async def check_limits(self, access: Access) -> None:
        """Refuse a caller early, for a door that would otherwise have much to read first."""
        try:
            await self.services.limits.check(access)
        except Limited as limited:
            metrics.rejection(limited.code)
            raise

    async def start(self, *, as_server: bool) -> None:
        """Start the hub. A command's hub checks no agent's health, and settles nothing that others have left."""
        await self.services.start()
        self._periodic.start_essential()
        if as_server:
            self._periodic.start_for_server()

    async def close(self, grace: float = 0) -> None:
        """Give the requests in flight `grace` seconds to finish, then stop them. All of them are logged."""
        self.services.readiness.stopping = True
        await self.rehearsals.close()
        if self._streams and grace:
            await asyncio.wait([stream.task for stream in self._streams], timeout=grace)
        periodic = self._periodic.cancel()
        for stream in self._streams:
            stream.stop(notices.RESTARTING)
        await asyncio.wait([*periodic, *(stream.task for stream in self._streams)], timeout=STOP_SECONDS)
        await self.services.close()

    async def _with_matched_user(self, request: HubRequest) -> HubRequest:
        if not request.access.needs_matching:
            return request
        return replace(request, access=await self.match_user(request.access))

    async def _charge_for_routing(self, access: Access, call: RouterCall) -> None:
        usage = self.services.pricing.price(ROUTER, call.usage)
        if not usage.is_empty:
            await self.services.limits.spending.charge(access.accounts, usage.cost)
            bill = ledger.Bill(access, timezone.now(), {ROUTER: usage})
            await self.services.background.write(partial(ledger.record, [bill]))
        if call.result:
            attempt = AttemptRecord(result=call.result, ms=call.ms, usage=usage)
            await self.services.background.write(partial(rollups.count_routing, attempt))

    async def _carry_on(self, approval: Approval, access: Access) -> None:
        call, message = approval.call, notices.told_to_agent(approval)
        request = HubRequest(access, message, AFTER_APPROVAL, call.conversation, call.agent_id, follows=approval)
        await self.handle(request).collect()
