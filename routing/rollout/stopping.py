"""Every worker checks the candidates that have a share. The first to find one clearly worse stops it."""

import logging
from urllib.parse import quote

from django.utils import timezone

from agents.models import AgentConfig, ConfigToken
from routing.alerts import outbox
from routing.config import candidates
from routing.models import Alert
from routing.models.alerts import AlertType
from routing.models.rollout import CandidateStop
from routing.rollout.comparison import compare
from routing.rollout.judging import Harm, find_harm

logger = logging.getLogger(__name__)


def stop_if_worse(name: str) -> None:
    if not _harm_to_stop(name):
        return
    with ConfigToken.change():
        # Other changes now wait. One of them may have stopped, resumed or edited the candidate since the first look.
        found = _harm_to_stop(name)
        if found:
            _stop(*found)


def _harm_to_stop(name: str) -> tuple[AgentConfig, Harm] | None:
    agent = AgentConfig.objects.filter(name=name, candidate__isnull=False).first()
    if not agent:
        return None
    comparison = compare(agent)
    harm = find_harm(comparison.candidate, comparison.current)
    if not harm or comparison.is_stopped:
        return None
    return agent, harm


def _stop(agent: AgentConfig, harm: Harm) -> None:
    CandidateStop.objects.update_or_create(
        agent=agent,
        candidate=candidates.stored_identity(agent),
        defaults={"stopped": timezone.now(), "reason": harm.reason, "is_in_force": True},
    )
    alert = Alert(
        type=AlertType.CANDIDATE_STOPPED,
        subject=f"candidate {agent.name}",
        data={"agent": agent.name, "measure": harm.measure, "reason": harm.reason},
        path=f"/dashboard/agents/{quote(agent.name)}/",
    )
    outbox.add(alert)
    logger.warning("The candidate of %s has been stopped. %s", agent.name, harm.reason)
