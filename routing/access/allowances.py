"""What logins and visitors are allowed, from the allowances of their groups."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from django.conf import settings
from django.contrib.auth.models import Group, User

from agents.base import Caller
from routing.access.budgets import Team
from routing.access.rights import Access, default_rate
from routing.models import Allowance
from routing.models.people import EVERYONE, VISITORS
from routing.support.rate import Rate


def login_caller(user: User, groups: Iterable[Group] = ()) -> Caller:
    return Caller(user.get_username(), kind="login", pk=user.pk, groups=frozenset(group.name for group in groups))


def login_access(user: User) -> Access:
    groups = Group.objects.filter(user=user).select_related("allowance")
    return member_access(user, groups, everyones_allowance)


def member_access(user: User, groups: Iterable[Group], default: Callable[[], Allowance]) -> Access:
    """`default` gives the allowance of someone who has no other."""
    own = [group for group in groups if group.name != EVERYONE]
    allowances = [group.allowance for group in own if hasattr(group, "allowance")]
    teams = [_team(group) for group in own]
    if not allowances:
        allowances = [default()]
        teams.append(team_of(allowances[0], EVERYONE))
    access = _most_generous(login_caller(user, own), allowances, default_rate())
    return replace(access, teams=tuple(teams))


def visitor_access(name: str, address: str = "") -> Access:
    """Visitors are the end users of one account, so they share its budget and its concurrency."""
    allowance = Allowance.objects.filter(group__name=VISITORS).first()
    group = VISITORS if allowance else EVERYONE
    if not allowance:
        allowance = everyones_allowance()
        allowance.rate = ""  # a visitor could always become a new one, so theirs is the public rate
    access = _most_generous(Caller(VISITORS, name, "visitor"), [allowance], Rate.parse(settings.HUB_PUBLIC_RATE_LIMIT))
    return replace(access, address=address, teams=(team_of(allowance, group),))


def everyones_allowance() -> Allowance:
    """If it has been taken away, it allows nothing."""
    return Allowance.objects.filter(group__name=EVERYONE).first() or Allowance(all_agents=False)


def team_of(allowance: Allowance, group: str) -> Team:
    return Team(allowance.group_id or 0, group, allowance.team_monthly_cost)


def _team(group: Group) -> Team:
    if hasattr(group, "allowance"):
        return team_of(group.allowance, group.name)
    return Team(group.pk, group.name)


def _most_generous(caller: Caller, allowances: Sequence[Allowance], rate: Rate) -> Access:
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
