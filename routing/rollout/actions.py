"""These are the things that staff do with a candidate.

Each takes `shown`, the fingerprint of the candidate that a page showed, and raises `Conflict` if that is not the one.
"""

from collections.abc import Iterator
from contextlib import contextmanager

from django.utils import timezone

from agents.config.spec import CandidateSpec
from routing.access.permissions import CHANGE_AGENTS, Actor
from routing.config import candidates, revisions
from routing.config.service import ConfigService, find_agent
from routing.errors import Conflict


def promote(actor: Actor, name: str, shown: str | None = None) -> None:
    with _changing(actor, name, shown, "promote the candidate") as candidate:
        ConfigService(actor).change_agent(name, candidate.changes() | {"candidate": None})


def discard(actor: Actor, name: str, shown: str | None = None) -> None:
    with _changing(actor, name, shown, "discard the candidate"):
        ConfigService(actor).change_agent(name, {"candidate": None})


def set_share(actor: Actor, name: str, share: float, shown: str | None = None) -> None:
    with _changing(actor, name, shown, f"set the candidate's share to {share * 100:g}%"):
        ConfigService(actor).change_agent(name, {"candidate": {"share": share}})


def resume(actor: Actor, name: str, shown: str | None = None) -> None:
    """Give a stopped candidate its share again, with a fresh comparison."""
    with _changing(actor, name, shown):
        in_force = candidates.stop_of(find_agent(name)).filter(is_in_force=True)
        if not in_force.update(is_in_force=False, resumed=timezone.now()):
            raise Conflict(f"The candidate of {name} is not stopped, so nothing was changed.")


@contextmanager
def _changing(actor: Actor, name: str, shown: str | None, note: str = "") -> Iterator[CandidateSpec]:
    """Yield the agent's candidate. Other changes wait until the block ends."""
    actor.require(CHANGE_AGENTS)
    with revisions.recording(actor.name, note):
        yield candidates.require(find_agent(name).spec(), shown)
