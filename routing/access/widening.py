"""Finds whose access a change would widen, by comparing what everyone is allowed before and after it."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

from django.conf import settings
from django.contrib.auth.models import Group, User

from agents.base import Caller
from agents.tools.registry import is_granted
from routing.access.allowances import Everyone, member_access, stranger_access, visitor_access
from routing.access.keys import key_access
from routing.access.rights import Access
from routing.models import Key, Policy


@dataclass(frozen=True)
class Holder:
    """A user, a key, a group or the visitors, with what they are allowed."""

    name: str
    access: Access
    # Such as "staff". One who cannot call at all lacks "access".
    powers: frozenset[str]


@dataclass(frozen=True)
class Widening:
    name: str
    gains: list[str]


def census() -> dict[str, Holder]:
    """Return what everyone is allowed. The keys are accounts, so that a change of name is no change of holder."""
    holders = [*_newcomers(), *_users(), *_keys()]
    return {holder.access.caller.account: holder for holder in holders} | dict(_groups())


def widenings(
    before: Mapping[str, Holder], after: Mapping[str, Holder], former_names: Mapping[str, str]
) -> list[Widening]:
    """Return what each holder gains, unless it is new. `former_names` has each renamed agent's old name."""
    found = []
    for account, holder in after.items():
        if account in before and "access" in holder.powers:
            gains = list(_gains(before[account], holder, former_names))
            if gains:
                found.append(Widening(holder.name, gains))
    return found


def approver_groups() -> set[str]:
    return {name for names in Policy.objects.values_list("approvers", flat=True) for name in names}


def _newcomers() -> Iterator[Holder]:
    """Yield those who may call next, and have no row yet that would show a change."""
    powers = _powers(access=True)
    yield Holder("New local accounts", member_access(User(pk=0), (), Everyone()), powers)
    stranger = stranger_access(Caller("", kind="visitor", pk=1))
    yield Holder("Newcomers from an identity provider, and end users who match no account", stranger, powers)
    if settings.HUB_PUBLIC_CHAT:
        yield Holder("Visitors", visitor_access(""), powers)


def _users() -> Iterator[Holder]:
    everyone = Everyone()
    approving = approver_groups()
    for user in User.objects.select_related("person").prefetch_related("groups__allowance").order_by("username"):
        powers = _powers(access=user.is_active, staff=user.is_staff, superuser=user.is_superuser)
        powers |= {f"approving for {group.name}" for group in user.groups.all() if group.name in approving}
        yield Holder(user.get_username(), member_access(user, user.groups.all(), everyone), powers)


def _keys() -> Iterator[Holder]:
    for key in Key.objects.all():
        powers = _powers(access=key.state == "active", admin=key.admin, delegate=key.delegate)
        holder = Holder(f"The key {key.name}", key_access(key), powers)
        if key.admin and key.read_text:
            holder = replace(holder, powers=holder.powers | {"reading text"})
        if key.delegate and not key.match_users:
            holder = replace(holder, powers=holder.powers | {"end users who are not held to their own groups"})
        yield holder


def _groups() -> Iterator[tuple[str, Holder]]:
    """The identity provider's people join a group only when they next sign in, so no user shows that gain yet."""
    for pk, name, claimed in Group.objects.values_list("pk", "name", "role__oidc_group"):
        powers = _powers(access=True)
        if claimed:
            powers |= {f"as members, everyone in the identity provider's group {claimed}"}
        yield f"group:{pk}", Holder(f"The group {name}", Access(Caller(name)), powers)


def _powers(**held: bool) -> frozenset[str]:
    return frozenset(name for name, is_held in held.items() if is_held)


def _gains(before: Holder, after: Holder, former_names: Mapping[str, str]) -> Iterator[str]:
    yield from sorted(after.powers - before.powers)
    old, new = before.access, after.access
    if not new.has_allowance:  # its limits are gone too, but there is nothing left for them to limit
        return
    if old.agents is not None and new.agents is None:
        yield "every agent"
    elif old.agents is not None and new.agents:
        for name in sorted(new.agents):
            if not old.reaches(former_names.get(name, name)):
                yield f"the agent {name}"
    yield from (f"the tool {name}" for name in sorted(new.tools) if not is_granted(name, old.tools))
    if new.rate.count * old.rate.seconds > old.rate.count * new.rate.seconds:
        yield f"a rate of {new.rate}"
    if _is_looser(old.concurrency, new.concurrency):
        yield "more requests at once"
    limits = {(budget.account, budget.period): budget.limit for budget in new.budgets}
    if any(_is_looser(budget.limit, limits.get((budget.account, budget.period))) for budget in old.budgets):
        yield "a larger budget"


def _is_looser(old: float | None, new: float | None) -> bool:
    return old is not None and (new is None or new > old)
