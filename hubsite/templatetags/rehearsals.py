"""These are the tags of a rehearsal's report, and of the form that starts one."""

from typing import Any

from django import template
from django.utils.html import format_html
from django.utils.safestring import SafeString

from hubsite.http.hub_bridge import refreshed_hub
from routing.models import Rehearsal
from routing.models.states import GateVerdict
from routing.rehearsal.order import DEFAULT_LAST, DEFAULT_MAX_COST, MAX_LAST, Target
from routing.rehearsal.verdicts import CANNOT_TELL
from routing.support.amounts import budget_in_dollars
from routing.support.ids import new_id

LISTED = 5

# What the gate would have said, and the tone to show that in.
GATE_WORDS: dict[str, tuple[str, str]] = {
    GateVerdict.ALLOWED: ("would allow it", "good"),
    GateVerdict.UNCONFIRMED: ("would ask the user", "warn"),
    GateVerdict.NEEDS_APPROVAL: ("would hold it for approval", "warn"),
    GateVerdict.DENIED: ("would deny it", "bad"),
    GateVerdict.INVALID: ("would refuse its arguments", "bad"),
    GateVerdict.NOT_GRANTED: ("would refuse it", "bad"),
    GateVerdict.UNKNOWN_TOOL: ("knows no such tool", "bad"),
    CANNOT_TELL: ("might or might not allow it", ""),
}

register = template.Library()
register.filter("cap", budget_in_dollars)


@register.filter
def gate_state(verdict: str) -> SafeString:
    words, tone = GATE_WORDS[verdict]
    return format_html('<span class="state {}">The gate {}</span>', tone, words)


@register.simple_tag
def rehearsals_of(agent: str) -> dict[str, Any]:
    """Return the agent's latest rehearsals, and what the form needs if it has a candidate."""
    snapshot = refreshed_hub().snapshot
    of_agent = Rehearsal.objects.filter(agent=agent)
    latest = of_agent.first()
    return {
        "listed": list(of_agent.filter(baseline_of=None)[:LISTED]),
        "running": latest if latest and latest.is_running else None,
        "target": Target.of(snapshot, agent) if agent in snapshot.candidates else None,
        "id": new_id(),
        "last": DEFAULT_LAST,
        "max_last": MAX_LAST,
        "max_cost": f"{DEFAULT_MAX_COST:.2f}",
    }
