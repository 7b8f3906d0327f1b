"""Checks on agents that cost no model tokens. They inform operators; only the breaker turns requests away."""

import asyncio
import logging
from collections.abc import Iterable

from agents import database, outbound
from agents.errors import AgentError, Refusal, Unconfigured
from agents.kinds import KINDS
from agents.kinds.base import Advert, Providers
from agents.members import Member
from agents.models import AgentConfig, Health
from agents.secrets import loggable
from agents.spec import AgentSpec

CHECK_SECONDS = 10

logger = logging.getLogger(__name__)


async def check(member: Member, start_error: str = "") -> str:
    """Store how the agent is, and what it says about itself. Returns what is wrong with it."""
    status, trouble, advert = "unhealthy", start_error, None
    try:
        async with asyncio.timeout(CHECK_SECONDS):
            advert = await member.examine()
    except TimeoutError:
        trouble = f"no answer in {CHECK_SECONDS} s"
    except AgentError as error:
        status, trouble = "unconfigured" if isinstance(error, Unconfigured) else status, str(error)
    await database.run(_store, member.name, status if trouble else "healthy", trouble := loggable(trouble), advert)
    return trouble


def check_now(members: Iterable[Member]) -> dict[str, str]:
    async def each() -> dict[str, str]:
        tasks = {member.name: asyncio.create_task(check(member)) for member in members}
        return {name: await task for name, task in tasks.items()}

    return outbound.run_now(each())


def try_out(spec: AgentSpec, providers: Providers) -> str:
    """What is wrong with the agent, if anything. Unlike a check, this may cost a few tokens."""

    async def attempt() -> str:
        try:
            async with asyncio.timeout(3 * CHECK_SECONDS):
                await KINDS[spec.kind].try_out(spec, providers)
        except TimeoutError:
            return f"no answer in {3 * CHECK_SECONDS} s"
        except (AgentError, Refusal) as error:
            return loggable(str(error))
        return ""

    return outbound.run_now(attempt())


def _store(name: str, status: str, trouble: str, advert: Advert | None) -> None:
    """Writes only what has changed."""
    before = Health.objects.filter(agent=name).first()
    if not before or (before.status, before.trouble) != (status, trouble):
        Health.objects.update_or_create(agent=name, defaults={"status": status, "trouble": trouble})
        if status == "unhealthy":
            logger.warning("%s is unhealthy: %s", name, trouble)
    agent = AgentConfig.objects.filter(name=name)
    if advert and agent.values_list("advert", flat=True).first() != advert:
        agent.update(advert=advert)
