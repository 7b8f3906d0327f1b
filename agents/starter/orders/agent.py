import re
from collections.abc import AsyncIterator
from dataclasses import replace
from decimal import Decimal
from typing import Any

from agents import ToolError, Turn, agent
from agents.base import ApprovalResult, PendingCall
from agents.starter import demo, wording
from agents.starter.acting import ActingAgent, approved, reports_decision
from agents.starter.orders import questions, reading
from agents.starter.orders.amounts import Amount
from agents.starter.orders.reading import Action, OrderRequest
from agents.tool_errors import Declined

_MAX_LOOK_UPS = 5
_ABOUT_CHANGES = re.compile(r"refund|reimburs|money back|delet|remov|eras|cancel|return")
_HOW_TO = (
    "I haven't changed anything. I act on a direct request, at once: say \"refund\" and the order's id for all that "
    "is left, or add an amount for part of it."
)


@agent("orders")
class Orders(ActingAgent):
    async def answer(self, turn: Turn, last_reply: str) -> AsyncIterator[str]:
        words = reading.normalise(turn.text)
        if wording.drops_it(words):
            if questions.is_open(last_reply):
                yield "All right, I'll leave it."
            else:
                yield self.waiting(turn) or "I've made no further changes."
            return
        request = _understand(words, last_reply)
        if request.action is Action.LOOK_UP:
            yield await _report(turn, request, words, self.waiting(turn))
        elif question := questions.question(request):
            yield _before_question(request) + question
        elif request.action is Action.DELETE:
            yield _deleted(await turn.call_tool("delete_order", {"order_id": request.order_ids[0]}))
        elif request.action is Action.EMAIL:
            order = await _look_up(turn, request.order_ids[0])
            yield await _email(turn, request.to or order["email"], f"Your order {order['order_id']}", _summary(order))
        elif request.amount:
            async for paragraph in _refund(turn, request.order_ids[0], request.amount):
                yield paragraph

    async def resume(self, turn: Turn, approval: ApprovalResult) -> AsyncIterator[str]:
        told = {"issue_refund": _refunded, "delete_order": _deleted, "send_email": _sent, "lookup_order": _summary}
        yield approved(approval) + told[approval.tool](approval.result)
        if approval.tool == "issue_refund":
            yield await _confirm(turn, approval.result)

    def describe(self, call: ApprovalResult | PendingCall) -> str:
        if call.tool == "issue_refund":
            return "refund {amount:.2f} on order {order_id}".format_map(call.args)
        return f"{super().describe(call)} {call.args.get('order_id', '')}".strip()


def _understand(words: str, last_reply: str) -> OrderRequest:
    request = questions.answered(last_reply, words) or reading.read(words)
    discussed = reading.order_ids(last_reply)
    asks_for_news = request.action is Action.LOOK_UP and reports_decision(last_reply)
    if not request.order_ids and len(discussed) == 1 and (reading.points_back(words) or asks_for_news):
        return replace(request, order_ids=discussed)
    return request


async def _report(turn: Turn, request: OrderRequest, words: str, waiting: str) -> str:
    paragraphs = []
    for order_id in request.order_ids[:_MAX_LOOK_UPS]:
        try:
            paragraphs.append(_summary(await _look_up(turn, order_id)))
        except Declined as error:
            paragraphs.append(str(error))
    if waiting:
        paragraphs.append(waiting)
    elif _ABOUT_CHANGES.search(words) or wording.QUOTED in words:
        paragraphs.append(_HOW_TO)
    if paragraphs:
        return "\n\n".join(paragraphs)
    question = _before_question(request) + questions.question(request)
    return f"I can look up an order, refund it or email its receipt. {question}"


def _before_question(request: OrderRequest) -> str:
    if len(request.order_ids) > 1:
        return "I take one order at a time. "
    return "" if request.order_ids else f"{demo.ORDERS_IN_WORDS} "


async def _refund(turn: Turn, order_id: str, wanted: Amount) -> AsyncIterator[str]:
    # The tool checks too. Checking here spares staff an approval that could only fail.
    order = await _look_up(turn, order_id)
    left = Decimal(order["refundable"])
    amount = wanted.of(Decimal(order["paid"]), left)
    if not left:
        yield f"Order {order_id} has already been refunded in full."
    elif not 0 < amount <= left:
        ask = questions.question(OrderRequest(Action.REFUND, (order_id,), amount=None))
        yield f"I can't refund {amount}: it must be more than zero and at most the {left} that is left. {ask}"
    else:
        refund = await turn.call_tool("issue_refund", {"order_id": order_id, "amount": float(amount)})
        yield _refunded(refund)
        yield await _confirm(turn, refund)


async def _confirm(turn: Turn, refund: dict[str, Any]) -> str:
    try:
        return await _email(turn, refund["email"], f"Your refund on order {refund['order_id']}", _refunded(refund))
    except ToolError as error:
        return f"The refund stands, but I couldn't send a confirmation: {error}"


async def _look_up(turn: Turn, order_id: str) -> Any:
    return await turn.call_tool("lookup_order", {"order_id": order_id})


async def _email(turn: Turn, to: str, subject: str, body: str) -> str:
    return _sent(await turn.call_tool("send_email", {"to": to, "subject": subject, "body": body}))


def _summary(order: dict[str, Any]) -> str:
    refunds = "{refunded} has been refunded" if Decimal(order["refunded"]) else "nothing has been refunded"
    return ("Order {order_id} ({item}) is {status}. It cost {paid}, and " + refunds + ".").format_map(order)


def _refunded(refund: dict[str, Any]) -> str:
    left = "{refundable} is left to refund." if Decimal(refund["refundable"]) else "It is now refunded in full."
    return ("Refunded {amount} on order {order_id} ({item}). " + left).format_map(refund)


def _deleted(order: dict[str, Any]) -> str:
    return f"Deleted order {order['order_id']}."


def _sent(email: dict[str, Any]) -> str:
    return f"A confirmation to {email['to']} is in the outbox."
