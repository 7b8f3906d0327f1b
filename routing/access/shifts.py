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
    """Name those who have no allowance after the change, if they had one before it or are new."""
    names = []
    for account, holder in after.items():
        had_none = account in before and not before[account].access.has_allowance
        if "access" in holder.powers and not (holder.access.has_allowance or had_none):
            names.append(holder.name)
    if not names:
        return []
    return [f"Left with no agent: {_listed(names)}. To let someone in, put them in a group with an allowance."]


def _describe_gains(before: Census, after: Census) -> list[str]:
    names = []
    for account, holder in after.items():
        was_limited = account in before and before[account].access.agents is not None
        if "access" in holder.powers and was_limited and holder.access.agents is None:
            names.append(holder.name)
    if not names:
        return []
    return [f"Given every agent: {_listed(names)}."]


def _listed(names: Sequence[str]) -> str:
    shown = list(names[:MAX_NAMED])
    if len(names) > MAX_NAMED:
        shown.append(f"and {len(names) - MAX_NAMED:,} more")
    return "; ".join(shown)
