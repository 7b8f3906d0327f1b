"""These functions tell one candidate from another, and find those that the hub has stopped."""

import hashlib
import json
from collections.abc import Mapping
from typing import Any

from django.db.models import QuerySet

from agents.config.spec import AgentSpec, CandidateSpec
from agents.models import AgentConfig, Provider
from routing.config.snapshot import Snapshot
from routing.errors import Conflict
from routing.models.rollout import CandidateStop

CHANGEABLE = tuple(field for field in CandidateSpec.model_fields if field != "share")


def stored_identity(agent: AgentConfig) -> str:
    return identity(agent.spec(), dict(Provider.objects.values_list("name", "base_url")))


def identity(agent: AgentSpec, provider_urls: Mapping[str, str]) -> str:
    """Return what a stop goes by. A new share or price, or an edit of the current version, does not change it."""
    assert agent.candidate
    changes = agent.candidate.model_dump(exclude={"share", "price"})
    if changes.get("provider") in provider_urls:  # by its address, since a new name changes nothing
        changes["provider"] = provider_urls[changes["provider"]]
    return _digest(changes)


def fingerprint(agent: AgentSpec) -> str:
    """Return a digest of both versions, with which a page says what it showed."""
    return _digest([each.model_dump(include=set(CHANGEABLE)) for each in (agent, agent.as_candidate())])


def require(agent: AgentSpec, shown: str | None) -> CandidateSpec:
    """Return the agent's candidate. Raise `Conflict` if it has none, or if `shown` is the fingerprint of another."""
    if not agent.candidate:
        raise Conflict(f"{agent.name} has no candidate, so nothing was changed.")
    if shown not in (None, fingerprint(agent)):
        raise Conflict(f"{agent.name} or its candidate has been edited since you saw it, so nothing was changed.")
    return agent.candidate


def stop_of(agent: AgentConfig) -> QuerySet[CandidateStop]:
    """Return the stop of the agent's candidate, if it has had one, even if it has been resumed since."""
    return CandidateStop.objects.filter(agent=agent, candidate=stored_identity(agent))


def rolling_out(snapshot: Snapshot) -> frozenset[str]:
    """Return the names of the agents whose candidate has a share, and is not stopped."""
    with_share = {}
    for agent in snapshot.agents.values():
        if agent.candidate and agent.candidate.share:
            with_share[agent.name] = identity(agent, snapshot.provider_urls)
    if not with_share:
        return frozenset()
    stopped = set(CandidateStop.objects.filter(is_in_force=True).values_list("agent__name", "candidate"))
    return frozenset(name for name, candidate in with_share.items() if (name, candidate) not in stopped)


def _digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]
