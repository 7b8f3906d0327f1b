"""A receiver that answers 410 has asked for no more."""

import pytest

from agents.support import database, resources
from routing.alerts import outbox, sender
from routing.models import Alert, Delivery, Webhook
from routing.models.alerts import AlertType
from tests.support.forms import open_form
from tests.support.receiver import receiving


def add_alert():
    outbox.add(Alert(type=AlertType.AGENT_UP, subject="agent a", data={}, path="/"))


def send_what_is_due(webhook):
    async def send():
        while delivery := await database.run(outbox.claim, webhook.pk):
            await sender.deliver(delivery)

    resources.run(send())


@pytest.mark.parametrize("mended_by", ["a test", "a new address"])
def test_a_webhook_that_answers_410_gets_no_more_until_it_is_mended(transactional_db, admin_client, mended_by):
    with receiving() as receiver:
        receiver.statuses = [410]
        webhook = Webhook.objects.create(name="ops", url=receiver.url)
        add_alert()
        add_alert()
        send_what_is_due(webhook)
        add_alert()
        send_what_is_due(webhook)
        assert [each.status for each in Delivery.objects.all()] == ["failed"] * 3
        assert len(receiver.posts) == 1
        assert "It answered 410" in admin_client.get("/admin/routing/webhook/").text

        change = {"_test": "1"} if mended_by == "a test" else {"url": f"{receiver.url}/new"}
        assert open_form(admin_client, webhook).save(**change) is None
        add_alert()
        send_what_is_due(webhook)
        assert len(receiver.events("agent.up")) == 2
