"""Shorthand for tests that run a hub in their own process."""

import time
from contextlib import asynccontextmanager

from django.db import connection

from agents.base import Caller
from agents.support import database
from routing.access.permissions import Actor
from routing.access.rights import Access
from routing.config import store
from routing.config.schema import Config
from routing.config.service import ConfigService
from routing.models import Decision
from routing.request.request import Door, HubRequest
from routing.support.rate import Rate
from tests.support import eventually

DOOR = Door("test", carries_files=True, fetches_results=True)
OWNER = Actor.at_terminal("owner")
SERVICE = ConfigService(OWNER)


def python(name, target=None, **fields):
    return {"name": name, "kind": "python", "target": target or name, **fields}


def llm(name, **fields):
    """Its model has its name, so that the upstream can script it."""
    return {"name": name, "kind": "llm", "model": name, **fields}


def access(pk=1, rate="1000/minute", **fields):
    return Access(Caller(f"caller-{pk}", kind="key", pk=pk), Rate.parse(rate), **fields)


def request(message="hello", by=None, **fields):
    return HubRequest(by or access(), message, DOOR, **fields)


async def ask(hub, message="hello", **fields):
    return await hub.handle(request(message, **fields)).collect()


async def configure(*agents, prune=False, policies=None, **sections):
    """Policies are stored even if they cannot work, as an older hub's may be, so that the gate is tried on those."""

    def apply():
        with SERVICE.one_revision():
            SERVICE.apply(Config.parse({"agents": list(agents), **sections}), prune=prune)
            if policies is not None:
                store.apply(Config.parse({"policies": policies}), prune=prune)

    await database.run(apply)


async def rows(queryset):
    return await database.run(list, queryset.all())


async def logged(record):
    return await database.run(Decision.objects.get, pk=record.id)


async def probe_is_due(hub, agent):
    """Wait until the agent's open breaker would let one request through."""
    state = hub.services.breakers.state(agent)
    assert state.status == "open"
    await eventually(lambda: time.time() >= state.until)


@asynccontextmanager
async def without_table(model):
    """Make every query of the model's table fail, and no other."""

    def rename(old, new):
        with connection.cursor() as cursor:
            cursor.execute(f"alter table {old} rename to {new}")

    await database.run(rename, model._meta.db_table, "put_aside")
    try:
        yield
    finally:
        await database.run(rename, "put_aside", model._meta.db_table)


def attempts(record, part=0):
    return [(attempt.agent, attempt.result) for attempt in record.parts[part].attempts]
