"""What logins, visitors and unknown end users are allowed, from the allowances of groups."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property

from django.conf import settings
from django.contrib.auth.models import Group, User

from agents.base import Caller
from routing.access.budgets import Team
from routing.access.rights import Access, default_rate
from routing.models import Allowance
from routing.models.people import EVERYONE, VISITORS
from routing.support.rate import Rate


class Everyone:
    """The group that covers people in no other group with an allowance. It reads the database once, when asked."""

    def allowance_for(self, user: User | None) -> Allowance | None:
        """Return the group's allowance or, while it is unset, every agent for a superuser or a local account.

        A local account has that only until any group gets an allowance. `user` is None for someone with no account.
        """
        if hasattr(self._group, "allowance"):
            return self._group.allowance
        if user and (user.is_superuser or (self._no_group_has_allowance and is_local(user))):
            return Allowance(all_agents=True)
        return None

    @property
    def team(self) -> Team:
        return _team(self._group)

    @cached_property
    def _group(self) -> Group:
        return Group.objects.select_related("allowance").filter(name=EVERYONE).first() or Group(pk=0, name=EVERYONE)

    @cached_property
    def _no_group_has_allowance(self) -> bool:
        return not Allowance.objects.exists()


def is_local(user: User) -> bool:
    """Whether the account was made here, and not by a sign-in with the identity provider."""
    return not (hasattr(user, "person") and user.person.subject)


def login_caller(user: User, groups: Iterable[Group] = ()) -> Caller:
    return Caller(user.get_username(), kind="login", pk=user.pk, groups=frozenset(group.name for group in groups))


def login_access(user: User) -> Access:
    groups = Group.objects.filter(user=user).select_related("allowance")
    return member_access(user, groups, Everyone())


def member_access(user: User, groups: Iterable[Group], everyone: Everyone) -> Access:
    """A superuser reaches every agent, and keeps the tools and limits of their groups."""
    own = [group for group in groups if group.name != EVERYONE]
    allowances = [group.allowance for group in own if hasattr(group, "allowance")]
    teams = [_team(group) for group in own]
    if not allowances:
        teams.append(everyone.team)
        default = everyone.allowance_for(user)
        if default:
            allowances.append(default)
    access = _most_generous(login_caller(user, own), allowances, default_rate())
    if user.is_superuser:
        access = replace(access, agents=None)
    return replace(access, teams=tuple(teams))


def stranger_access(caller: Caller) -> Access:
    """Return what someone with no account and no group gets, which is nothing unless `everyone` is set."""
    everyone = Everyone()
    allowance = everyone.allowance_for(None)
    access = _most_generous(caller, [allowance] if allowance else [], default_rate())
    return replace(access, teams=(everyone.team,))


def visitor_access(name: str, address: str = "") -> Access:
    """Visitors have only their own group's allowance. They are one account, and share its budget and concurrency."""
    allowances = list(Allowance.objects.filter(group__name=VISITORS).select_related("group"))
    access = _most_generous(Caller(VISITORS, name, "visitor"), allowances, Rate.parse(settings.HUB_PUBLIC_RATE_LIMIT))
    return replace(access, address=address, teams=tuple(_team(allowance.group) for allowance in allowances))


def _team(group: Group) -> Team:
    if hasattr(group, "allowance"):
        return Team(group.pk, group.name, group.allowance.team_monthly_cost)
    return Team(group.pk, group.name)


def _most_generous(caller: Caller, allowances: Sequence[Allowance], rate: Rate) -> Access:
    if not allowances:
        return Access(caller, rate, agents=frozenset(), has_allowance=False, revocable=True)
    unlimited = Access(caller, rate, revocable=True)
    each = [unlimited.limited_by(allowance) for allowance in allowances]
    scopes = [access.agents for access in each if access.agents is not None]
    slots = [access.concurrency for access in each if access.concurrency is not None]
    budgets = [access.daily_cost for access in each if access.daily_cost is not None]
    # A limit holds only if every one of the allowances has it.
    return Access(
        caller,
        rate=max((access.rate for access in each), key=lambda rate: rate.count / rate.seconds),
        agents=frozenset().union(*scopes) if len(scopes) == len(each) else None,
        tools=frozenset().union(*(access.tools for access in each)),
        concurrency=max(slots) if len(slots) == len(each) else None,
        daily_cost=max(budgets) if len(budgets) == len(each) else None,
        revocable=True,
    )
