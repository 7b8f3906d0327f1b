"""Works out what undoing one revision would do. `ConfigService.undo_revision` does it.

Three configurations are compared: the one before the revision, the one after it, and today's. All three are first given
the names that will hold once it is undone, so that a rename at any time is no difference between them.
"""

import re
from dataclasses import dataclass, replace
from typing import Any

from agents.tools.catalogue import stored_listings
from routing.config import diff, revisions, rollback, store
from routing.config.dependants import COLLEAGUE_FIELDS
from routing.config.merge import ABSENT, Overlap, take_back
from routing.config.schema import SECTIONS, Config, ConfigError
from routing.config.store import ConfigPlan
from routing.errors import Conflict, Forbidden
from routing.models import ConfigRevision
from routing.policies import mentions

# Each item's fields, by section and name.
Items = dict[str, dict[str, dict[str, Any]]]
# What each name becomes, by section.
NewNames = dict[str, dict[str, str]]

# No agent can have this in its name, so what referred to a deleted agent is never taken to mean a later namesake.
_DELETED = " (deleted)"
# The fields that name another item: their section, their name, and the section of the item that they name.
_REFERENCES = (
    ("agents", "provider", "providers"),
    ("agents", "stand_in", "agents"),
    *(("agents", field, "agents") for field in COLLEAGUE_FIELDS),
    ("groups", "agents", "agents"),
    ("policies", "approvers", "groups"),
)


@dataclass(frozen=True)
class Undoing:
    plan: ConfigPlan
    # The names that go back, from today's to the earlier one.
    new_names: NewNames


def prepare(revision: ConfigRevision, current: Config) -> Undoing:
    """Return what undoing the revision would do, or raise `Rejected` with what is in the way."""
    previous = _previous(revision)
    if "keys" in revision.renamed:
        raise Conflict(f"{revision} renamed a key. Give the key its old name on its own page.")
    if previous.content is None:
        raise Conflict(f"{revision} is too old to undo: only its diff is kept.")
    before, after, now = (_items(each) for each in (*map(revisions.config_of, (previous, revision)), current))
    if before["mcp_servers"] != after["mcp_servers"]:
        raise Forbidden(f"{revision} changed MCP servers, which no page may do. Edit hub.yaml and apply it.")
    _drop_untouched_policies(before, after)
    new_names = _names_going_back(revision, now)
    before = _renamed(before, _names_since(previous, new_names, now))
    after = _renamed(after, _names_since(revision, new_names, now))
    now = _renamed(now, new_names)

    merged = _merge(revision, before, after, now, new_names)
    merged["agents"] = _in_order(revision, before["agents"], after["agents"], merged["agents"])
    target = _checked(merged, new_names)
    old_names = {section: {new: old for old, new in names.items()} for section, names in new_names.items()}
    plan = ConfigPlan(target, store.changes_between(current, target, old_names), lost_examples={})
    return Undoing(replace(plan, lost_grants=rollback.grants_of(plan.names("agents", "remove"))), new_names)


def returning_identities(revision: ConfigRevision) -> revisions.Identities:
    """Return the identities of the agents and groups that the revision deleted, and that have not come back."""
    newest = revisions.newest_identities()
    returning = {}
    for section, identities in _previous(revision).identities.items():
        others = {*revision.identities[section].values(), *newest[section].values()}
        returning[section] = {name: identity for name, identity in identities.items() if identity not in others}
    return returning


def _previous(revision: ConfigRevision) -> ConfigRevision:
    previous = ConfigRevision.objects.filter(pk__lt=revision.pk).first()
    if not previous:
        raise Conflict(f"{revision} is the first, so there is nothing before it to return to.")
    return previous


def _items(config: Config) -> Items:
    data = config.model_dump(mode="json")
    return {section: {item.pop("name"): item for item in data[section]} for section in SECTIONS}


def _drop_untouched_policies(before: Items, after: Items) -> None:
    """Leave out the policies that the revision left alone, so that one which cannot follow a rename is no obstacle."""
    for name, policy in list(before["policies"].items()):
        if after["policies"].get(name) == policy:
            del before["policies"][name], after["policies"][name]


def _names_today(revision: ConfigRevision, section: str) -> dict[str, str]:
    """Map names that the revision had to today's. A deleted agent or group is left out."""
    if section in revisions.IDENTIFIED:
        return revisions.names_since(revision, section)
    names: dict[str, str] = {}
    for renamed in ConfigRevision.objects.filter(pk__gt=revision.pk).reverse().values_list("renamed", flat=True):
        for new, old in renamed.get(section, {}).items():
            names.setdefault(old, old)
            names = {then: new if latest == old else latest for then, latest in names.items()}
    return names


def _names_going_back(revision: ConfigRevision, now: Items) -> NewNames:
    new_names: NewNames = {}
    for section, renamed in revision.renamed.items():
        today = _names_today(revision, section)
        for given, old in renamed.items():
            name = today.get(given, "" if section in revisions.IDENTIFIED else given)
            if name not in now[section]:
                raise Conflict(f"{given} has been deleted since. Undo that first.")
            if name not in (given, old):
                raise Conflict(f"{given} has been renamed to {name} since. Undo that first.")
            if name == old:
                continue
            if old in now[section] and old not in renamed:
                raise Conflict(f'{name} cannot be named "{old}" again, because another has that name. Rename it first.')
            new_names.setdefault(section, {})[name] = old
    return new_names


def _names_since(revision: ConfigRevision, new_names: NewNames, now: Items) -> NewNames:
    """Map names that the revision had to those that will hold after the undo."""
    names: NewNames = {}
    for section in revisions.TABLES:
        back = new_names.get(section, {})
        today = _names_today(revision, section)
        names[section] = {then: back.get(name, name) for then, name in today.items()}
        if section not in revisions.IDENTIFIED:  # `today` then has only the names that have changed since
            names[section] = back | names[section]
        for name in revision.identities.get(section, {}):
            if name not in today and name in now[section] and name not in back:
                names[section][name] = name + _DELETED
    return names


def _renamed(items: Items, names: NewNames) -> Items:
    """Return the items under new names, wherever a name is used."""
    renamed: Items = {}
    for section in SECTIONS:
        new = names.get(section, {})
        renamed[section] = {new.get(name, name): dict(fields) for name, fields in items[section].items()}
    for section, field, named_section in _REFERENCES:
        new = names.get(named_section, {})
        for fields in renamed[section].values():
            value = fields[field]
            if isinstance(value, list):
                fields[field] = [new.get(name, name) for name in value]
            elif field in ("provider", "stand_in"):
                fields[field] = new.get(value, value)
    providers = names.get("providers", {})
    for agent in renamed["agents"].values():
        candidate = agent["candidate"]
        if candidate and candidate.get("provider") in providers:
            agent["candidate"] = candidate | {"provider": providers[candidate["provider"]]}
    for name, policy in renamed["policies"].items():
        policy["when"] = _renamed_condition(name, policy["when"], names)
    return renamed


def _renamed_condition(policy: str, when: str, names: NewNames) -> str:
    rewritten = when
    for section, subject in (("agents", mentions.AGENT), ("keys", mentions.CALLER), ("groups", None)):
        for old, new in names.get(section, {}).items():
            if new in (old, old + _DELETED):
                continue
            if subject:
                alone = mentions.renamed(when, subject, old, new)
            else:
                alone = None if old in mentions.literals(when) else when
            if alone is None:
                raise Conflict(f'The policy {policy} cannot follow the change of name from "{old}" to "{new}".')
            if subject and alone != when:
                rewritten = mentions.renamed(rewritten, subject, old, new) or rewritten
    return rewritten


def _merge(revision: ConfigRevision, before: Items, after: Items, now: Items, new_names: NewNames) -> Items:
    merged: Items = {section: dict(now[section]) for section in SECTIONS}
    obstacles = []
    for section in SECTIONS:
        today = {old: name for name, old in new_names.get(section, {}).items()}
        for name in before[section] | after[section]:
            versions = [each[section].get(name, ABSENT) for each in (before, after, now)]
            try:
                merged[section][name] = take_back(*versions)
            except Overlap:
                obstacles.append(_obstacle(revision, section, today.get(name, name), *versions))
            if name.endswith(_DELETED) and versions[1] is ABSENT:
                obstacles.append(f"{name.removesuffix(_DELETED)} cannot come back, because another has that name.")
        merged[section] = {name: fields for name, fields in merged[section].items() if fields is not ABSENT}
    if obstacles:
        raise Conflict("\n".join([*obstacles, "Undo the later change first, or make this one by hand."]))
    return merged


def _obstacle(revision: ConfigRevision, section: str, name: str, before: Any, after: Any, now: Any) -> str:
    """Say which later change to an item is in the way."""
    name = name.removesuffix(_DELETED)
    if now is ABSENT:
        return f"{name} was deleted later{_made_in(revision, section, name, {'remove'})}."
    if after is ABSENT:
        return f"{name} cannot come back, because another has that name."
    fields = []
    for field in now:
        try:
            take_back(ABSENT if before is ABSENT else before[field], after[field], now[field])
        except Overlap:
            fields.append(field)
    return f"{name} was changed later ({', '.join(fields)}){_made_in(revision, section, name, set(fields))}."


def _made_in(revision: ConfigRevision, section: str, name: str, fields: set[str]) -> str:
    for later in ConfigRevision.objects.filter(pk__gt=revision.pk, diff__contains=name).only("by", "diff"):
        if fields & diff.changes_to(later.diff, section, name).keys():
            return f", in revision {later.pk} by {later.by}"
    return ""


def _in_order(revision: ConfigRevision, before: Any, after: Any, merged: Any) -> dict[str, dict[str, Any]]:
    """Return the agents in the order that they had, if the revision changed it, and each that returns in its place."""
    order = [name for name in merged if name in after or name not in before]
    shared = [name for name in order if name in before and name in after]
    old_order, new_order = ([name for name in each if name in shared] for each in (before, after))
    if old_order != new_order:
        if shared not in (old_order, new_order):
            raise Conflict(f"The order of the agents has been changed again since revision {revision.pk}.")
        earlier = iter(old_order)
        order = [next(earlier) if name in shared else name for name in order]
    place = 0
    for name in before:
        if name in merged and name not in order:
            order.insert(place, name)
        if name in order:
            place = order.index(name) + 1
    return {name: merged[name] for name in order}


def _checked(items: Items, new_names: NewNames) -> Config:
    """Return the items as a configuration, or say what would be broken in it."""
    data = {section: [{"name": name} | fields for name, fields in items[section].items()] for section in SECTIONS}
    try:
        config = rollback.with_groups_in_use(Config.parse(data), new_names.get("groups", {}))
        return store.plan(config, config, prune=True, listings=stored_listings()).result
    except ConfigError as error:
        named = re.sub(r"^(\w+)\[(\d+)\]", lambda at: data[at[1]][int(at[2])]["name"], str(error), flags=re.MULTILINE)
        raise Conflict(f"The configuration would not work without this change. Mend this first:\n{named}") from None
