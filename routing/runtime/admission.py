"""Lets a request in, or logs why not. Its conversation is read only once its caller's own limits have passed it."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager

from django.conf import settings

from agents.runtime.instances import InstancePool
from agents.runtime.registered import RegisteredAgent
from routing.access.rights import Access
from routing.conversations.place import ConversationPlace
from routing.errors import Limited, Rejected
from routing.journal.writer import Journal
from routing.limits.errors import TooManyInstances
from routing.limits.limiter import Limiter
from routing.models.outcome import Outcome
from routing.pipeline.draft import DecisionDraft
from routing.pipeline.to_journal import journal_entry
from routing.stats import metrics
from routing.support.rate import Quota

FindPlace = Callable[[], Awaitable[ConversationPlace]]


class Admission:
    def __init__(self, limits: Limiter, instances: InstancePool, journal: Journal) -> None:
        self._limits = limits
        self._instances = instances
        self._journal = journal

    @asynccontextmanager
    async def admit(
        self, draft: DecisionDraft, named: RegisteredAgent | None, find_place: FindPlace
    ) -> AsyncIterator[tuple[ConversationPlace, Quota | None]]:
        """Holds the request's places under the limits for the length of the block.

        The turn after an approval has no caller to refuse. If it is over a limit, the hub tells the result itself.
        """
        request = draft.request
        quota: Quota | None
        async with AsyncExitStack() as held:
            try:
                if named:
                    if not self._instances.has_room(named, request.agent):
                        raise TooManyInstances(settings.HUB_MAX_INSTANCES)
                    held.enter_context(self._instances.hold(named, request.agent))
                quota = await held.enter_async_context(self._limits.admit(request.access))
                place = await self._enter_conversation(draft, find_place, held)
            except Limited as limited:
                await held.aclose()
                metrics.rejection(limited.code)
                if not request.approval:
                    await self._log_refusal(draft, limited)
                    raise
                draft.over_limit = str(limited)
                place, quota = await find_place(), None
            yield place, quota

    async def check(self, access: Access) -> None:
        """An early refusal, for a door that would otherwise have much to read first."""
        try:
            await self._limits.check(access)
        except Limited as limited:
            metrics.rejection(limited.code)
            raise

    async def _enter_conversation(
        self, draft: DecisionDraft, find_place: FindPlace, held: AsyncExitStack
    ) -> ConversationPlace:
        try:
            place = await find_place()
            await held.enter_async_context(self._limits.join_conversation(place.memory.request_count))
        except Rejected:
            await self._limits.refund(draft.request.access)
            raise
        if not draft.request.approval:  # a client with its own history goes on from where it was
            place.memory.request_count.continued = place.memory.last
        return place

    async def _log_refusal(self, draft: DecisionDraft, limited: Limited) -> None:
        if await self._limits.should_log_refusal(draft.request.access):
            draft.end_early(Outcome.LIMITED, str(limited))
            await self._journal.write(journal_entry(draft))
