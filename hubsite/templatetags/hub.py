"""The filters and tags that the hub's templates share."""

import json
from typing import Any

from django import template
from django.contrib.auth.models import User
from django.utils.html import format_html
from django.utils.safestring import SafeString

from agents.models import McpServer
from routing.access.allowances import login_caller
from routing.gate.deciders import Decider
from routing.gate.inbox import Inbox
from routing.support.amounts import in_dollars, saving_in_dollars

register = template.Library()
register.filter("money", in_dollars)
register.filter("saving", saving_in_dollars)

# The dashboard's scripts read these too.
TONES = {
    **dict.fromkeys(("answered", "succeeded", "allowed", "closed", "healthy", "thumb_up"), "good"),
    **dict.fromkeys(
        ("rerouted", "awaiting_approval", "needs_approval", "unconfirmed", "waiting", "half_open", "limited"), "warn"
    ),
    **dict.fromkeys(("unconfigured", "refused", "declined", "skipped", "thumb_down"), "warn"),
    **dict.fromkeys(("unproven", "forced_open"), "warn"),
    **dict.fromkeys(("unmatched", "cancelled", "running", "disabled", "untried", "withdrawn", "joined"), ""),
    **dict.fromkeys(("forwarded", "handed_over", "confirmed"), ""),
}
# A decision's outcome is never updated, so its wording must stay true after staff approve or decline.
WORDS = {"unknown": "result unknown", "awaiting_approval": "sent for approval"}


@register.filter
def in_words(name: str) -> str:
    return WORDS.get(name, name.replace("_", " "))


@register.filter
def state(name: str) -> SafeString:
    """Render the badge for a state. A state that is not in TONES is shown as a failure."""
    return format_html('<span class="state {}">{}</span>', TONES.get(name, "bad"), in_words(name))


@register.filter
def duration(ms: float | None) -> str:
    if ms is None:
        return "\N{EN DASH}"
    if ms < 10:
        return f"{ms:.1f} ms"
    if ms < 1000:
        return f"{ms:.0f} ms"
    return f"{ms / 1000:.1f} s"


@register.filter
def as_json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)


@register.simple_tag
def states() -> dict[str, dict[str, str]]:
    return {"tones": TONES, "words": WORDS}


@register.simple_tag
def inbox_of(user: Any) -> Inbox | None:
    """Return the user's inbox, or None if they have no approvals page."""
    if not isinstance(user, User):
        return None
    inbox = Inbox(Decider.of(login_caller(user)))
    return inbox if inbox.exists else None


@register.simple_tag
def offers_connections() -> bool:
    return McpServer.objects.filter(auth="oauth").exists()
