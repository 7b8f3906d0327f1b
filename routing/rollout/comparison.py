"""A comparison is what the log holds of an agent's two versions."""

from dataclasses import dataclass

from django.db.models import QuerySet

from agents.models import AgentConfig, Provider
from agents.runtime.registered import register_agents
from routing.config import candidates
from routing.models import Approval
from routing.models.rollout import CandidateStop, Observation
from routing.models.states import ApprovalStatus, Effect
from routing.rollout.tally import Sample, Tally

# Only the latest are compared, which bounds the work of a check.
MAX_ATTEMPTS = 20_000


@dataclass(frozen=True)
class Comparison:
    candidate: Tally
    current: Tally
    # The candidate's last stop, which may have been lifted.
    stop: CandidateStop | None

    @property
    def is_stopped(self) -> bool:
        return bool(self.stop and self.stop.is_in_force)


def compare(agent: AgentConfig) -> Comparison:
    """Compare the agent, which has a candidate, with that, since either was last edited or the candidate resumed."""
    providers = {provider.name: provider.spec() for provider in Provider.objects.all()}
    registered = register_agents([agent.spec()], providers)[0]
    assert registered.candidate
    observations = Observation.objects.filter(agent=agent.name, version=registered.candidate.version)
    stop = candidates.stop_of(agent).first()
    if stop and stop.resumed:
        observations = observations.filter(decision__created__gt=stop.resumed)
    samples = _samples(observations)
    return Comparison(Tally.of(samples, is_candidate=True), Tally.of(samples, is_candidate=False), stop)


def _samples(observations: QuerySet[Observation]) -> list[Sample]:
    plain = ("lot", "is_candidate", "failed", "is_fallback", "handed_over", "ms", "cost")
    latest = observations.order_by("-pk").values("pk", "decision", "decision__good", "replied", "asked", *plain)
    rows = list(latest[:MAX_ATTEMPTS])
    if not rows:
        return []
    answers = Approval.objects.filter(
        effect=Effect.CONFIRM,
        status__in=[ApprovalStatus.APPROVED, ApprovalStatus.REJECTED],
        call__decision__in=observations.filter(asked=True, pk__gte=rows[-1]["pk"]).values("decision"),
    )
    declined: dict[object, bool] = {}
    for decision, status in answers.order_by().values_list("call__decision", "status"):
        declined[decision] = declined.get(decision, False) or status == ApprovalStatus.REJECTED
    return [
        Sample(
            **{name: row[name] for name in plain},
            thumb_down=row["replied"] and row["decision__good"] is False,
            declined=declined.get(row["decision"]) if row["asked"] else None,
        )
        for row in reversed(rows)
    ]
