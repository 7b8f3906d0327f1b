"""Says what state each agent is in, and why. Pages, the API, commands, metrics and alerts all read it here."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime

from agents.models import AgentConfig, CallTrouble, Health
from routing.models.breaker import Breaker
from routing.models.states import BreakerStatus


@dataclass
class Condition:
    enabled: bool = True
    breaker: str = BreakerStatus.CLOSED
    breaker_reason: str = ""
    # What checks and calls have shown: `healthy`, `unhealthy`, `unconfigured` or `unknown`.
    health: str = "unknown"
    trouble: str = ""
    # When the trouble was found.
    found: datetime | None = None
    # Whether its calls have been failing, which a reset would forget.
    has_failed_calls: bool = False

    @property
    def state(self) -> str:
        """The one word for how the agent is. Whatever keeps requests from it comes first."""
        if not self.enabled:
            return "disabled"
        if self.breaker != BreakerStatus.CLOSED:
            return str(self.breaker)
        if self.health != "unknown":
            return self.health
        return "unproven" if self.trouble else "untried"

    @property
    def cause(self) -> str:
        """Why it is in that state. A healthy or untried agent has none."""
        if not self.enabled:
            return "it is disabled"
        if self.breaker == BreakerStatus.CLOSED:
            return self.trouble
        if self.trouble in ("", self.breaker_reason):
            return self.breaker_reason
        return f"{self.trouble.removesuffix('.')}. Breaker: {self.breaker_reason}"

    @property
    def gets_traffic(self) -> bool:
        return self.enabled and self.breaker == BreakerStatus.CLOSED

    @property
    def can_reset(self) -> bool:
        return self.breaker != BreakerStatus.CLOSED or self.has_failed_calls

    @property
    def is_down(self) -> bool:
        """Whether it is having an outage. One that staff have taken out of service is not."""
        return self.state in ("unhealthy", BreakerStatus.OPEN, BreakerStatus.HALF_OPEN)

    @property
    def is_up(self) -> bool:
        return self.state in ("healthy", "untried")


def conditions(*, with_text: bool) -> defaultdict[str, Condition]:
    """Return each agent's condition. Without `with_text`, a cause leaves out words that may quote a message."""
    found: defaultdict[str, Condition] = defaultdict(Condition)
    # These are read first, so that a reset made meanwhile is not seen without the trouble that it leaves.
    breakers = list(Breaker.objects.exclude(status=BreakerStatus.CLOSED))
    for check in Health.objects.all():
        found[check.agent] = Condition(health=check.status, trouble=check.trouble, found=check.since)
    for calls in CallTrouble.objects.all():
        _add_calls(found[calls.agent], calls, with_text)
    for breaker in breakers:
        _add_breaker(found[breaker.agent], breaker)
    for name in AgentConfig.objects.filter(enabled=False).values_list("name", flat=True):
        found[name].enabled = False
        if found[name].health == "healthy":  # a disabled agent is not checked
            found[name].health = "unknown"
    return found


def _add_calls(condition: Condition, calls: CallTrouble, with_text: bool) -> None:
    """Let real calls outweigh a check that passed. If both failed, the later one gives the cause."""
    condition.has_failed_calls = not calls.forgotten
    if condition.health == "unconfigured":
        return
    is_check_later = condition.found is not None and condition.found > calls.created
    if condition.health == "unhealthy" and (calls.forgotten or is_check_later):
        return
    condition.health = "unknown" if calls.forgotten else "unhealthy"
    condition.trouble = calls.cause(with_text=with_text)
    condition.found = calls.created


def _add_breaker(condition: Condition, breaker: Breaker) -> None:
    condition.breaker = breaker.status
    condition.breaker_reason = breaker.reason
    if breaker.status != BreakerStatus.FORCED_OPEN and condition.health in ("healthy", "unknown"):
        condition.health = "unhealthy"
        condition.trouble = breaker.reason
        condition.found = None
