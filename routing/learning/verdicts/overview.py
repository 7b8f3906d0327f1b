"""The overview tells staff where learning stands."""

from dataclasses import dataclass

from django.conf import settings
from django.db.models import Count

from routing.classify import router_model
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
