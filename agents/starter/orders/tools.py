from decimal import Decimal
from typing import Annotated, Any

from django.core.exceptions import ValidationError
from django.core.validators import validate_email
from django.db import transaction
from django.db.models import QuerySet
from pydantic import Field

from agents import Refusal, tool
from agents.starter.models import Email, Order
from agents.support import database

OrderId = Annotated[str, Field(min_length=1, max_length=20, description="The order's id, such as A17")]


@tool(side_effects=False, trusted=True)
async def lookup_order(order_id: OrderId) -> dict[str, Any]:
    """Get an order's item, status and customer's address, and how much was paid, refunded and is still refundable."""
    return await database.run(lambda: _summary(_find(Order.objects.prefetch_related("refunds"), order_id)))


@tool(trusted=True)
async def issue_refund(order_id: OrderId, amount: Annotated[float, Field(gt=0)]) -> dict[str, Any]:
    """Refund an amount, in dollars and whole cents. An order's refunds cannot add up to more than was paid."""
    return await database.run(_refund, order_id, Decimal(str(amount)))


@tool(trusted=True)
async def send_email(
    to: Annotated[str, Field(max_length=254)],
    subject: Annotated[str, Field(min_length=1, max_length=200)],
    body: Annotated[str, Field(max_length=20_000)],
) -> dict[str, Any]:
    """Put an email to one address in the demo outbox. It is never delivered."""
    try:
        validate_email(to)
    except ValidationError:
        raise Refusal("That is not a valid email address.") from None
    await database.run(Email.objects.create, to=to, subject=subject, body=body)
    return {"to": to, "subject": subject}


@tool(trusted=True)
async def delete_order(order_id: OrderId) -> dict[str, Any]:
    """Delete an order and the record of its refunds, for good. This does not refund it."""
    return await database.run(_delete, order_id)


@transaction.atomic
def _refund(order_id: str, amount: Decimal) -> dict[str, Any]:
    order = _find(Order.objects.select_for_update(), order_id)
    if amount > (left := order.refundable):
        raise Refusal(f"Only {left} is left to refund on order {order.id}.")
    if amount != round(amount, 2):
        raise Refusal("A refund must be in whole cents.")
    order.refunds.create(amount=amount)
    return {"amount": f"{amount:.2f}", **_summary(order)}


@transaction.atomic
def _delete(order_id: str) -> dict[str, Any]:
    order = _find(Order.objects.select_for_update(), order_id)
    deleted = {"order_id": order.id}
    order.delete()
    return deleted


def _find(orders: QuerySet[Order], order_id: str) -> Order:
    # An exact match, or "a17" would slip past a policy that names "A17".
    if order := orders.filter(id=order_id).first():
        return order
    hint = "" if order_id == order_id.upper() else " Order ids are in capitals."
    raise Refusal(f"There is no order {order_id}.{hint}")


def _summary(order: Order) -> dict[str, Any]:
    return {
        "order_id": order.id,
        "item": order.item,
        "status": order.status,
        "email": order.email,
        "paid": str(order.paid),
        "refunded": str(order.refunded),
        "refundable": str(order.refundable),
    }
