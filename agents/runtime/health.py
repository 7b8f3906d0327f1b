"""Checks on agents that cost no model tokens. They inform operators; only the breaker turns requests away."""

import asyncio
import logging
from collections.abc import Iterable

from agents.errors import AgentError, Fault, Unconfigured
from agents.kinds.base import AgentCard
from agents.models import AgentConfig, CallTrouble, Health
from agents.runtime.registered import RegisteredAgent
from agents.runtime.trials import TrialFinding
from agents.support import database, resources
from agents.support.secrets import loggable

CHECK_SECONDS = 10

logger = logging.getLogger(__name__)


async def check(registered: RegisteredAgent, start_error: str = "") -> str:
    """Store how the agent is, and what it says about itself. Returns what is wrong with it."""
    status = "unhealthy"
    trouble = start_error
    card = None
    try:
        async with asyncio.timeout(CHECK_SECONDS):
            card = await registered.check_health()
    except TimeoutError:
        trouble = f"no answer in {CHECK_SECONDS} s"
    except AgentError as error:
        trouble = str(error)
        if isinstance(error, Unconfigured):
            status = "unconfigured"
    if not trouble:
        status = "healthy"
    trouble = loggable(trouble)
    await database.run(_store, registered.name, status, trouble, card)
    return trouble


def check_now(registered_agents: Iterable[RegisteredAgent]) -> dict[str, str]:
    async def check_all() -> dict[str, str]:
        tasks = {registered.name: asyncio.create_task(check(registered)) for registered in registered_agents}
        return {name: await task for name, task in tasks.items()}

    return resources.run(check_all())


def note_trial(name: str, finding: TrialFinding) -> None:
    """A real call that an operator asked for counts as the agent's latest."""
    if finding.answered:
        CallTrouble.objects.filter(agent=name).delete()
    elif finding.fault and finding.fault not in (Fault.UNCONFIGURED, Fault.CRASH):  # the background check has those
        CallTrouble.of_trial(name, finding.text, permanent=finding.needs_operator).store()


def _store(name: str, status: str, trouble: str, card: AgentCard | None) -> None:
    """Writes only what has changed."""
    before = Health.objects.filter(agent=name).first()
    if not before or (before.status, before.trouble) != (status, trouble):
        Health.objects.update_or_create(agent=name, defaults={"status": status, "trouble": trouble})
        if status == "unhealthy":
            logger.warning("%s is unhealthy: %s", name, trouble)
    agent = AgentConfig.objects.filter(name=name)
    if card and agent.values_list("advert", flat=True).first() != card:
        agent.update(advert=card)
