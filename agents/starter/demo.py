"""What the demo shop and house start with."""

from decimal import Decimal
from typing import Any

from django.db import connection, transaction

from agents.starter.house.layout import LIGHTS, SWITCHES
from agents.starter.models import Device, Email, Order, Thermostat, Timer

_ORDERS = (
    ("A17", "noise-cancelling headphones", Decimal("249.00"), Order.Status.DELIVERED),
    ("B22", "laptop stand", Decimal("39.00"), Order.Status.IN_TRANSIT),
)
_LEFT_ON = ("kitchen light", "living room light")

ORDERS_IN_WORDS = (
    "The demo shop starts with the orders " + " and ".join(f"{name} ({item})" for name, item, *_ in _ORDERS) + "."
)


def clear() -> None:
    for model in (Order, Email, Device, Thermostat, Timer):
        model.objects.all().delete()


@transaction.atomic
def reset() -> None:
    clear()
    Order.objects.bulk_create(
        Order(id=order_id, item=item, paid=paid, status=status, email="customer@example.com")
        for order_id, item, paid, status in _ORDERS
    )
    Device.objects.bulk_create(
        Device(name=name, on=name in _LEFT_ON, brightness=100 if name in LIGHTS else None)
        for name in (*LIGHTS, *SWITCHES)
    )
    Thermostat.objects.create(celsius=19)


def seed_if_empty(**_: Any) -> None:
    # The signal also follows a migration that leaves this app's tables out.
    if Order._meta.db_table not in connection.introspection.table_names():
        return
    if not (Order.objects.exists() or Device.objects.exists()):
        reset()
