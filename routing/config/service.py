"""The one way to change a hub. The admin, the dashboard, the API, the commands and review all come through here."""

import uuid
from collections.abc import Collection, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from datetime import datetime
from typing import Any

from django.contrib.auth import get_permission_codename
from django.contrib.auth.models import Group
from django.db import models
from django.utils import timezone

from agents.base import FALLBACK
from agents.config.spec import AgentSpec
from agents.models import AgentConfig, CallTrouble, ConfigToken, McpServer, Provider
from agents.support.text import storable, unknown
from agents.tools.catalogue import stored_listings
from routing.access.permissions import CHANGE_AGENTS, CHANGE_BREAKERS, Actor
from routing.breaker import store as breaker_store
from routing.breaker.rules import BreakerState
from routing.config import learned, renaming, revisions, rollback, store, undo
from routing.config.policy_findings import refuse_broken_policies
from routing.config.schema import Config, ConfigError
from routing.config.store import NO_LISTINGS, ConfigPlan, Listings
from routing.errors import Conflict, UnknownAgent
from routing.models import Allowance, ConfigRevision, ExampleEdit, Key, Label, LearningRound, Lesson, Policy, Webhook

# The fields that decide whether a call to an agent works.
_SETUP = {"kind", "target", "provider", "model", "prompt", "parameters", "url", "remote_id", "headers", "tools"}


class ConfigService:
    """Each method checks that `actor` may, and makes its change all or nothing. Running hubs then follow."""

    def __init__(self, actor: Actor) -> None:
        self._actor = actor

    def apply(self, config: Config, *, prune: bool = False, listings: Listings = NO_LISTINGS) -> ConfigPlan:
        """Apply a whole hub.yaml, which may change anything."""
        with self._change(*apply_permissions()):
            plan = store.apply(config, prune=prune, listings=listings)
            refuse_broken_policies(config, plan, stored_listings())
            return plan

    def rollback(
        self,
        revision: ConfigRevision,
        *,
        with_servers: bool = False,
        listings: Listings = NO_LISTINGS,
        newest_seen: str | None = None,
    ) -> ConfigPlan:
        """Only the command passes `with_servers`. `newest_seen` is the newest revision when a page showed the plan."""
        note = f"rollback to revision {revision.pk}"
        with self._change(*apply_permissions(), note=note, restores=revision.identities):
            _require_newest(newest_seen)
            before, old_names = store.load_config(), revisions.names()
            if not with_servers:
                rollback.plan_without_servers(revision, before)
            lost_grants = rollback.lost_grants(revision, before)
            rollback.restore_names(revision, before)
            plan = store.apply(rollback.target(revision), prune=True, listings=listings)
            rollback.follow_renamed_keys(revision)
            changes = store.changes_between(before, store.load_config(), revisions.renamed_since(old_names))
            return replace(plan, changes=changes, lost_grants=lost_grants)

    def undo_revision(self, revision: ConfigRevision, *, newest_seen: str) -> ConfigPlan:
        """Take back what one revision changed, and keep what later ones did."""
        note = f"undo of revision {revision.pk}"
        with self._change(*apply_permissions(), note=note, restores=undo.returning_identities(revision)):
            _require_newest(newest_seen)
            undoing = undo.prepare(revision, store.load_config())
            # First, so that none passes its keys on to an agent that gets its name back.
            AgentConfig.objects.filter(name__in=undoing.plan.names("agents", "remove")).delete()
            for section, names in undoing.new_names.items():
                rollback.rename_rows(section, names)
            store.apply(undoing.plan.result, prune=True)
            return undoing.plan

    def one_revision(self) -> AbstractContextManager[None]:
        """All that the block changes, by whatever means, is one revision. Other changes wait until it ends."""
        return revisions.recording(self._actor.name)

    def create_agent(self, spec: AgentSpec) -> AgentSpec:
        with self._change(_permission("add", AgentConfig)):
            if AgentConfig.objects.filter(name=spec.name).exists():
                raise Conflict(f'An agent named "{spec.name}" exists.')
            return _store_agent(spec.model_dump())

    def change_agent(self, name: str, changes: dict[str, Any]) -> AgentSpec:
        """Changes the given fields and keeps the others. None returns one to its default. `name` renames it."""
        with self._change(CHANGE_AGENTS):
            stored = find_agent(name)
            current = stored.spec().model_dump()
            fields = current | changes
            for field in ("breaker", "price", "candidate"):
                if isinstance(changes.get(field), dict):
                    fields[field] = (current[field] or {}) | changes[field]
            new_name = _parse_agent(fields).agents[0].name
            if new_name == name:
                return _store_agent(fields)
            with _renamed(stored, new_name):
                return _store_agent(fields | renaming.pinned_fields(stored, fields))

    def set_enabled(self, names: Sequence[str], *, enabled: bool) -> list[AgentConfig]:
        """Enable or disable agents, and return those that changed. The fallback agent stays on."""
        with self._change(CHANGE_AGENTS):
            changed = list(AgentConfig.objects.filter(name__in=names).exclude(name=FALLBACK).exclude(enabled=enabled))
            AgentConfig.objects.filter(pk__in=[agent.pk for agent in changed]).update(enabled=enabled)
            return changed

    def save(self, row: models.Model) -> None:
        """Save a row of configuration that a form has validated."""
        with self._change(_permission("change" if row.pk else "add", type(row))):
            _save(row)

    def delete(self, *rows: models.Model) -> None:
        with self._change(*(_permission("delete", type(row)) for row in rows)):
            try:
                for row in rows:
                    row.delete()
            except models.ProtectedError as error:
                raise Conflict(error.args[0]) from None

    def issue_key(self, key: Key) -> str:
        """Stores a new key, and returns its secret."""
        with self._change(_permission("add", Key)):
            if key.pk:
                raise Conflict(f"The key {key} already has a secret. Rotate it instead.")
            secret = key.issue()
            key.events.create(by=self._actor.name, action="created")
            return secret

    def rotate_key(self, key: Key, *, hint: str) -> str:
        """Replaces the secret that begins with `hint`. A repeat finds that one gone, and is refused."""
        with self._change(_permission("change", Key)):
            stored = Key.objects.filter(pk=key.pk).first()
            if stored and stored.revoked:
                raise Conflict(f"The key {key} is revoked, so it was not rotated. Create a new key instead.")
            if not stored or stored.hint != hint:
                raise Conflict(f"The key {key} has already been rotated or deleted, and is left as it is.")
            stored.events.create(by=self._actor.name, action="rotated")
            return stored.issue()

    def revoke_keys(self, keys: Sequence[Key]) -> int:
        with self._change(_permission("change", Key)):
            unrevoked = Key.objects.filter(pk__in=[key.pk for key in keys], revoked=None)
            for key in unrevoked:
                key.events.create(by=self._actor.name, action="revoked")
            return unrevoked.update(revoked=timezone.now())

    def teach(self, labels: Sequence[Label], edits: Sequence[ExampleEdit]) -> Lesson:
        """Take drafted labels and edits of examples live."""
        with self._change(CHANGE_AGENTS):
            lesson = Lesson.objects.create(author=self._actor.name)
            Label.objects.filter(pk__in=[label.pk for label in labels], lesson=None).update(lesson=lesson)
            for edit in edits:
                edit.lesson = lesson
                _rewrite_examples(edit, undo=False)
            return lesson

    def undo(self, lesson: Lesson) -> None:
        """Make the lesson's labels and edits drafts again, so that nothing is lost."""
        with self._change(CHANGE_AGENTS):
            for edit in ExampleEdit.objects.filter(lesson=lesson).reverse():
                _rewrite_examples(edit, undo=True)
            lesson.delete()

    def apply_verdicts(self, until: datetime) -> int:
        """With `HUB_LEARN=review`: those that staff have seen go into the next round of learning."""
        with self._change(CHANGE_AGENTS):
            return learned.release_held(until)

    def drop_learned(self, decisions: Collection[uuid.UUID]) -> int:
        with self._change(CHANGE_AGENTS):
            return learned.drop(decisions)

    def undo_round(self, learning_round: LearningRound) -> None:
        with self._change(CHANGE_AGENTS):
            learned.undo(learning_round, self._actor.name)

    def force_open(self, agent: str) -> BreakerState:
        self._actor.require(CHANGE_BREAKERS)
        return breaker_store.force_open(agent, self._actor.name)

    def reset_breaker(self, agent: str) -> BreakerState:
        self._actor.require(CHANGE_BREAKERS)
        return breaker_store.reset(agent, self._actor.name)

    @contextmanager
    def _change(
        self, *permissions: str, note: str = "", restores: revisions.Identities | None = None
    ) -> Iterator[None]:
        """Check the permissions, and record the block as a revision. Reset any failing agent whose set-up changes."""
        self._actor.require(*permissions)
        with ConfigToken.change(), revisions.recording(self._actor.name, note, restores=restores):
            down = list(CallTrouble.objects.values_list("agent", flat=True))
            before = _setups(down)
            yield
            learned.forget_private()
            for name, setup in _setups(down).items():
                if setup != before.get(name):
                    breaker_store.start_afresh(name)


def apply_permissions() -> list[str]:
    kinds = (AgentConfig, Provider, McpServer, Policy, Group, Allowance, Webhook)
    return [_permission(action, kind) for kind in kinds for action in ("add", "change", "delete")]


def find_agent(name: str) -> AgentConfig:
    found = AgentConfig.objects.filter(name=storable(name)).first()
    if not found:
        raise UnknownAgent(storable(unknown("agent", name, AgentConfig.objects.values_list("name", flat=True))))
    return found


def _require_newest(newest_seen: str | None) -> None:
    if newest_seen not in (None, str(revisions.newest_number())):
        raise Conflict("The configuration has changed since you saw what this would do.")


def _permission(action: str, model: type[models.Model]) -> str:
    return f"{model._meta.app_label}.{get_permission_codename(action, model._meta)}"


def _parse_agent(fields: dict[str, Any]) -> Config:
    with _as_one_agent():
        return Config.parse({"agents": [fields]})


def _store_agent(fields: dict[str, Any]) -> AgentSpec:
    config = _parse_agent(fields)
    with _as_one_agent():
        store.apply(config)
    return config.agents[0]


@contextmanager
def _as_one_agent() -> Iterator[None]:
    try:
        yield
    except ConfigError as error:
        raise ConfigError(str(error).replace("agents[0].", "")) from None


def _save(row: models.Model) -> None:
    """Whatever goes by the row's name follows a change of it."""
    if isinstance(row, Key):
        renaming.follow_key(row)
    if isinstance(row, AgentConfig):
        _save_agent(row)
    else:
        row.save()


def _save_agent(row: AgentConfig) -> None:
    stored = AgentConfig.objects.filter(pk=row.pk).first()
    if not stored or stored.name == row.name:
        row.save()
        return
    for field, value in renaming.pinned_fields(stored, dict(row.spec())).items():
        setattr(row, field, value)
    with _renamed(stored, row.name):
        row.save()


@contextmanager
def _renamed(stored: AgentConfig, name: str) -> Iterator[None]:
    """The block makes the agent's other changes. A new name alone does not give it another chance."""
    renaming.rename_agent(stored, name)
    before = _setups([name])
    yield
    if _setups([name]) != before and CallTrouble.objects.filter(agent=name).exists():
        breaker_store.start_afresh(name)


def _setups(names: Sequence[str]) -> dict[str, Any]:
    agents = AgentConfig.objects.filter(name__in=names).select_related("provider", "stand_in")
    return {
        agent.name: (agent.spec().model_dump(include=_SETUP), agent.provider and agent.provider.spec().model_dump())
        for agent in agents
    }


def _rewrite_examples(edit: ExampleEdit, *, undo: bool) -> None:
    agent = AgentConfig.objects.filter(name=edit.agent).first()
    if agent:
        if not undo:  # keep only what this edit really does, so that undoing it does no more
            present = set(agent.examples)
            edit.added = [text for text in edit.added if text not in present]
            edit.removed = [text for text in edit.removed if text in present]
        agent.examples = edit.applied_to(agent.examples, undo=undo)
        agent.save(update_fields=["examples"])
    edit.save()
