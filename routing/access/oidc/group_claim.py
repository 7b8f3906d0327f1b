"""Reads a person's groups from their claims, or says why it cannot."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from django.conf import settings


@dataclass(frozen=True)
class GroupClaim:
    # None if the claims state no groups that can be read.
    names: frozenset[str] | None = None
    # Why some or all of them cannot be read.
    problem: str = ""

    @property
    def notice(self) -> str:
        """The problem, as its person is told of it."""
        return f"The hub could not read your groups: {self.problem}. Ask an admin of the hub."


def read_groups(claims: Mapping[str, Any]) -> GroupClaim:
    """The claim's name may be a URL with dots in it, or a path such as `realm_access.roles`."""
    name = settings.HUB_OIDC_GROUPS_CLAIM
    path = [name] if name in claims else name.split(".")
    misshapen = f"the identity provider's claim `{name}` is not a list of names"
    value: Any = claims
    for step in path:
        if value is None:
            return GroupClaim()
        if not isinstance(value, Mapping):
            return GroupClaim(problem=misshapen)
        if step not in value:
            return GroupClaim(problem=_why_left_out(claims, name))
        value = value[step]
    if value is None:
        return GroupClaim(frozenset())
    entries = value if isinstance(value, list) else [value]
    if isinstance(value, str) and value.startswith(('["', '{"', "[{")):  # JSON that was encoded twice
        return GroupClaim(problem=misshapen)
    names = [entry for entry in entries if isinstance(entry, str)]
    if len(names) == len(entries):
        return GroupClaim(frozenset(names))
    if names:
        return GroupClaim(frozenset(names), f"some entries of the identity provider's claim `{name}` are not names")
    return GroupClaim(problem=misshapen)


def _why_left_out(claims: Mapping[str, Any], name: str) -> str:
    """Entra ID marks the place of a list that is too long for a token."""
    elsewhere = claims.get("_claim_names")
    is_elsewhere = isinstance(elsewhere, Mapping) and (name in elsewhere or name.partition(".")[0] in elsewhere)
    if is_elsewhere or (name == "groups" and claims.get("hasgroups")):
        return (
            f"the identity provider sent a reference in place of the claim `{name}`, "
            "as it does for someone who is in too many groups"
        )
    return ""
