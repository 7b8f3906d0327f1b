import asyncio
import base64
import json
from datetime import timedelta

import pytest
import standardwebhooks
from django.utils import timezone

from agents.support import database
from routing.alerts import outages, outbox, slack
from routing.models import Alert, Breaker, Delivery, Outage, Webhook
from routing.models.alerts import AlertType
from tests.support import eventually, wait_for
from tests.support.forms import OpenForm, open_form
from tests.support.hubs import access, ask, llm, python, rows
from tests.support.receiver import receiving
from tests.support.services import free_port
from tests.support.upstream import error, say

SECRET = "whsec_" + base64.b64encode(b"a key of thirty-two bytes, or so").decode()
LARGE = {"name": "large", "tool": "pay", "when": "args.amount > 100", "effect": "approve"}


@pytest.fixture
def receiver():
    with receiving() as running:
        yield running


def test_an_outage_reaches_a_receiver_that_was_down_while_the_hub_restarted(fresh, provider):
    provider.reset()
    provider.script("fragile", error(500, "it quotes the marker-text"), say("Back"))
    port = free_port()
    hook = {"name": "audit", "url": f"http://127.0.0.1:{port}/hub", "secret": "${HUB_SECRET_HOOK}"}
    config = {"agents": [llm("fragile", breaker={"failures": 1, "open_seconds": 300})], "webhooks": [hook]}
    fresh.env |= {"HUB_SECRET_HOOK": SECRET, "HUB_LLM_BASE_URL": provider.url}
    fresh.start("--init", fresh.write(config)).populate({"main": {"admin": True}})
    provider.script("fragile", error(500, "it quotes the marker-text"))
    fresh.post("/api/chat", {"message": "marker-text", "agent": "fragile"})
    wait_for(lambda: fresh.query("select 1 from routing_delivery where result != ''"))
    assert 'hub_agent_healthy{gen_ai_agent_name="fragile"' in fresh.get("/metrics").text
    fresh.process.kill()
    fresh.process.wait()
    fresh.start()
    with receiving(port) as receiver:
        wait_for(lambda: receiver.posts, 40)
        provider.script("fragile", say("Back"))
        fresh.post("/api/breakers/fragile/reset").raise_for_status()
        fresh.chat("hello", agent="fragile")
        wait_for(lambda: receiver.events("agent.up"))
    events = [standardwebhooks.Webhook(SECRET).verify(post.body, post.headers) for post in receiver.posts]
    assert [(each["type"], each["data"]["agent"]) for each in events] == [
        ("agent.down", "fragile"),
        ("agent.up", "fragile"),
    ]
    assert "marker-text" not in json.dumps(events)
    assert fresh.sign_in("owner").get(events[0]["data"]["url"]).status_code == 200


async def test_a_retry_keeps_its_id(start_hub, receiver, monkeypatch):
    monkeypatch.setattr(outbox, "RETRY_SECONDS", (0,))
    receiver.statuses = [500, 404]
    hub = await start_hub(python("echo"), webhooks=[{"name": "ops", "url": receiver.url}])
    await database.run(outbox.add, Alert(type=AlertType.AGENT_UP, subject="agent echo", data={}, path="/"))
    await eventually(lambda: Delivery.objects.filter(status="delivered").exists())
    assert len(receiver.posts) == 3
    assert len({post.headers["webhook-id"] for post in receiver.posts}) == 1
    assert (await ask(hub, agent="echo")).outcome == "answered"


async def test_two_hubs_deliver_each_alert_once_and_in_order(start_hub, receiver):
    await start_hub(python("echo"), webhooks=[{"name": "ops", "url": receiver.url}])
    await start_hub()
    for number in range(20):
        await database.run(outbox.add, Alert(type=AlertType.AGENT_UP, subject="one", data={"n": number}, path="/"))
    await eventually(lambda: not Delivery.objects.filter(status="waiting").exists())
    assert [each["n"] for each in receiver.events("agent.up")] == list(range(20))


async def test_an_approval_is_told_without_its_arguments_and_a_name_pings_nobody(start_hub, receiver):
    hooks = [
        {"name": "chat", "url": receiver.url, "format": "slack"},
        {"name": "decided", "url": receiver.url, "events": ["approval.decided"]},
    ]
    hub = await start_hub(python("caller", tools=["pay"]), policies=[LARGE], webhooks=hooks)
    asker = access(delegate=True).on_behalf_of("<!channel> `x` *y*")
    draft = await ask(hub, json.dumps(["pay", {"amount": 987.5, "to": "marker-text"}]), agent="caller", by=asker)
    await eventually(receiver.texts)
    await hub.delete_conversation(asker.caller, draft.conversation)
    await eventually(lambda: len(receiver.posts) == 3)
    waiting, decided = receiver.texts()
    assert waiting.startswith("A call to `pay` by the agent `caller` for `&lt;!channel&gt; 'x' *y*` waits for approval")
    assert waiting.endswith("/approvals/|Open approvals>")
    assert "was withdrawn" in decided
    assert [each["status"] for each in receiver.events("approval.decided")] == ["withdrawn"]
    assert not [post for post in receiver.posts if b"marker-text" in post.body or b"987.5" in post.body]


async def test_a_budget_is_told_once_at_80_per_cent_and_once_when_spent(start_hub, upstream, receiver):
    hub = await start_hub(llm("poet"), webhooks=[{"name": "ops", "url": receiver.url}])
    for _ in range(10):  # at 0.002 each
        await ask(hub, agent="poet", by=access(monthly_cost=0.02))
    await eventually(lambda: receiver.events("budget.spent"))
    told = [(post.json["type"], post.json["data"]["spent_usd"]) for post in receiver.posts]
    assert told == [("budget.warning", 0.016), ("budget.spent", 0.02)]


async def test_a_receiver_that_hangs_holds_up_neither_requests_nor_other_webhooks(start_hub, upstream, receiver):
    held = []
    silent = await asyncio.start_server(lambda reader, writer: held.append(writer), "127.0.0.1", 0)
    hooks = [
        {"name": "hangs", "url": f"http://127.0.0.1:{silent.sockets[0].getsockname()[1]}/"},
        {"name": "works", "url": receiver.url},
    ]
    hub = await start_hub(llm("poet"), webhooks=hooks)
    await ask(hub, agent="poet", by=access(daily_cost=0.001))
    await eventually(lambda: held and receiver.events("budget.spent"))
    assert {each.result for each in await rows(Delivery.objects.filter(webhook__name="hangs"))} == {""}
    silent.close()
    for writer in held:
        writer.close()


def test_an_agent_that_flaps_for_an_hour_sends_a_few(db, monkeypatch):
    Webhook.objects.create(name="ops", url="http://127.0.0.1:9/")
    start = timezone.now()
    for step in range(180):
        monkeypatch.setattr(timezone, "now", lambda step=step: start + timedelta(seconds=20 * step))
        Breaker.objects.update_or_create(agent="shaky", defaults={"status": "closed" if step % 3 else "open"})
        outages.review()
    assert [each.type for each in Alert.objects.order_by("pk")] == ["agent.down", "agent.up"] * 2 + ["agent.down"]
    monkeypatch.setattr(timezone, "now", lambda: start + timedelta(hours=2))
    outages.review()
    assert Alert.objects.latest("pk").type == "agent.up"
    assert not Outage.objects.get().is_announced


def test_the_admin_adds_a_webhook_sends_a_test_and_shows_the_delivery(transactional_db, admin_client, receiver):
    form = OpenForm(admin_client, admin_client.get("/admin/routing/webhook/add/"))
    assert "Save and send a test" in form.text
    assert "HUB_SECRET_" in form.save(name="ops", url=receiver.url, secret="literal").text
    receiver.statuses = [403]
    assert form.save(name="ops", url=receiver.url, format="slack", _test="1") is None
    webhook = Webhook.objects.get()
    assert webhook.events is None
    form = open_form(admin_client, webhook)
    assert "did not take the test: HTTP 403" in form.text
    assert form.save(all_events="False", events=["agent.down"], _test="1") is None
    assert "The webhook ops took the test" in open_form(admin_client, webhook).text
    assert Webhook.objects.get().events == ["agent.down"]
    assert "test of Agent Hub" in receiver.texts()[-1]
    deliveries = admin_client.get("/admin/routing/delivery/").text
    assert "Delivered" in deliveries
    assert "Given up" in deliveries
    admin_client.post(f"/admin/routing/webhook/{webhook.pk}/delete/", {"post": "yes"})
    assert not Webhook.objects.exists()


def test_the_list_of_deliveries_says_what_each_is_about_and_when_it_is_tried_again(db, admin_client):
    Webhook.objects.create(name="ops", url="http://127.0.0.1:9/")
    outbox.add(Alert(type=AlertType.BUDGET_SPENT, subject="budget", data={"name": "<b>Ann"}, path="/"))
    Delivery.objects.update(tries=2, result="HTTP 503", next_try="2099-01-02T03:04:05Z")
    page = admin_client.get("/admin/routing/delivery/").text
    assert "budget.spent<br>&lt;b&gt;Ann" in page
    assert "Waiting, tried 2 times, next on Jan 2, 03:04:05<br>HTTP 503" in page


def test_a_warning_is_true_of_a_request_that_went_far_beyond_80_per_cent():
    data = {"kind": "key", "name": "app", "period": "month", "budget_usd": 0.01, "spent_usd": 0.06}
    text = slack.text(Alert(type=AlertType.BUDGET_WARNING, data=data), "/spend/")
    assert text.startswith("The key `app` has passed 80% of this month's budget of $0.01: $0.06 so far.")
