import asyncio
import csv
import io
from datetime import timedelta

import pytest
from django.utils import timezone

from agents.support import database
from routing.limits.errors import OverBudget
from routing.models import Charge, Key, Spend
from routing.request.events import TextChunk
from routing.spend import ledger, report
from routing.support.moments import parse_moment
from tests.support import wait_for
from tests.support.forms import open_form
from tests.support.hubs import access, ask, llm, logged, request
from tests.support.process import HubProcess
from tests.support.upstream import HANG, delta, stream, whole

PRICE = {"input": 3.0, "output": 15.0}
JOIN_GROUPS = """
from django.contrib.auth.models import Group, User
User.objects.get(username="teammate").groups.set(Group.objects.filter(name="finance"))
User.objects.get(username="auditor").groups.set(Group.objects.filter(name__in=["finance", "legal"]))
"""


def using(input_tokens, output_tokens, **more):
    usage = {"prompt_tokens": input_tokens, "completion_tokens": output_tokens, **more}
    return stream(delta("Done"), delta(finish_reason="stop"), {"choices": [], "usage": usage}, b"data: [DONE]\n\n")


@pytest.fixture(scope="module")
def company(tmp_path_factory, provider):
    """`priced` costs $0.60 a call, `reports` $0.25, and `unknown` has no price."""
    provider.reset()
    provider.script("priced", using(100_000, 20_000))
    provider.script("reports", using(1000, 1000, cost=0.25))
    provider.script("unknown", using(500, 500))
    config = {
        "agents": [llm("priced", price=PRICE), llm("reports", price=PRICE), llm("unknown")],
        "groups": [
            {"name": "finance", "agents": "all", "team_monthly_cost": 2},
            {"name": "legal"},
            {"name": "everyone", "agents": "all"},
        ],
    }
    hub = HubProcess(tmp_path_factory.mktemp("company"), HUB_LLM_BASE_URL=provider.url)
    keys = {"main": {}, "admin": {"admin": True}, "bot": {"delegate": True, "match_users": True}}
    try:
        hub.start("--init", hub.write(config)).populate(keys)
        hub.run("shell", "--no-imports", "-c", JOIN_GROUPS)
        for agent in ("priced", "priced", "reports", "unknown"):
            hub.chat("hello", agent=agent)
        for user, agent in [
            ("teammate", "priced"),
            ("teammate", "reports"),
            ("auditor", "priced"),
            ("=1+1", "reports"),
        ]:
            hub.chat("hello", "bot", agent=agent, user=user)
        hub.chat("hello", "bot", agent="priced", user="auditor")
        yield hub
    finally:
        hub.stop()


def spend(hub, by, **period):
    items = hub.get("/api/spend", "admin", params={"by": by, **period}).json()["items"]
    return {each["name"]: (each["cost_usd"], each["tokens"], each["unpriced_requests"]) for each in items}


EXPECTED = {
    "agent": {"priced": (3.0, 600_000, 0), "reports": (0.75, 6000, 0), "unknown": (0, 1000, 1)},
    "key": {"bot": (2.3, 364_000, 0), "main": (1.45, 243_000, 1)},
    "user": {
        "": (1.45, 243_000, 1),
        "auditor": (1.2, 240_000, 0),
        "teammate": (0.85, 122_000, 0),
        "=1+1": (0.25, 2000, 0),
    },
    "group": {
        "finance": (2.05, 362_000, 0),
        "": (1.45, 243_000, 1),
        "legal": (1.2, 240_000, 0),
        "everyone": (0.25, 2000, 0),
    },
}


def test_known_traffic_adds_up_to_the_cent_by_every_breakdown_also_once_it_is_pruned(company):
    assert {by: spend(company, by) for by in EXPECTED} == EXPECTED
    wait_for(lambda: not company.query("select 1 from routing_decision where not counted"))
    company.run("prune", "--older-than", "0.000001")
    assert not company.query("select 1 from routing_decision")
    assert {by: spend(company, by) for by in EXPECTED} == EXPECTED


def test_a_period_takes_dates_and_times(company):
    now = timezone.now()
    assert spend(company, "key", since=now.date() - timedelta(days=1), until=now.date()) == EXPECTED["key"]
    assert spend(company, "key", until=(now - timedelta(hours=1)).isoformat()) == {}
    for query in ("by=planet", "since=soon", "since=2030-01-02&until=2020-01-01", "until=9999-12-31"):
        assert company.get(f"/api/spend?{query}", "admin").status_code == 400


def test_a_group_that_has_spent_its_month_stops_every_member_and_nobody_else(company):
    refusal = company.post("/api/chat", {"message": "hello", "agent": "priced", "user": "teammate"}, "bot")
    assert (refusal.status_code, refusal.json()["error"]["code"]) == (429, "over_budget")
    assert "finance" in refusal.json()["error"]["message"]
    company.chat("hello", "bot", agent="fallback", user="outsider")


def test_the_page_and_its_csv_show_the_same_and_never_zero_for_unpriced(company):
    owner = company.sign_in("owner")
    page = owner.get(f"{company.url}/spend/?since=").text
    assert "$3.75 + unpriced" in page
    assert ">unpriced<" in page
    assert "$0.00<" not in page.partition("<table>")[2]
    exported = owner.get(f"{company.url}/spend/?by=user&since=&format=csv").content.decode("utf-8-sig")
    assert [(row["name"], row["cost_usd"]) for row in csv.DictReader(io.StringIO(exported))] == [
        ("", "1.45"),
        ("auditor", "1.2"),
        ("teammate", "0.85"),
        ("'=1+1", "0.25"),
    ]
    assert "must be a date" in owner.get(f"{company.url}/spend/?since=soon").text


def test_a_budget_that_cannot_bite_says_so_where_it_is_set_and_in_doctor(company, provider):
    warning = "cannot count what is unpriced: unknown"
    assert warning in company.run("keys", "create", "capped", "--monthly-cost", "5").stderr
    assert "Warning" not in company.run("keys", "create", "fine", "--daily-cost", "5", "--agents", "priced").stderr
    assert f"the group finance {warning}" in company.run("apply", "hub.yaml").stderr
    assert f"the key capped {warning}" in company.run("doctor", check=False).stdout


def test_a_keys_page_shows_what_it_has_spent(db, admin_client):
    key = Key(name="app")
    key.issue()
    Spend.add(f"key:{key.pk}", timezone.now().date(), 12.5)
    assert "$12.50 today, and $12.50 this month" in open_form(admin_client, key).text


async def test_a_monthly_budget_counts_earlier_days_and_a_price(start_hub, upstream):
    upstream.script("poet", using(100_000, 20_000))
    first = timezone.now().date().replace(day=1)
    await database.run(Spend.add, "key:1", first, 0.5)
    await database.run(Spend.add, "key:1", first - timedelta(days=1), 100)
    hub = await start_hub(llm("poet", price=PRICE))
    await ask(hub, agent="poet", by=access(monthly_cost=1))
    with pytest.raises(OverBudget):
        await ask(hub, agent="poet", by=access(monthly_cost=1))


async def test_a_stream_that_is_stopped_is_charged_an_estimate(start_hub, upstream):
    upstream.script("poet", stream(delta("word " * 800), HANG))
    hub = await start_hub(llm("poet", price=PRICE))
    async with hub.handle(request(agent="poet")) as events:
        async for event in events:
            if isinstance(event, TextChunk):
                break
    await asyncio.wait([events.task])
    [charge] = await database.run(list, Charge.objects.all())
    assert charge.output_tokens == 1000
    assert 0.015 < charge.cost < 0.016


async def test_a_remote_agents_own_report_is_taken(start_hub, upstream):
    upstream.script(
        "remote", whole({"response": "Hello", "usage": {"input_tokens": 7, "output_tokens": 5, "cost": 0.5}})
    )
    hub = await start_hub({"name": "far", "kind": "http", "url": f"{upstream.root}/remote"})
    decision = await logged(await ask(hub, agent="far"))
    assert (decision.input_tokens, decision.output_tokens, decision.cost) == (7, 5, 0.5)


def test_merging_old_lines_changes_no_total(db):
    hour = parse_moment("2020-05-01T10:00")
    for minute in range(120):
        created = hour + timedelta(minutes=minute)
        Charge.objects.create(created=created, agent=f"a{minute % 2}", groups=["x", "y"], cost=0.01, input_tokens=3)
    before = {by: report.breakdown(report.charges(), by) for by in EXPECTED}
    while ledger.merge_an_hour():
        pass
    assert Charge.objects.count() == 4
    assert {by: report.breakdown(report.charges(), by) for by in EXPECTED} == before
