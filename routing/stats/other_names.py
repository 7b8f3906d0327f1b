"""Finds the names that an agent had before, and the one that it took later. Its log stays under each."""

from dataclasses import dataclass
from datetime import datetime

from django.db.models import QuerySet

from routing.config import revisions
from routing.models import ConfigRevision


@dataclass(frozen=True)
class Rename:
    old: str
    new: str
    at: datetime


def renames_to(agent: str) -> list[Rename]:
    """Return the renames that led to an agent's present name, the latest first."""
    identity = revisions.newest_identities().get("agents", {}).get(agent)
    renames = []
    name = agent
    for revision in _with_renames():
        old = revision.renamed["agents"].get(name)
        # An agent that takes a name which another has left does not take its past. The oldest revisions cannot tell.
        is_same_agent = revision.identities.get("agents", {}).get(name, identity) == identity
        if old and is_same_agent:
            renames.append(Rename(old, name, revision.at))
            name = old
    return renames


def rename_from(name: str) -> Rename | None:
    """Return the latest rename by which an agent gave up this name."""
    for revision in _with_renames():
        for new, old in revision.renamed["agents"].items():
            if old == name:
                return Rename(old, new, revision.at)
    return None


def _with_renames() -> QuerySet[ConfigRevision]:
    return ConfigRevision.objects.filter(renamed__has_key="agents").only("at", "renamed", "identities")
