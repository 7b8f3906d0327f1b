import pytest

from routing.journal.search.conversations import conversations_of
from tests.support.hubs import access, ask, python, rows


@pytest.fixture
async def hub(start_hub):
    return await start_hub(python("echo"))


async def tell(hub, conversation, *messages, **fields):
    for message in messages:
        await ask(hub, message, agent="echo", conversation=conversation, **fields)


async def search(text):
    return [each.name for each in await rows(conversations_of(access().caller, text))]


async def test_the_words_may_be_in_different_messages_of_one_conversation(hub):
    await tell(hub, "trip", "Plan a trip", "Hotels in Lisbon", "What is the budget?")
    await tell(hub, "office", "Plan the office budget")
    await tell(hub, "trip", "An office in Lisbon", by=access(2))
    assert await search("lisbon - BUDGET trip") == ["trip"]
    assert await search("budget") == await search(" ") == ["office", "trip"]
    assert await search("lisbon office") == await search("%") == []


async def test_a_deleted_conversation_s_words_are_not_found_in_one_that_takes_its_name(hub):
    await tell(hub, "c", "Hello", "My salary")
    await hub.delete_conversation(access().caller, "c")
    await tell(hub, "c", "Hello", "The weather")
    assert (await search("salary"), await search("weather")) == ([], ["c"])
