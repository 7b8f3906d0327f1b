"""Groups and their allowances as hub.yaml has them. Who is in a group is no part of that."""

from collections.abc import Iterator, Sequence
from typing import Annotated, Any, Literal

from django.contrib.auth.models import Group
from django.db import transaction
from pydantic import AfterValidator, Field, field_validator, model_validator

from agents.config.spec import Spec, Text
from agents.models import ConfigToken
from agents.support.text import unknown
from agents.validation import ConfigNames, check_grants
from routing.access.groups import UPGRADED_ACCOUNTS
from routing.access.shifts import describe_shifts
from routing.access.widening import census
from routing.models import Allowance, GroupRole
from routing.models.access import MAX_BUDGET, MAX_CONCURRENCY, grantable_agents
from routing.models.people import EVERYONE, OPERATORS, VISITORS, WITHOUT_MEMBERS
from routing.support.rate import Rate

ALL = "all"
# The hub makes these groups itself, so a file that does not list them leaves them as they are.
NEVER_PRUNED = (EVERYONE, OPERATORS, VISITORS, UPGRADED_ACCOUNTS)

_LIMITS = ("tools", "rate", "concurrency", "daily_cost", "team_monthly_cost")


def _check_rate(rate: str) -> str:
    if rate:
        Rate.parse(rate)
    return rate


class GroupSpec(Spec):
    name: Annotated[Text, Field(min_length=1, max_length=150)]
    oidc_group: Annotated[Text, Field(max_length=200)] = ""
    staff: bool = False
    # None: the group has no allowance, and if it is `everyone`, is unset.
    agents: tuple[Text, ...] | Literal["all"] | None = None
    tools: tuple[Text, ...] = ()
    rate: Annotated[Text, Field(max_length=32), AfterValidator(_check_rate)] = ""
    concurrency: Annotated[int, Field(ge=1, le=MAX_CONCURRENCY)] | None = None
    daily_cost: Annotated[float, Field(ge=0, lt=MAX_BUDGET)] | None = None
    team_monthly_cost: Annotated[float, Field(ge=0, lt=MAX_BUDGET)] | None = None

    @model_validator(mode="before")
    @classmethod
    def _limits_make_an_allowance(cls, data: Any) -> Any:
        if not isinstance(data, dict) or data.get("agents") is not None:
            return data
        has_limits = any(data.get(field) not in (None, "", [], ()) for field in _LIMITS)
        return data | {"agents": ()} if has_limits else data

    @field_validator("agents", mode="before")
    @classmethod
    def _list_or_all(cls, agents: Any) -> Any:
        if agents != ALL and not isinstance(agents, list | tuple):
            raise ValueError("must be a list of agents, such as [hr, it], or the word all")
        return agents


def check_group(group: GroupSpec, names: ConfigNames) -> Iterator[tuple[str, str]]:
    known = grantable_agents(names.agents)
    for agent in group.agents if isinstance(group.agents, tuple) else ():
        if agent == ALL and agent not in known:
            yield "agents", "for every agent, write all without brackets"
        elif agent not in known:
            yield "agents", unknown("agent", agent, known)
    for problem in check_grants(group.tools, names):
        yield "tools", problem
    for field in ("oidc_group", "staff"):
        if group.name in WITHOUT_MEMBERS and getattr(group, field):
            yield field, f"{group.name} has no members of its own, so this would do nothing"


def load_groups() -> tuple[GroupSpec, ...]:
    return tuple(_spec(group) for group in Group.objects.select_related("role", "allowance").order_by("pk"))


def write_groups(groups: Sequence[GroupSpec]) -> None:
    stored = {each.name: each.model_dump() for each in load_groups()}
    for spec in groups:
        if stored.get(spec.name) != spec.model_dump():
            _write(spec)
    Group.objects.exclude(name__in=[*NEVER_PRUNED, *(each.name for each in groups)]).delete()


def exported_groups(groups: Sequence[GroupSpec]) -> tuple[GroupSpec, ...]:
    """Leave out an unset `everyone`, which nobody has configured."""
    return tuple(group for group in groups if group.name != EVERYONE or group.agents is not None)


def preview_shifts(groups: Sequence[GroupSpec]) -> list[str]:
    """Say who would go to no agent, or to every agent, if these were the hub's groups. Nothing is changed."""
    if {each.name: each.model_dump() for each in groups} == {each.name: each.model_dump() for each in load_groups()}:
        return []
    with ConfigToken.change():
        before = census()
        write_groups(groups)
        after = census()
        transaction.set_rollback(True)
    return describe_shifts(before, after)


def _spec(group: Group) -> GroupSpec:
    values: dict[str, Any] = {"name": group.name}
    if hasattr(group, "role"):
        values |= {"oidc_group": group.role.oidc_group, "staff": group.role.staff}
    if hasattr(group, "allowance"):
        allowance = group.allowance
        values |= {field: getattr(allowance, field) for field in _LIMITS}
        values["tools"] = tuple(allowance.tools)
        values["agents"] = ALL if allowance.reach is None else tuple(allowance.agents)
    return GroupSpec.model_construct(**values)


def _write(spec: GroupSpec) -> None:
    group, _ = Group.objects.get_or_create(name=spec.name)
    GroupRole.objects.update_or_create(group=group, defaults={"oidc_group": spec.oidc_group, "staff": spec.staff})
    if spec.agents is None:
        Allowance.objects.filter(group=group).delete()
        return
    columns = spec.model_dump(mode="json", include=set(_LIMITS))
    columns["all_agents"] = spec.agents == ALL
    columns["agents"] = [] if spec.agents == ALL else list(spec.agents)
    Allowance.objects.update_or_create(group=group, defaults=columns)
