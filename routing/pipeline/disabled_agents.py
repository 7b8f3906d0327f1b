"""What becomes of a message that the router has given to a disabled agent."""

from dataclasses import replace

from agents.base import FALLBACK
from routing.access.rights import Access
from routing.classify.intent import Intent
from routing.config.snapshot import Snapshot


def past_disabled(intent: Intent, snapshot: Snapshot, access: Access) -> Intent:
    """The intent, saying why its agent will not answer. Dispatch goes on to the stand-in, if there is one."""
    if intent.agent not in snapshot.disabled:
        return intent
    usable = [each.name for each in snapshot.chain(intent.agent) if each.spec.enabled and access.reaches(each.name)]
    if usable and usable[0] != FALLBACK:
        return replace(intent, reason=f"{intent.reason} {intent.agent} is disabled, so {usable[0]} stands in.")
    reason = f"{intent.reason} {intent.agent} is disabled, and no stand-in can take this message."
    return replace(intent, agent=FALLBACK, passed_over=intent.agent, reason=reason)
