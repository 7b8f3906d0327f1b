import pytest

from tests.routing.gate.conftest import stored_access
from tests.routing.marks import office
from tests.support.hubs import ask


@pytest.fixture(autouse=True)
def sent():
    office.sent.clear()
    office.mailbox[:] = [office.PLANTED]
    return office.sent


@pytest.fixture
async def tell(transactional_db):
    """Sends messages to an agent in one conversation, and returns the last reply."""
    asker = await stored_access(tools=["mail", "read_inbox"])

    async def tell(hub, agent, *messages, **fields):
        asked = {"by": asker, "conversation": "c", "agent": agent} | fields
        return [await ask(hub, message, **asked) for message in messages][-1]

    tell.access = asker
    return tell
