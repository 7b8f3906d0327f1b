import asyncio
import json
from datetime import timedelta

import pytest
from django.contrib.auth.models import Group
from django.utils import timezone

from agents.base import Message
from agents.support import database
from routing.access.accounts import current_access
from routing.access.allowances import login_access, visitor_access
from routing.access.callers import CallerId
from routing.access.keys import key_access
from routing.errors import Forbidden, Unauthenticated, UnknownAgent
from routing.limits.errors import OverBudget, RateLimited, TooManyAtOnce
from routing.models import Allowance, Key
from tests.support import eventually
from tests.support.hubs import access, ask, llm, logged, python, request
from tests.support.upstream import HANG, error, say, stream

ONLY_A = access(agents=frozenset(["a"]))


async def test_a_key_limited_to_one_agent_never_causes_a_call_to_another(start_hub, upstream, settings):
    settings.HUB_ROUTER_MODEL = "router"
    upstream.script("router", say('{"agent": "secret_b", "confidence": 1}'))
    hub = await start_hub(
        llm("a", examples=["Write a poem"], keywords=["alpha"], stand_in="secret_b"),
        llm("secret_b", description="Payroll", examples=["Show the salaries"], keywords=["beta"]),
    )
    await ask(hub, "beta", conversation="c")  # while the caller still could
    before = len(upstream.calls("secret_b"))

    upstream.script("a", error(500))
    messages = ["and more", "Show the salaries", "beta", "do the alpha and then do the beta", "alpha", "hello"]
    records = [await ask(hub, message, by=ONLY_A, conversation="c") for message in messages]
    with pytest.raises(Forbidden):
        await ask(hub, agent="secret_b", by=ONLY_A)
    with pytest.raises(Forbidden):
        await ask(hub, agent="task", by=ONLY_A)
    with pytest.raises(UnknownAgent) as unknown:
        await ask(hub, agent="secret_c", by=ONLY_A)

    assert len(upstream.calls("secret_b")) == before
    shown = [(record.for_caller(), [part.intent.as_dict() for part in record.parts]) for record in records]
    assert "secret_b" not in json.dumps(shown) + str(unknown.value)
    assert not any("Payroll" in str(call.body) for call in upstream.calls("router"))


async def test_each_end_user_of_a_delegate_key_is_a_caller_of_their_own(start_hub):
    hub, bot = await start_hub(python("echo"), python("recall")), access(rate="2/minute", delegate=True)
    people = [bot.on_behalf_of(f"user{number}") for number in range(300)]
    first = await asyncio.gather(
        *[ask(hub, each.caller.user, agent="echo", conversation="t", by=each) for each in people]
    )
    assert (await logged(first[7])).user == "user7"
    recalled = await ask(hub, agent="recall", conversation="t", by=people[7])
    assert json.loads(recalled.response) == [["user", "user7"], ["assistant", "echo: user7"]]
    with pytest.raises(RateLimited):
        await ask(hub, agent="echo", by=people[7])
    assert (await ask(hub, agent="echo", by=people[8])).outcome == "answered"
    with pytest.raises(Forbidden):
        access().on_behalf_of("user7")


async def test_an_aborted_stream_frees_its_slot_and_a_refusal_uses_no_rate(start_hub, upstream):
    upstream.script("a", stream(HANG), say("ok"))
    hub, by = await start_hub(llm("a")), access(rate="2/day", concurrency=1)
    async with hub.handle(request(agent="a", by=by)):
        await eventually(lambda: upstream.calls("a"))
        for _ in range(3):
            with pytest.raises(TooManyAtOnce):
                await ask(hub, agent="a", by=by)
    assert (await ask(hub, agent="a", by=by)).response == "ok"


async def test_a_daily_budget_is_shared_by_end_users_and_outlasts_a_restart(start_hub, upstream):
    hub, bot = await start_hub(llm("a")), access(daily_cost=0.003, delegate=True)
    for user in "ab":
        await ask(hub, agent="a", by=bot.on_behalf_of(user))
    for each in (hub, await start_hub()):
        with pytest.raises(OverBudget):
            await ask(each, agent="a", by=bot.on_behalf_of("c"))
    assert (await ask(hub, agent="a", by=access(2, daily_cost=0.003))).outcome == "answered"


async def test_a_key_expires_without_any_change_being_made(start_hub):
    hub = await start_hub()
    expires = timezone.now() + timedelta(seconds=2)
    secret = await database.run(Key(name="brief", expires=expires).issue)
    assert (await hub.authenticate(secret)).caller.name == "brief"
    await eventually(lambda: timezone.now() >= expires)
    with pytest.raises(Unauthenticated, match="expired"):
        await hub.authenticate(secret)


def test_users_get_the_most_generous_of_their_groups_allowances(django_user_model):
    def group(name, **limits):
        return Allowance.objects.create(group=Group.objects.create(name=name), **limits).group

    user = django_user_model.objects.create_user("teammate")
    assert (login_access(user).agents, str(login_access(user).rate)) == (None, "60/minute")
    user.groups.add(group("sales", agents=["a"], rate="100/hour", daily_cost=1, concurrency=2))
    user.groups.add(group("support", agents=["b"], rate="5/minute", daily_cost=3), Group.objects.create(name="plain"))
    found = login_access(user)
    assert (found.agents, str(found.rate), found.daily_cost, found.concurrency) == ({"a", "b"}, "5/minute", 3, None)

    group("visitors", agents=["a"])
    assert (visitor_access("v").agents, str(visitor_access("v").rate)) == ({"a"}, "10/minute")


def test_a_key_made_in_the_admin_is_shown_once(admin_client):
    page = admin_client.post("/admin/routing/key/add/", {"name": "app", "rate": "5/minute", "tools": ["pay"]}).text
    secret = page.partition("<code>")[2].partition("<")[0]
    key = Key.objects.get()
    assert (secret[:10], key.tools) == (key.hint, ["pay"])
    assert secret not in admin_client.get(f"/admin/routing/key/{key.pk}/change/").text + str(admin_client.cookies)


async def test_a_stateless_conversation_outlasts_a_refusal_and_a_twin(start_hub):
    hub, by = await start_hub(python("echo")), access(rate="2/day")
    twins = [await ask(hub, "hi", agent="echo", history=[], by=by) for _ in range(2)]
    history = [Message("user", "hi"), Message("assistant", "echo: hi")]
    with pytest.raises(RateLimited):
        await ask(hub, "more", agent="echo", history=history, by=by)
    followed = [await ask(hub, "more", agent="echo", history=history) for _ in range(2)]
    assert {each.conversation for each in followed} == {each.conversation for each in twins}


async def test_a_callers_stop_sequence_cannot_open_the_breaker(start_hub, upstream):
    upstream.script("a", say())
    hub = await start_hub(llm("a", breaker={"failures": 1}))
    assert (await ask(hub, agent="a", parameters={"stop": "The"})).outcome == "refused"
    assert hub.services.breakers.state("a").status == "closed"


@pytest.mark.parametrize("owner", ["token:1:", "terminal", "key:x:", ""])
def test_an_owner_of_an_unknown_kind_gets_nothing(owner):
    assert current_access(CallerId.parse(owner)) is None


def test_a_stored_owner_is_read_back_whatever_its_user_is_called(db):
    (key := Key(name="bot", delegate=True)).issue()
    caller = key_access(key).on_behalf_of("team:a:b").caller
    assert current_access(CallerId.parse(caller.id)).caller == caller
