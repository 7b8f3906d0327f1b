"""What callers thought of each agent's answers. A thumb on a split message counts for every agent that answered.

An agent that handed the message over did not answer it.
"""

from collections import Counter
from collections.abc import Iterator
from datetime import datetime, timedelta

from django.db.models import Count, F, Q
from django.utils import timezone

from routing.journal.search.query import DecisionQuery
from routing.models import Decision, LaterPart
from routing.models.outcome import Outcome

ENOUGH_TO_JUDGE = 3
JUDGED_OVER = timedelta(days=7)

_KEPT = ~Q(outcome=Outcome.HANDED_OVER)


def poorly_rated() -> set[str]:
    """Return the agents that are mostly thumbs-down. That goes by the last week, whichever period is on show."""
    given = by_agent(timezone.now() - JUDGED_OVER)
    downs = {agent: number for (agent, good), number in given.items() if not good}
    return {agent for agent, down in downs.items() if down >= ENOUGH_TO_JUDGE and down > given[agent, True]}


def by_agent(since: datetime | None) -> Counter[tuple[str, bool]]:
    """How many each agent got, by whether they were up."""
    first = Decision.objects.filter(good__isnull=False).order_by()
    if since:
        first = first.filter(created__gte=since)
    later = LaterPart.objects.filter(_KEPT, decision__in=first).exclude(agent=F("decision__agent"))
    counts: Counter[tuple[str, bool]] = Counter()
    for agent, good, number in first.values_list("agent", "good").annotate(Count("pk")):
        counts[agent, bool(good)] += number
    for agent, good, number in later.values_list("agent", "decision__good").annotate(Count("decision", distinct=True)):
        counts[agent, bool(good)] += number
    return counts


def given_to(agent: str, since: datetime) -> Iterator[tuple[datetime, bool | None]]:
    """When each of its answers with a thumb was given, and the thumb."""
    answered = Q(agent=agent) | Q(pk__in=LaterPart.objects.filter(_KEPT, agent=agent).values("decision"))
    return (
        Decision.objects.filter(answered, good__isnull=False, created__gte=since)
        .values_list("created", "good")
        .iterator()
    )


def complaints(agent: str, length: int) -> list[Decision]:
    return DecisionQuery(part=Q(agent=agent) & _KEPT, whole=Q(good=False)).page(length, defer=["steps"])
