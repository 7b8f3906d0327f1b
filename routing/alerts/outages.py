"""Says that an agent is down, and that it is back. The more often it has just failed, the later it counts as back."""

from datetime import datetime, timedelta
from urllib.parse import quote

from django.db import transaction
from django.utils import timezone

from routing.alerts import outbox
from routing.models import Alert, Outage, Webhook
from routing.models.alerts import AlertType
from routing.models.conditions import conditions
from routing.models.locks import lock_until_commit

# How long it must have been up after its first outage in a row, its second and so on. The last is repeated.
STEADY_SECONDS = (0, 10, 30, 300, 1800)
# An outage after this long a rest is a first one again.
REST = timedelta(hours=1)


def review() -> None:
    """Compares how agents are with what was last said of them. It writes nothing while those agree."""
    if Webhook.objects.exists() and _changes(timezone.now()):
        with transaction.atomic():
            lock_until_commit("outages")
            for outage, alert in _changes(timezone.now()):
                outage.save()
                if alert:
                    outbox.add(alert)


def _changes(now: datetime) -> list[tuple[Outage, Alert | None]]:
    found = conditions(with_text=False)
    known = {outage.agent: outage for outage in Outage.objects.all()}
    changes: list[tuple[Outage, Alert | None]] = []
    for agent in sorted(found.keys() | known.keys()):
        outage = known.get(agent, Outage(agent=agent))
        before = (outage.is_announced, outage.ended)
        alert = None
        if found[agent].is_down:
            alert = _is_down(outage, found[agent].trouble, now)
        elif found[agent].is_up:
            alert = _is_up(outage, now)
        if (outage.is_announced, outage.ended) != before:
            changes.append((outage, alert))
    return changes


def _is_down(outage: Outage, cause: str, now: datetime) -> Alert | None:
    has_rested = outage.ended is not None and now - outage.ended > REST
    outage.ended = None
    if outage.is_announced:
        return None
    outage.is_announced = True
    outage.began = now
    outage.in_a_row = 1 if has_rested else outage.in_a_row + 1
    return _alert(AlertType.AGENT_DOWN, outage.agent, {"cause": cause, "in_a_row": outage.in_a_row})


def _is_up(outage: Outage, now: datetime) -> Alert | None:
    if not outage.is_announced:
        return None
    outage.ended = outage.ended or now
    steady_seconds = STEADY_SECONDS[min(outage.in_a_row, len(STEADY_SECONDS)) - 1]
    if (now - outage.ended).total_seconds() < steady_seconds:
        return None
    outage.is_announced = False
    down_seconds = round((outage.ended - outage.began).total_seconds())
    return _alert(AlertType.AGENT_UP, outage.agent, {"down_seconds": down_seconds})


def _alert(event: AlertType, agent: str, data: dict[str, object]) -> Alert:
    path = f"/dashboard/agents/{quote(agent, safe='')}/"
    return Alert(type=event, subject=f"agent {agent}", data={"agent": agent, **data}, path=path)
