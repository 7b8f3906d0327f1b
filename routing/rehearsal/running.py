"""This starts rehearsals, and takes each through its cases, one at a time and within its bounds."""

import asyncio
import contextvars
from collections.abc import Sequence
from contextlib import suppress
from functools import partial

from django import db

from agents.support import database
from agents.usage import Usage
from routing.access.permissions import CHANGE_AGENTS, Actor
from routing.access.rights import Access
from routing.errors import MaskingFailed, Stopping, Unpriced
from routing.limits.errors import OverBudget
from routing.models import Rehearsal, RehearsalCase
from routing.models.decision import READ_TEXT
from routing.models.records import UsageRecord
from routing.models.rehearsal import CaseResult, Ending, Obstacle, RehearsalStatus
from routing.rehearsal import store
from routing.rehearsal.cases import read_case
from routing.rehearsal.order import Order
from routing.rehearsal.replay import Replay
from routing.request import notices
from routing.runtime.services import STOP_SECONDS, Services
from routing.spend.pricing import Pricing

# How soon a stop is noticed, from whichever worker it came.
WATCH_SECONDS = 0.25


class Rehearsals:
    """These are the rehearsals that this process is running."""

    def __init__(self, services: Services) -> None:
        self._services = services
        self._runs: set[Run] = set()

    async def start(self, order: Order, actor: Actor, payer: Access) -> "Run":
        """Start a rehearsal that goes on by itself. `payer` is the actor's access, whose budgets it counts against."""
        actor.require(READ_TEXT, CHANGE_AGENTS)
        services, priced_as = self._services, order.target.agent.priced_as
        if services.readiness.stopping:
            raise Stopping
        await services.limits.spending.check(payer.budgets)
        model = order.target.snapshot.models_without_price.get(priced_as)
        if payer.budgets and services.unpriced.includes(priced_as, model):
            raise Unpriced(notices.unpriced(priced_as))
        rehearsal, cases = await database.run(store.create, order, actor)
        run = Run(services, order, payer, rehearsal, cases)
        self._runs.add(run)
        run.task.add_done_callback(lambda _: self._runs.discard(run))
        return run

    async def close(self) -> None:
        for run in self._runs:
            run.stop(RehearsalStatus.INTERRUPTED)
        if self._runs:
            await asyncio.wait([run.task for run in self._runs], timeout=STOP_SECONDS)


class _OutOfBounds(Exception):
    def __init__(self, status: RehearsalStatus) -> None:
        self.status = status


class Run:
    def __init__(
        self, services: Services, order: Order, payer: Access, rehearsal: Rehearsal, cases: Sequence[RehearsalCase]
    ) -> None:
        self.rehearsal = rehearsal
        self._services = services
        self._target = order.target
        self._payer = payer
        # The prices stay as they were, even if the candidate is discarded meanwhile.
        self._pricing = Pricing(lambda: order.target.snapshot.prices)
        self._cost = 0.0
        self._lacks_cost = False
        self._stopped_as: RehearsalStatus | None = None
        # It outlives the request that started it, and so takes none of that one's context.
        context = contextvars.Context()
        self._work = context.run(asyncio.create_task, self._answer_all(cases))
        self.task = context.run(services.background.start, self._watch())

    def stop(self, status: RehearsalStatus) -> None:
        if not self._stopped_as:
            self._stopped_as = status
            self._work.cancel()

    async def _watch(self) -> None:
        """Keep the lease and look out for a stop until the work has ended, and then store how it did."""
        pk, status = self.rehearsal.pk, RehearsalStatus.INTERRUPTED
        try:
            await asyncio.wait([self._work], timeout=WATCH_SECONDS)
            while not self._work.done():
                with suppress(db.Error):
                    if not await database.run_with_timeout(store.keep_running, pk):
                        self.stop(RehearsalStatus.STOPPED)
                await asyncio.wait([self._work], timeout=WATCH_SECONDS)
            status = (self._stopped_as or status) if self._work.cancelled() else self._work.result()
        finally:
            self._work.cancel()
            await self._services.background.write(partial(store.finish, pk, status))

    async def _answer_all(self, cases: Sequence[RehearsalCase]) -> RehearsalStatus:
        try:
            with self._services.resources.active():
                for case in cases:
                    await self._answer(case)
        except _OutOfBounds as bounds:
            return bounds.status
        return RehearsalStatus.FINISHED

    async def _answer(self, row: RehearsalCase) -> None:
        services, agent = self._services, self._target.agent
        # What is private or unlogged goes by this moment, and not by when the rehearsal began.
        case = await database.run_until_done(read_case, row, agent.name, services.config.snapshot)
        if isinstance(case, Obstacle):
            row.obstacle = case.value
            await self._save(row, UsageRecord())
            return
        replay = Replay(services, self._target.snapshot, agent, case)
        try:
            row.result = await replay.run(self._payer.caller, partial(self._check_bounds, replay.usage))
        except MaskingFailed:
            row.result = CaseResult(ending=Ending.FAILED, error="its text could not be checked for secrets")
        finally:  # a case that is cut short is charged too
            usage = self._pricing.price(agent.priced_as, replay.usage)
            if row.result:
                row.result.usage = usage
            self._cost += usage.cost
            self._lacks_cost |= _lacks_cost(replay.usage)
            await self._save(row, usage)

    async def _check_bounds(self, usage: Usage) -> None:
        """Raise unless the model may be called once more. `usage` is that of the case so far."""
        uncharged = self._pricing.price(self._target.agent.priced_as, usage)
        if round(self._cost + uncharged.cost, 9) >= self.rehearsal.max_cost:
            raise _OutOfBounds(RehearsalStatus.CAPPED)
        budgets = self._payer.budgets
        if budgets and not self._target.has_price and (self._lacks_cost or _lacks_cost(usage)):
            raise _OutOfBounds(RehearsalStatus.UNPRICED)
        try:
            await self._services.limits.spending.check(budgets, uncharged.cost)
        except OverBudget:
            raise _OutOfBounds(RehearsalStatus.OVER_BUDGET) from None

    async def _save(self, row: RehearsalCase, usage: UsageRecord) -> None:
        """Store the case and its charge, even if a stop comes meanwhile."""

        async def save() -> None:
            await self._services.limits.spending.charge(self._payer.accounts, usage.cost)
            await database.run_until_done(store.save_case, row, usage, self._payer)

        saving = self._services.background.start(save())
        try:
            await asyncio.shield(saving)
        except asyncio.CancelledError:
            await asyncio.wait([saving], timeout=database.TIMEOUT_SECONDS)
            raise


def _lacks_cost(usage: Usage) -> bool:
    """Return whether a call reported no cost. One that was cut short never does, which says nothing of its provider."""
    return any(call.cost is None and not call.stopped for call in usage.calls())
