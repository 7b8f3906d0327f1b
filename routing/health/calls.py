"""Judges an agent by its recent calls, and finds out whose fault a run of rejected ones is."""

import logging
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from datetime import timedelta

from django import db
from django.utils import timezone

from agents.config.spec import AgentSpec
from agents.errors import Fault
from agents.kinds.base import TrialResult
from agents.models import CallTrouble, Health
from agents.runtime.trials import run_trial
from agents.support import database
from routing.breaker.breakers import Breakers
from routing.models.states import BreakerStatus
from routing.support.names import ROUTER
from routing.support.rate import Quota, Rate
from routing.support.tasks import BackgroundTasks

# In a row. One failure may be chance, and a rejection or a caller who leaves says less than a failure.
FAILURES = 2
DOUBTS = 3
# A caller who leaves after less silence than this, or than is usual for the agent, has only changed their mind.
HUNG_SECONDS = 0.4
HUNG_MID_REPLY_SECONDS = 5
TRIAL_RATE = Rate(1, "minute")
# A cause that repeats is stored again this often, so that its time stays true.
RENEWED_AFTER = timedelta(minutes=1)

logger = logging.getLogger(__name__)

TryOut = Callable[[], Awaitable[TrialResult]]


@dataclass(frozen=True)
class BadCall:
    fault: Fault
    owner: str
    # The error's words, or nothing if the message is not logged.
    detail: str = ""
    # A provider called it moderation.
    refused: bool = False
    # The model had taken the message, and rejected a later step of the turn.
    after_tools: bool = False


@dataclass
class _Streak:
    """This worker's calls since the agent's last answer."""

    failures: int = 0
    hangs: int = 0
    rejections: int = 0
    # Those rejections that no single caller's message explains.
    rejected_callers: set[str] = field(default_factory=set)
    rejected_steps: int = 0


class CallHealth:
    def __init__(self, breakers: Breakers, take: Callable[[str, Rate], Awaitable[Quota]]) -> None:
        """`take` counts against a rate that all workers share."""
        self.breakers = breakers
        self._trials = BackgroundTasks()
        self._take = take
        self._streaks: dict[str, _Streak] = {}
        self._troubles: dict[str, CallTrouble] = {}
        self._usual_silence: dict[str, float] = {}
        self._writes = 0

    def is_permanently_down(self, agent: str) -> bool:
        return agent in self._troubles and self._troubles[agent].permanent

    async def refresh(self) -> None:
        """Take up what staff and other workers have stored."""
        writes = self._writes
        stored = await database.run(lambda: {row.agent: row for row in CallTrouble.objects.all()})
        if writes != self._writes:  # it may have been read just before this worker's own change
            return
        for agent, known in self._troubles.items():
            if agent not in stored or (stored[agent].forgotten and not known.forgotten):
                self._streaks.pop(agent, None)
        self._troubles = stored

    def close(self) -> None:
        self._trials.cancel()

    async def answered(self, agent: str, longest_silence: float = 0) -> None:
        is_first = agent not in self._usual_silence
        self._usual_silence[agent] = longest_silence
        if is_first and agent == ROUTER:  # it has no check but its answers
            await self._write(lambda: Health.objects.get_or_create(agent=ROUTER, defaults={"status": "healthy"}))
        self._streaks.pop(agent, None)
        if agent in self._troubles:
            await self._clear(agent)

    async def abandoned(self, agent: str, silent_seconds: float, *, mid_reply: bool) -> None:
        """The caller left. That never counts against the breaker."""
        least = HUNG_MID_REPLY_SECONDS if mid_reply else HUNG_SECONDS
        if silent_seconds < max(least, 2 * self._usual_silence.get(agent, 0)):
            return
        streak = self._streaks.setdefault(agent, _Streak())
        streak.hangs += 1
        if streak.hangs + streak.failures >= DOUBTS:
            await self._note(agent, "its last calls hung until their callers left", BadCall(Fault.TIMEOUT, ""))

    async def went_wrong(self, spec: AgentSpec, call: BadCall, try_out: TryOut | None) -> bool:
        """Returns whether the call counts against the breaker. `try_out` sends a request of the hub's own."""
        streak = self._streaks.setdefault(spec.name, _Streak())
        if call.fault.is_ambiguous:
            await self._rejected(spec, streak, call, try_out)
            # While the agent is known to be down, a rejected probe keeps its breaker open.
            is_probe = self.breakers.state(spec.name).status is BreakerStatus.HALF_OPEN
            return is_probe and self.is_permanently_down(spec.name)
        streak.failures += 1
        kind = call.fault.replace("_", " ")
        if streak.failures >= FAILURES and not call.fault.is_permanent:
            await self._note(spec.name, f"its last calls failed ({kind})", call)
        elif call.fault.is_permanent or spec.name in self._troubles:
            await self._note(spec.name, f"its last call failed ({kind})", call)
        return True

    async def _rejected(self, spec: AgentSpec, streak: _Streak, call: BadCall, try_out: TryOut | None) -> None:
        streak.rejections += 1
        if not call.refused and call.fault is not Fault.TOO_LONG:
            streak.rejected_steps += call.after_tools
            if len(streak.rejected_callers) < DOUBTS:
                streak.rejected_callers.add(call.owner)
        known_down = self.is_permanently_down(spec.name)
        if streak.rejections < DOUBTS and not known_down:
            return
        widespread = max(streak.rejected_steps, len(streak.rejected_callers)) >= DOUBTS
        if not known_down and (widespread or (not try_out and streak.rejected_callers)):
            await self._note(spec.name, f"its last calls failed ({call.fault.replace('_', ' ')})", call)
        if try_out and (await self._take(f"trial:{spec.name}", TRIAL_RATE)).granted:
            self._trials.start(self._find_out(spec, try_out))

    async def _find_out(self, spec: AgentSpec, try_out: TryOut) -> None:
        """If a request with nothing of a caller's in it is rejected too, the fault is the agent's."""
        finding = await run_trial(try_out())
        if spec.name not in self._streaks:  # it has answered someone meanwhile
            return
        if finding.needs_operator:
            trouble = CallTrouble.of_trial(spec.name, finding.text, permanent=True)
            await self._store(trouble)
            await self.breakers.trip(spec, trouble.summary)
        elif not finding.fault and self.is_permanently_down(spec.name):
            await self._clear(spec.name)

    async def _note(self, agent: str, summary: str, call: BadCall) -> None:
        known = self._troubles.get(agent)
        is_same = known and (known.summary, known.detail) == (summary, call.detail)
        if known and is_same and timezone.now() - known.created < RENEWED_AFTER:
            return
        permanent = call.fault.is_permanent
        owner = call.owner if call.detail else ""
        await self._store(
            CallTrouble(agent=agent, summary=summary, detail=call.detail, owner=owner, permanent=permanent)
        )

    async def _store(self, trouble: CallTrouble) -> None:
        known = self._troubles.get(trouble.agent)
        if not known or known.summary != trouble.summary:
            logger.warning("%s is unhealthy: %s", trouble.agent, trouble.summary)
        self._troubles[trouble.agent] = trouble
        await self._write(trouble.store)

    async def _clear(self, agent: str) -> None:
        self._troubles.pop(agent, None)
        await self._write(CallTrouble.objects.filter(agent=agent).delete)

    async def _write(self, change: Callable[[], object]) -> None:
        self._writes += 1
        try:
            await database.run_with_timeout(change)
        except db.Error as error:
            logger.error("An agent's health could not be stored: %s", error)
        finally:
            self._writes += 1
