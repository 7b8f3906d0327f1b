"""Records revisions: what plain `export` printed after each change, who made the change, and when.

Each agent and group gets a random identity in the first revision that has it. It keeps that when it is renamed, and
when a rollback brings it back. One that is added under the name of a deleted one gets another.
"""

import hashlib
import json
import secrets
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from typing import Any

from django.contrib.auth.models import Group
from django.db import transaction
from django.db.models.functions import Length

from agents.models import AgentConfig, ConfigToken, Provider
from routing.config import diff, file, store
from routing.config.schema import Config, ConfigError
from routing.config.store import ConfigChange
from routing.errors import Conflict, NotFound
from routing.models import ConfigRevision, Key, Policy, Webhook

# Beyond this, the oldest revisions lose their content. They keep who, when and the diff.
MAX_CONTENT_BYTES = 100 * 2**20
MAX_DIFF_ENTRIES = 50
MAX_SUMMARY_CHANGES = 5
UNKNOWN = "unknown"

# The table of each section whose rows can be renamed.
TABLES: Mapping[str, Any] = {
    "agents": AgentConfig,
    "groups": Group,
    "keys": Key,
    "providers": Provider,
    "policies": Policy,
    "webhooks": Webhook,
}
IDENTIFIED = ("agents", "groups")

# This goes by section, and then by name.
Identities = dict[str, dict[str, str]]
# This goes by section, and then by primary key.
Names = Mapping[str, Mapping[int, str]]

_is_recording = ContextVar("is_recording", default=False)


@contextmanager
def recording(by: str, note: str = "", *, restores: Identities | None = None) -> Iterator[None]:
    """Open a transaction that ends in a revision if it changed what `export` prints.

    One inside another is part of it. A change that brings agents or groups back gives their identities in `restores`.
    """
    if _is_recording.get():
        yield
        return
    with transaction.atomic():
        list(ConfigToken.objects.select_for_update())  # other changes wait, so that none is taken for part of this one
        before = store.load_config()
        if _is_unrecorded(before):
            _record_as_found(before)
        old_names = names()
        token = _is_recording.set(True)
        try:
            yield
        finally:
            _is_recording.reset(token)
        after = store.load_config()
        # A key's new name counts too, because a policy that a rollback brings back must follow it.
        if _digest(after) != _digest(before) or (after.agents and renamed_since(old_names)):
            _record(before, after, by, note, old_names, restores)


def catch_up() -> None:
    """Give a revision to configuration that has none: it is older than the history, or was written to the tables."""
    if _is_unrecorded(store.load_config()):
        with recording(UNKNOWN):
            pass


def number_of(config: Config) -> int | None:
    """Return the number of the newest revision that holds exactly this configuration."""
    return ConfigRevision.objects.filter(digest=_digest(config)).values_list("pk", flat=True).first()


def newest_number() -> int | None:
    return ConfigRevision.objects.values_list("pk", flat=True).first()


def find(number: int) -> ConfigRevision:
    revision = ConfigRevision.objects.filter(pk=number).first()
    if not revision:
        raise NotFound(f"There is no revision {number}. `agenthub history` lists them.")
    return revision


def config_of(revision: ConfigRevision) -> Config:
    """Return a revision's configuration, or raise `ConfigError` if it would be refused as a hub.yaml today."""
    if revision.content is None:
        raise Conflict(f"{revision} is too old to go back to: only its diff is kept.")
    return Config.parse(json.loads(zlib.decompress(revision.content))).with_every_section()


def names() -> dict[str, dict[int, str]]:
    return {section: dict(table.objects.values_list("pk", "name")) for section, table in TABLES.items()}


def renamed_since(old_names: Names) -> dict[str, dict[str, str]]:
    """Map each new name in each section to the one that it replaced."""
    renamed: dict[str, dict[str, str]] = {}
    for section, current in names().items():
        for pk, name in current.items():
            old = old_names[section].get(pk, name)
            if old != name:
                renamed.setdefault(section, {})[name] = old
    return renamed


def names_at(revision: ConfigRevision, section: str) -> dict[str, str]:
    """Map today's name of each agent, or each group, that `revision` had to the name that it had there."""
    name_then = {identity: name for name, identity in revision.identities.get(section, {}).items()}
    names = {}
    for name, identity in newest_identities().get(section, {}).items():
        if identity in name_then:
            names[name] = name_then[identity]
    return names


def names_since(revision: ConfigRevision, section: str) -> dict[str, str]:
    """Map the name that each agent, or each group, had in `revision` to today's. One that was deleted is left out."""
    return {then: today for today, then in names_at(revision, section).items()}


def newest_identities() -> Identities:
    return ConfigRevision.objects.values_list("identities", flat=True).first() or {}


def _next_identities(old_names: Names, restored: Identities | None) -> Identities:
    """Work out the identities for the next revision. `restored` are those that the change brought back."""
    previous = newest_identities()
    new_names = names()
    identities: Identities = {}
    for section in IDENTIFIED:
        identities[section] = {}
        for pk, name in new_names[section].items():
            identity = None
            if restored:
                identity = restored.get(section, {}).get(name)
            if not identity and pk in old_names[section]:
                identity = previous.get(section, {}).get(old_names[section][pk])
            identities[section][name] = identity or secrets.token_hex(8)
    return identities


def _is_unrecorded(config: Config) -> bool:
    if not config.agents:  # the hub has never been configured
        return False
    return ConfigRevision.objects.values_list("digest", flat=True).first() != _digest(config)


def _record_as_found(config: Config) -> None:
    newest = ConfigRevision.objects.first()
    if not newest:
        _record(Config(), config, UNKNOWN, "as it was when the history began", names())
        return
    before = Config()
    with suppress(ConfigError, Conflict):
        before = config_of(newest)
    _record(before, config, UNKNOWN, "changed by an upgrade or in the database", names())


def _record(
    before: Config,
    after: Config,
    by: str,
    note: str,
    old_names: Names,
    restored: Identities | None = None,
) -> None:
    renamed = renamed_since(old_names)
    changes = store.changes_between(before, after, renamed)
    key_renames = [ConfigChange("rename", "keys", new, old_name=old) for new, old in renamed.get("keys", {}).items()]
    changes = key_renames + changes
    ConfigRevision.objects.create(
        by=by,
        summary=": ".join(filter(None, [note, _summary(changes)])),
        digest=_digest(after),
        diff="\n".join(diff.describe(changes, before, after, max_entries=MAX_DIFF_ENTRIES)),
        renamed=renamed,
        identities=_next_identities(old_names, restored),
        content=zlib.compress(json.dumps(file.as_data(after)).encode()),
    )
    _drop_oldest_content()


def _summary(changes: Sequence[ConfigChange]) -> str:
    phrases = [str(change) for change in changes[:MAX_SUMMARY_CHANGES]]
    if len(changes) > len(phrases):
        phrases.append(f"and {len(changes) - len(phrases):,} more")
    return "; ".join(phrases)


def _digest(config: Config) -> str:
    filled = {section: items for section, items in file.as_data(config).items() if items}
    # Sorted, because PostgreSQL and SQLite give a mapping's keys in different orders.
    return hashlib.sha256(json.dumps(filled, sort_keys=True).encode()).hexdigest()


def _drop_oldest_content() -> None:
    with_content = ConfigRevision.objects.filter(content__isnull=False)
    total = 0
    for number, size in with_content.values_list("pk", Length("content")):
        total += size
        if total > MAX_CONTENT_BYTES:
            with_content.filter(pk__lt=number).update(content=None, identities={})
            return
