"""Renames an agent or a key, with all that goes by its name. Changes come here through `ConfigService`.

The log keeps the names that it was written with.
"""

import json
from typing import Any
from urllib.parse import quote

from django.contrib.auth.models import User
from django.db.models import Q

from agents import plugins
from agents.base import FALLBACK
from agents.kinds.registry import KINDS
from agents.models import AgentConfig, CallTrouble, Health
from agents.runtime.registered import with_card
from routing.access.rights import terminal_access
from routing.breaker import store as breaker_store
from routing.classify.examples import roster_of
from routing.config import dependants
from routing.errors import Conflict, Invalid
from routing.marks.sealing import seal, unseal
from routing.models import (
    Approval,
    ExampleEdit,
    Exchange,
    Key,
    Label,
    LearnedExample,
    Outage,
    Policy,
    ToolCall,
    TurnToken,
)
from routing.models.people import VISITORS
from routing.models.rollout import Observation
from routing.policies import mentions

_BATCH = 200


def check_agent_rename(old: str, new: str) -> None:
    """Raises `Invalid` or `Conflict` if the agent cannot take this name."""
    if old == FALLBACK:
        raise Invalid("The fallback agent cannot be renamed.")
    if AgentConfig.objects.filter(name=new).exists() or new in plugins.patterns():
        raise Conflict(f'An agent named "{new}" exists.')
    _rewritten_policies(mentions.AGENT, old, new)


def check_key_rename(old: str, new: str) -> None:
    """Raises `Conflict` if a policy could not follow. To a policy, a key's name and a user's are both `caller.name`."""
    policies = _rewritten_policies(mentions.CALLER, old, new)
    if not policies:
        return
    other_callers = {VISITORS, terminal_access().caller.name}
    for name in (old, new):
        if name in other_callers or User.objects.filter(username=name).exists():
            raise Conflict(
                f'The policy {policies[0]} names this key, and "{name}" is also the name of another caller. '
                "Change the policy first, or keep the name."
            )


def pinned_fields(stored: AgentConfig, edited: dict[str, Any]) -> dict[str, Any]:
    """What the agent took from its old name, spelt out so that the same code or remote agent answers.

    A field that `edited` changes is left to that edit.
    """
    pinned: dict[str, Any] = {"target": stored.target or stored.name}
    if not stored.pattern:  # with one, `{id}` is whatever the caller asked for
        pinned["remote_id"] = stored.remote_id.replace("{id}", stored.name)
        in_header = quote(stored.name)
        pinned["headers"] = {name: value.replace("{id}", in_header) for name, value in stored.headers.items()}
    if edited.get("kind", stored.kind) != stored.kind:
        return {}
    kept = {}
    for field, value in pinned.items():
        current = getattr(stored, field)
        if field in KINDS[stored.kind].fields and edited.get(field, current) == current:
            kept[field] = value
    return kept


def rename_agent(stored: AgentConfig, new: str) -> None:
    check_agent_rename(stored.name, new)
    carry_policies(mentions.AGENT, stored.name, new)
    rename_without_policies(stored, new)


def rename_without_policies(stored: AgentConfig, new: str) -> None:
    """Give the agent a name that is free. A rollback calls this itself, since it replaces the policies anyway."""
    old = stored.name
    roster = _roster()
    AgentConfig.objects.filter(pk=stored.pk).update(name=new, **pinned_fields(stored, {}))
    # The router model chose among the same agents, so its verdicts are not outdated.
    LearnedExample.objects.filter(roster=roster).update(roster=_roster())
    for model in (LearnedExample, Label, ExampleEdit, Observation):
        model.objects.filter(agent=old).update(agent=new)
    Label.objects.filter(intent=old).update(intent=new)
    dependants.replace_grant(old, new)
    dependants.replace_colleague(old, new)
    _carry_health(old, new)
    _carry_open_calls(old, new)
    _carry_open_consultations(old, new)
    _carry_turn_tokens(old, new)
    _carry_conversations(old, new)


def follow_key(key: Key) -> None:
    """Give the policies a key's new name, before it is saved. Everything else refers to the key by its row."""
    old = Key.objects.filter(pk=key.pk).values_list("name", flat=True).first()
    if old and old != key.name:
        check_key_rename(old, key.name)
        carry_policies(mentions.CALLER, old, key.name)


def _roster() -> str:
    rows = AgentConfig.objects.select_related("provider", "stand_in")
    return roster_of(with_card(row.spec(), row.advert) for row in rows)


def _rewritten_policies(subject: mentions.Subject, old: str, new: str) -> list[Policy]:
    """Return the policies that the new name changes, rewritten but not saved."""
    rewritten = []
    for policy in Policy.objects.all():
        when = mentions.renamed(policy.when, subject, old, new)
        if when is None:
            raise Conflict(
                f'The policy {policy} may treat "{new}" differently from "{old}", and the hub cannot rewrite it. '
                "Change the policy first, or choose another name."
            )
        if when != policy.when:
            policy.when = when
            rewritten.append(policy)
    return rewritten


def carry_policies(subject: mentions.Subject, old: str, new: str) -> None:
    for policy in _rewritten_policies(subject, old, new):
        policy.save(update_fields=["when"])


def _carry_health(old: str, new: str) -> None:
    for model in (Health, CallTrouble, Outage):
        model.objects.filter(agent=new).delete()
        model.objects.filter(agent=old).update(agent=new)
    breaker_store.rename(old, new)


def _carry_open_calls(old: str, new: str) -> None:
    """Rename the agent in the calls that wait, and in those whose result it or its user has yet to hear."""
    calls = ToolCall.objects.filter(Q(approval__reported=False) | Q(approval__untold=True), agent=old)
    calls.filter(agent_id=old).update(agent_id=new)
    for call in calls.only("marks"):
        call.marks = call.marks.with_agents_renamed({old: new})
        call.save(update_fields=["marks"])
    calls.update(agent=new)


def _carry_open_consultations(old: str, new: str) -> None:
    """Readdress the questions that wait for a yes, whose arguments the gate will judge again."""
    for approval in Approval.objects.filter(reported=False, call__consulted=old).select_related("call"):
        call = unseal(approval)
        if call.secrets:
            call.real_args = call.real_args | {"agent": new}
            Approval.objects.filter(pk=approval.pk).exclude(sealed="").update(sealed=seal(call))
        if call.args:
            call.args = call.args | {"agent": new}
        call.consulted = new
        call.save(update_fields=["args", "consulted"])


def _carry_turn_tokens(old: str, new: str) -> None:
    tokens = TurnToken.objects.filter(agent=old)
    tokens.filter(agent_id=old).update(agent_id=new)
    tokens.update(agent=new)


def _carry_conversations(old: str, new: str) -> None:
    # SQLite keeps JSON with its escapes, and PostgreSQL without.
    may_name_it = Q()
    for spelling in (json.dumps(old), f'"{old}"'):
        may_name_it |= Q(parts__icontains=spelling) | Q(preface__icontains=spelling)
    found = list(Exchange.objects.filter(may_name_it).values_list("pk", flat=True))
    for start in range(0, len(found), _BATCH):
        exchanges = list(Exchange.objects.filter(pk__in=found[start : start + _BATCH]).only("parts", "preface"))
        for exchange in exchanges:
            exchange.parts = [part.with_agents_renamed({old: new}) for part in exchange.parts]
            if exchange.preface:
                exchange.preface = exchange.preface.with_agents_renamed({old: new})
        Exchange.objects.bulk_update(exchanges, ["parts", "preface"])
