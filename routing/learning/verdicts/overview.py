"""The overview tells staff where learning stands."""

from collections.abc import Sequence
from dataclasses import dataclass

from django.conf import settings
from django.db.models import Count

from routing.classify import router_model
from routing.classify.examples import identity
from routing.classify.trainer import Trainer
from routing.config.learned import labelled_agents, live_labels
from routing.config.snapshot import Snapshot
from routing.models import LearnedExample
from routing.models.learned import LearnedStatus


@dataclass(frozen=True)
class Overview:
    mode: str
    has_teacher: bool
    live: int
    # For staff to apply, and for the next round.
    held: int
    waiting: int


def overview() -> Overview:
    counts = dict(LearnedExample.objects.order_by().values_list("status").annotate(Count("pk")))
    return Overview(
        mode=settings.HUB_LEARN,
        has_teacher=router_model.is_on(),
        live=counts.get(LearnedStatus.LIVE, 0),
        held=counts.get(LearnedStatus.HELD, 0),
        waiting=counts.get(LearnedStatus.WAITING, 0),
    )


def overruled(rows: Sequence[LearnedExample], snapshot: Snapshot, trainer: Trainer) -> dict[LearnedExample, str]:
    """Return the verdicts that the router does not use, and what overrules each, in the words that staff see."""
    labelled = labelled_agents(live_labels())
    left_out: set[tuple[str, str]] = set()
    if trainer.model and trainer.is_trained_on(snapshot.examples):
        # An outdated verdict may give way to a newer one, and is marked as outdated already.
        offered = {(identity(each.text), each.agent) for each in snapshot.learned if not each.outdated}
        left_out = offered - {(identity(each.text), each.agent) for each in trainer.model.examples}
    found = {}
    for row in rows:
        said = identity(row.text)
        if labelled.get(said, row.agent) != row.agent:
            found[row] = f"a label: {labelled[said]}"
        elif (said, row.agent) in left_out:
            found[row] = "an example or label like it"
    return found
