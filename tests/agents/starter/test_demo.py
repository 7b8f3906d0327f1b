import pytest
from django.core.management import call_command

from agents.starter import demo
from agents.starter.models import Order, Refund


def test_an_empty_database_is_seeded(transactional_db):
    call_command("flush", interactive=False)
    assert [order.id for order in Order.objects.all()] == ["A17", "B22"]


def test_seeding_leaves_a_used_demo_alone(seeded):
    Refund.objects.create(order_id="A17", amount=5)
    demo.seed_if_empty()
    assert Refund.objects.exists()


@pytest.mark.parametrize("model", ["order", "refund", "email", "device", "thermostat", "timer"])
def test_the_admin_shows_the_demo(seeded, admin_client, model):
    assert admin_client.get(f"/admin/starter/{model}/").status_code == 200


def test_the_admin_resets_the_demo(seeded, admin_client):
    Refund.objects.create(order_id="A17", amount=5)
    admin_client.post("/admin/starter/order/", {"action": "reset_demo", "_selected_action": "B22"})
    assert Order.objects.get(id="A17").refunded == 0
