"""What `orders` asks, and what an answer means.

A question spells out the request that it holds open, so the conversation is the only state.
"""

import re
from dataclasses import replace

from agents.starter import wording
from agents.starter.orders import reading
from agents.starter.orders.amounts import REST, take_amounts
from agents.starter.orders.reading import Action, OrderRequest

_QUESTION = re.compile(r"(Which order should|How much should|Shall) I ([^?\n]+)\?\Z")


def question(request: OrderRequest) -> str:
    """What must be settled before acting on it, if anything."""
    order = request.order_ids[0] if len(request.order_ids) == 1 else ""
    if request.amount is None:
        return f"How much should I refund on order {order}?" if order else "How much should I refund?"
    deed = str(request.action) if request.amount == REST else f"refund {request.amount} on"
    to = request.to and f" to {request.to}"
    if not order:
        return f"Which order should I {deed}{to}?"
    return "" if request.sure else f"Shall I {deed} order {order}{to}?"


def is_open(last_reply: str) -> bool:
    return bool(_QUESTION.search(last_reply))


def answered(last_reply: str, words: str) -> OrderRequest | None:
    """The request that `words` completes, if they answer the question that ends `last_reply`."""
    if not (asked := _QUESTION.search(last_reply)):
        return None
    held = reading.read(asked[2].lower())
    if asked[1] == "Shall":
        return held if wording.agrees(words) else None
    if asked[1] == "How much should":
        held = replace(held, amount=None)

    clauses = wording.clauses(words)
    answer = " ".join(clause.words for clause in clauses)
    ids, (amounts, _) = reading.order_ids(answer), take_amounts(reading.without_ids(answer))
    if not reading.is_fragment(answer):
        return _restated(held, reading.read(words), bool(amounts))
    if not (ids or amounts):
        return None
    if amounts and held.action is Action.REFUND:
        # A bare number in answer to "Which order?" may be meant as an id.
        if not ids and held.amount is not None:
            return held
        held = replace(held, amount=amounts[0] if len(amounts) == 1 else None)
    return replace(held, order_ids=ids or held.order_ids, sure=not any(clause.questioning for clause in clauses))


def _restated(held: OrderRequest, new: OrderRequest, names_amount: bool) -> OrderRequest | None:
    """After "refund 10", the answer "refund A17" still means 10."""
    if new.action is not held.action or new.action is Action.LOOK_UP:
        return None
    amount = new.amount if names_amount or new.amount is None else held.amount
    return replace(new, order_ids=new.order_ids or held.order_ids, amount=amount, to=new.to or held.to)
