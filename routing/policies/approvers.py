"""Says what a policy asks of whoever decides its calls, and checks its `approvers`."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from agents.support.text import unknown
from routing.models.people import WITHOUT_MEMBERS
from routing.models.states import Effect
from routing.policies.rules import evaluate_policies
from routing.policies.spec import PolicySpec


@dataclass(frozen=True)
class Requirement:
    """The decider must be in one of these groups. With none, they must be staff."""

    groups: tuple[str, ...] = ()


def requirements_of(policies: Iterable[PolicySpec], facts: dict[str, Any]) -> tuple[Requirement, ...]:
    """Return a requirement for each `approve` policy that matches, or whose condition cannot be evaluated."""
    approving = [policy for policy in policies if Effect(policy.effect) is Effect.APPROVE]
    matching = [policy for policy in approving if evaluate_policies([policy], facts).effect]
    return tuple(dict.fromkeys(Requirement(tuple(policy.approvers)) for policy in matching))


def names_groups(requirements: Iterable[Requirement]) -> bool:
    return any(requirement.groups for requirement in requirements)


def essential(requirements: Sequence[Requirement]) -> list[Requirement]:
    """Leave out each requirement that another implies, as being in finance implies being in audit or finance."""
    kept: list[Requirement] = []
    for requirement in sorted(requirements, key=lambda each: len(each.groups)):
        if not any(narrower.groups and set(narrower.groups) <= set(requirement.groups) for narrower in kept):
            kept.append(requirement)
    return kept


def describe(requirements: Sequence[Requirement]) -> str:
    """Say who may decide, such as "staff" or "someone in audit who is also in finance or legal"."""
    memberships = [f"in {' or '.join(each.groups)}" for each in essential(requirements) if each.groups]
    if not memberships:
        return "staff"
    first, *others = memberships
    if Requirement() in requirements:
        others.append("staff")
    if not others:
        return f"someone {first}"
    return f"someone {first} who is also {' and '.join(others)}"


def check_approvers(approvers: Sequence[str], effect: str, groups: Collection[str]) -> Iterator[str]:
    """Yield what is wrong with a policy's approvers, given the groups that the hub would have."""
    if approvers and effect != Effect.APPROVE:
        yield f"only a policy with the effect approve has approvers, and this one's is {effect}"
        return
    for name in approvers:
        if name in WITHOUT_MEMBERS:
            yield f"{name} has no members of its own, so nobody could decide; name another group"
        elif name not in groups:
            yield unknown("group", name, [group for group in groups if group not in WITHOUT_MEMBERS])
