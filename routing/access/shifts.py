"""Tells an operator who goes to no agent, or to every agent, by a change.

Either can befall people whom the change does not name: the first allowance ends the default for local accounts, and
taking the last one away brings it back.
"""

from collections.abc import Mapping, Sequence

from routing.access.widening import Holder

MAX_NAMED = 20

Census = Mapping[str, Holder]


def describe_shifts(before: Census, after: Census) -> list[str]:
    return describe_losses(before, after) + _describe_gains(before, after)


def describe_losses(before: Census, after: Census) -> list[str]:
    names = [new.name for old, new in _pairs(before, after) if old.access.has_allowance > new.access.has_allowance]
    if not names:
        return []
    return [f"Left with no agent: {_listed(names)}. To let someone in, put them in a group with an allowance."]


def _describe_gains(before: Census, after: Census) -> list[str]:
    names = []
    for old, new in _pairs(before, after):
        if old.access.agents is not None and new.access.agents is None:
            names.append(new.name)
    if not names:
        return []
    return [f"Given every agent: {_listed(names)}."]


def _pairs(before: Census, after: Census) -> list[tuple[Holder, Holder]]:
    """Return each holder who can call the hub, as they were and as they are."""
    return [(before[account], new) for account, new in after.items() if account in before and "access" in new.powers]


def _listed(names: Sequence[str]) -> str:
    shown = list(names[:MAX_NAMED])
    if len(names) > MAX_NAMED:
        shown.append(f"and {len(names) - MAX_NAMED:,} more")
    return "; ".join(shown)
