"""Every screen and every alert says the same of an agent, and only what was seen."""

import pytest

from agents.models import AgentConfig, CallTrouble, Health
from agents.support import database
from routing.alerts import outages
from routing.breaker import store as breaker_store
from routing.doctor.checks import examine_hub
from routing.models import Alert, Breaker
from tests.routing.health.test_calls import STURDY, card
from tests.support import eventually
from tests.support.forms import open_form
from tests.support.hubs import SERVICE, ask, configure, llm, probe_is_due, rows
from tests.support.receiver import receiving
from tests.support.upstream import delta, error, say, stream


@pytest.fixture
def watched(start_hub):
    """Starts a hub with a webhook, and with one agent that has passed its check."""
    with receiving() as receiver:

        async def start(**fields):
            hub = await start_hub(llm("a", keywords=["hello"], **fields), webhooks=[{"name": "o", "url": receiver.url}])
            await eventually(Health.objects.filter(agent="a").exists)
            return hub

        yield start


async def told():
    await database.run(outages.review)
    return await rows(Alert.objects.order_by("pk").values_list("type", flat=True))


async def operate(hub, *actions):
    for action in actions:
        await database.run(getattr(SERVICE, action), "a")
    await hub.services.sync()


@pytest.mark.parametrize("actions", [["reset_breaker"], ["force_open", "reset_breaker", "reset_breaker"]])
@pytest.mark.parametrize(("status", "breaker"), [(500, {"failures": 1}), (401, STURDY)])
async def test_after_a_reset_an_agent_is_back_only_once_it_answers(watched, upstream, actions, status, breaker):
    upstream.script("a", error(status))
    hub = await watched(breaker=breaker)
    await ask(hub)
    assert await told() == ["agent.down"]
    await operate(hub, *actions)
    assert await told() == ["agent.down"]
    assert (await card(hub, "a")).items() >= {"state": "unproven", "health": "unknown", "breaker": "closed"}.items()

    await ask(hub)
    assert (await card(hub, "a"))["health"] == "unhealthy"
    await operate(hub, "reset_breaker")
    upstream.script("a", say("Back"))
    await ask(hub)
    assert ((await card(hub, "a"))["state"], await told()) == ("healthy", ["agent.down", "agent.up"])


@pytest.mark.parametrize("status", [401, 500])
async def test_a_new_set_up_drops_the_old_cause_and_proves_nothing(watched, upstream, status):
    upstream.script("a", error(status))
    hub = await watched()
    await ask(hub)
    await ask(hub)
    assert await told() == ["agent.down"]
    await configure(llm("a", model="other"))
    assert (await told(), (await card(hub, "a"))["state"]) == (["agent.down"], "unproven")


async def test_forcing_a_breaker_open_is_no_outage(watched, upstream):
    hub = await watched()
    await operate(hub, "force_open")
    assert await told() == []
    assert (await card(hub, "a")).items() >= {"state": "forced_open", "cause": "forced open by owner"}.items()
    (warning,) = [check for check in await examine_hub(hub.snapshot, {}) if check.status == "warning"]
    assert (warning.name, warning.detail) == ("a", "it gets no traffic: forced open by owner")
    await operate(hub, "reset_breaker")
    assert (await told(), (await card(hub, "a"))["state"]) == ([], "healthy")


async def test_a_successful_call_never_opens_a_breaker(start_hub, upstream):
    upstream.script("a", *[error(500), say("Fine")] * 5, error(500))
    hub = await start_hub(llm("a", keywords=["hello"]))
    for _ in range(10):
        await ask(hub)
    assert hub.services.breakers.state("a").status == "closed"
    await ask(hub)
    assert hub.services.breakers.state("a").reason == "6 of the last 11 calls failed"


async def test_a_probe_that_answers_until_its_tokens_run_out_closes_the_breaker(start_hub, upstream):
    upstream.script("a", error(500), stream(delta("A long answer", finish_reason="length")))
    hub = await start_hub(llm("a", keywords=["hello"], breaker={"failures": 1, "open_seconds": 0.01}))
    await ask(hub)
    await probe_is_due(hub, "a")
    await ask(hub)
    assert hub.services.breakers.state("a").status == "closed"


async def test_the_cause_is_that_of_the_latest_failure(watched, upstream):
    upstream.script("a", error(500, "first"), error(500, "first"), error(503, "second"))
    hub = await watched(breaker=STURDY)
    for _ in range(3):
        await ask(hub)
    assert (await card(hub, "a"))["trouble"].endswith("HTTP 503: second")
    await database.run(
        Health.objects.update_or_create, agent="a", defaults={"status": "unhealthy", "trouble": "no route"}
    )
    assert (await card(hub, "a")).items() >= {"trouble": "no route", "can_reset": True}.items()


@pytest.fixture
def agent(transactional_db, upstream):
    Health.objects.create(agent="a", status="healthy")
    return AgentConfig.objects.create(name="a", kind="llm", model="a")


@pytest.mark.parametrize("state", ["disabled", "open", "forced open"])
def test_the_admin_calls_no_agent_working_or_healthy_that_gets_no_traffic(agent, admin_client, state):
    if state == "disabled":
        AgentConfig.objects.update(enabled=False)
    elif state == "open":
        Breaker.objects.create(agent="a", status="open", reason="5 failures in a row")
    else:
        breaker_store.force_open("a", "owner")
    assert open_form(admin_client, agent).save(_test="1") is None
    page = open_form(admin_client, agent).text
    assert ("is working" in page, "answered a test message" in page) == (False, True)
    assert "gets no traffic" in page
    assert f'field-state">{state}' in admin_client.get("/admin/agents/agentconfig/").text
    assert f">{state}</span>" in admin_client.get("/dashboard/agents/a/").text


def test_a_test_that_passes_replaces_what_was_found_before(agent, admin_client):
    Health.objects.update(status="unconfigured", trouble="OPENROUTER_API_KEY is not set")
    CallTrouble.objects.create(agent="a", summary="its last calls failed")
    assert open_form(admin_client, agent).save(_test="1") is None
    page = open_form(admin_client, agent).text
    assert ("a is working" in page, "unconfigured" in page, 'id="condition"' in page) == (True, False, False)
