"""Who is calling, and what they are allowed."""

from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Literal

from django.conf import settings
from django.utils import timezone

from agents.base import FALLBACK, Caller
from routing.access.budgets import Budget, Team
from routing.errors import Forbidden
from routing.models.access import AccessLimits
from routing.models.turn_token import TurnToken
from routing.support.inputs import check_id
from routing.support.rate import Rate

NO_ACCESS = "You have not been given any agent on this hub. Ask an admin for access."


def default_rate() -> Rate:
    return Rate.parse(settings.HUB_RATE_LIMIT)


@dataclass(frozen=True)
class Access:
    caller: Caller
    rate: Rate = field(default_factory=default_rate)
    # None: every agent.
    agents: frozenset[str] | None = None
    # Those that it may call directly. An agent's own grants are apart from these.
    tools: frozenset[str] = frozenset()
    # These two are for the whole account, however many end users it speaks for. None: no limit.
    concurrency: int | None = None
    daily_cost: float | None = None
    admin: bool = False
    delegate: bool = False
    expires: datetime | None = None
    # What the rate is counted by, if not by the caller: a visitor could always become a new one.
    address: str = ""
    # Whether an admin sees the text in the log.
    read_text: bool = True
    # Whether it comes from a key or a login, and so may be taken away in the middle of a turn.
    revocable: bool = False
    # Whether its end users are to be matched to the hub's own. `routing.access.matching` does that.
    match_users: bool = False
    # Once they are: the end user's own access, whose limits hold beside the key's.
    personal: "Access | None" = None
    monthly_cost: float | None = None
    teams: tuple[Team, ...] = ()
    # False for someone whom no allowance covers. They do not reach even `fallback`, which may be a model with tools.
    has_allowance: bool = True
    # Set if it is a remote agent that speaks for the caller, with the token of its turn. It may only call its tools.
    turn: TurnToken | None = None

    @property
    def person(self) -> int | None:
        """The user whom the end user was matched to."""
        if self.personal and self.personal.caller.kind == "login":
            return self.personal.caller.pk
        return None

    @property
    def needs_matching(self) -> bool:
        return bool(self.match_users and self.caller.user and not self.personal)

    @property
    def accounts(self) -> list[str]:
        """The accounts that a cost counts against: the caller's, its groups' and a matched person's."""
        own = [self.caller.account, *(team.account for team in self.teams)]
        return own + self.personal.accounts if self.personal else own

    @property
    def budgets(self) -> list[Budget]:
        """The budgets that apply to the caller. A request is refused once any of them is spent."""
        budgets = []
        if self.daily_cost is not None:
            budgets.append(self._own_budget("day", self.daily_cost))
        if self.monthly_cost is not None:
            budgets.append(self._own_budget("month", self.monthly_cost))
        for team in self.teams:
            if team.monthly_cost is not None:
                budgets.append(Budget(team.account, "group", team.name, "month", team.monthly_cost))
        if self.personal:
            budgets += self.personal.budgets
        return [replace(budget, owner=self.caller.id) if budget.kind == "user" else budget for budget in budgets]

    def _own_budget(self, period: Literal["day", "month"], limit: float) -> Budget:
        caller = self.caller
        if caller.kind == "key":
            return Budget(caller.account, "key", caller.name, period, limit)
        is_all_visitors = caller.kind == "visitor" and not caller.pk
        return Budget(caller.account, "group" if is_all_visitors else "user", caller.name, period, limit)

    @property
    def has_expired(self) -> bool:
        return self.expires is not None and self.expires <= timezone.now()

    def reaches(self, agent: str) -> bool:
        if not self.has_allowance:
            return False
        return self.agents is None or agent in self.agents or agent == FALLBACK

    def limited_by(self, limits: AccessLimits) -> "Access":
        return replace(
            self,
            rate=Rate.parse(limits.rate) if limits.rate else self.rate,
            agents=limits.reach,
            tools=frozenset(limits.tools),
            concurrency=limits.concurrency,
            daily_cost=limits.daily_cost,
        )

    def require_admin(self) -> None:
        if not self.admin:
            raise Forbidden("This needs an admin key. Make one with `agenthub keys create NAME --admin`.")

    def on_behalf_of(self, user: str | None) -> "Access":
        check_id("user", user or "")
        if user and self.caller.kind == "login":
            raise Forbidden("A token is its own person, and may not name an end user.")
        if user and not self.delegate:
            raise Forbidden("This key may not name an end user. Make one that may with `keys create --delegate`.")
        if not user or self.caller.user:  # one who was named first, in a header, stays
            return self
        return replace(self, caller=replace(self.caller, user=user))


def terminal_access() -> Access:
    return Access(Caller("terminal"))
