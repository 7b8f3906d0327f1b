"""What refers to an agent or a group by its name, and what becomes of that when an agent is deleted."""

from typing import Any

from django.db.models.signals import post_delete
from django.dispatch import receiver

from agents.models import AgentConfig
from routing.models import Allowance, Approval, ExampleEdit, Key, Label, LearnedExample, Policy
from routing.policies import mentions

COLLEAGUE_FIELDS = ("hands_over_to", "consults")


def policies_naming_group(name: str) -> list[str]:
    """The policies that have this group among their approvers, or its name as a string in their condition."""
    return [
        policy.name
        for policy in Policy.objects.all()
        if name in policy.approvers or name in mentions.literals(policy.when)
    ]


def grants_of(agent: str) -> list[Key | Allowance]:
    rows: list[Key | Allowance] = [*Key.objects.all(), *Allowance.objects.select_related("group")]
    return [row for row in rows if agent in row.agents]


def replace_grant(old: str, new: str | None) -> None:
    """Give an agent its new name in the keys and allowances that list it. None takes it out."""
    for row in grants_of(old):
        row.agents = _replaced(row.agents, old, new)
        row.save(update_fields=["agents"])


def agents_naming(agent: str, field: str) -> list[AgentConfig]:
    """Return the agents that list this one in `field`, which is one of `COLLEAGUE_FIELDS`."""
    rows = AgentConfig.objects.only("name", field)
    return [row for row in rows if getattr(row, field) != "all" and agent in getattr(row, field)]


def replace_colleague(old: str, new: str | None) -> None:
    """Give an agent its new name in the lists of those that hand over to it or consult it. None takes it out."""
    for field in COLLEAGUE_FIELDS:
        for row in agents_naming(old, field):
            setattr(row, field, _replaced(getattr(row, field), old, new))
            row.save(update_fields=[field])


def _replaced(names: list[str], old: str, new: str | None) -> list[str]:
    if new is None:
        return [name for name in names if name != old]
    return [new if name == old else name for name in names]


def describe_dependants(agent: str) -> list[str]:
    """A sentence for each thing that deleting the agent would touch."""
    lines = [f"The agent {each} loses its stand-in." for each in AgentConfig.objects.filter(stand_in__name=agent)]
    lines += [f"The agent {each} can no longer hand over to it." for each in agents_naming(agent, "hands_over_to")]
    lines += [f"The agent {each} can no longer consult it." for each in agents_naming(agent, "consults")]
    for row in grants_of(agent):
        holder = f"The key {row}" if isinstance(row, Key) else f"The allowance of {row}"
        if set(row.agents) == {agent}:
            lines.append(f"{holder} loses it, and lists no other agent.")
        else:
            lines.append(f"{holder} loses it.")
    for policy in Policy.objects.all():
        if mentions.names(policy.when, mentions.AGENT, agent):
            lines.append(f"The policy {policy} names it, and would apply to a later agent of the same name.")
    counted = {
        "waiting call(s) can no longer run": Approval.pending().filter(call__agent=agent).count(),
        "waiting question(s) to it can no longer be put": Approval.pending().filter(call__consulted=agent).count(),
        "label(s) from review stop being used": Label.objects.filter(agent=agent).count(),
        "learned example(s) stop being used": LearnedExample.objects.live().filter(agent=agent).count(),
        "draft(s) of its examples stop being used": ExampleEdit.objects.filter(agent=agent, lesson=None).count(),
    }
    return lines + [f"{count:,} {what}." for what, count in counted.items() if count]


@receiver(post_delete, sender=AgentConfig)
def _withdraw_on_removal(instance: AgentConfig, **kwargs: Any) -> None:
    """A new agent of the same name must not be open to those who had this one."""
    replace_grant(instance.name, None)
    replace_colleague(instance.name, None)
