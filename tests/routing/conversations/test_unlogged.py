"""Unlogged text and files, in a worker's memory and in Redis."""

import asyncio
import uuid

import pytest
import redis

from agents.marks import UNLOGGED
from routing.files.uploads import upload_of
from routing.models import Exchange
from routing.models.records import ExchangePart
from tests.operations.test_privacy import SECRET, command
from tests.support.hubs import access, ask, python, rows
from tests.support.services import Redis

MB = 2**20


@pytest.fixture(scope="module")
def redis_server():
    server = Redis().start()
    yield server
    server.close()


@pytest.fixture(params=["memory", "redis"])
def shared(request, settings):
    """Returns what Redis holds."""
    if request.param == "memory":
        yield list
        return
    settings.REDIS_URL = request.getfixturevalue("redis_server").url
    with redis.Redis.from_url(settings.REDIS_URL) as client:
        client.flushall()
        yield lambda: [value for value in client.mget(client.keys()) if value]


async def keep(hub, message):
    exchange = Exchange(conversation_id=uuid.uuid4(), decision=uuid.uuid4(), message=message, parts=[ExchangePart()])
    await hub.services.unlogged.keep(exchange, UNLOGGED)
    exchange.withhold_text()
    return exchange


@pytest.mark.parametrize("megabyte", ["a" * MB, "é" * (MB // 2)], ids=["ascii", "wider"])
async def test_the_oldest_text_makes_room_at_32_megabytes(shared, start_hub, megabyte):
    hub = await start_hub()
    exchanges = [await keep(hub, megabyte) for _ in range(40)]
    too_large = await keep(hub, megabyte * 33)
    await hub.services.unlogged.restore([*exchanges, too_large])
    assert [each.is_withheld for each in exchanges] == [True] * 9 + [False] * 31
    assert too_large.is_withheld
    assert sum(map(len, shared())) < 32 * MB


@pytest.mark.parametrize("removal", ["delete", "erase", "prune"])
async def test_text_and_files_go_with_their_conversation(shared, start_hub, removal):
    hub = await start_hub(python("echo", accepts=["text/*"], log_text=False))
    leaver, stayer = (access(delegate=True).on_behalf_of(user) for user in ("leaver", "stayer"))
    file = upload_of("a.txt", "text/plain", [SECRET.encode()])
    await ask(hub, SECRET, agent="echo", by=leaver, conversation="c", files=[file])
    [removed] = await rows(Exchange.objects)
    assert await hub.services.files.read(removed.files[0].info())

    if removal == "delete":
        await hub.delete_conversation(leaver.caller, "c")
    else:
        await command(*{"erase": ["erase", "leaver"], "prune": ["prune", "--older-than", "0"]}[removal])
    assert await hub.services.files.open(file.id) is None
    for caller in (leaver, stayer):
        await ask(hub, "said since", agent="echo", by=caller, conversation="c")

    async with asyncio.timeout(10):
        while await hub.services.unlogged.restore([removed]) or SECRET in str(shared()):
            removed.withhold_text()
            await asyncio.sleep(0.05)
    since = await rows(Exchange.objects)
    await hub.services.unlogged.restore(since)
    assert [each.message for each in since] == ["said since"] * 2
