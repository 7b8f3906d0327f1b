import asyncio
import uuid
from contextlib import closing

import pytest

from agents.marks import UNLOGGED
from routing.conversations.unlogged import UnloggedText
from routing.models import Exchange
from routing.support.cluster import Cluster
from tests.support.services import Redis

pytestmark = pytest.mark.own_database


async def test_text_can_be_read_while_a_silent_redis_is_being_given_it(settings):
    said = Exchange(decision=uuid.uuid4(), message="a secret", parts=[], files=[])
    stored = Exchange(decision=said.decision, message="a secret", parts=[], files=[])
    stored.withhold_text()
    with closing(Redis().start()) as redis:
        settings.REDIS_URL = redis.url
        await (cluster := Cluster()).start(print)
        unlogged = UnloggedText(cluster)
        with redis.frozen():
            await asyncio.gather(unlogged.restore([stored]), unlogged.keep(said, UNLOGGED))
        await cluster.close()
    assert stored.message == "a secret"
