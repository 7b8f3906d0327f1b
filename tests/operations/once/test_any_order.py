"""Whatever clients and staff do, and in whatever order, no request has more than one effect."""

import uuid
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

import requests
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import Bundle, RuleBasedStateMachine, initialize, invariant, rule, run_state_machine_as_test

from tests.support import wait_for
from tests.support.ledger import APPROVED, CONFIRMED, Ledger, together

LONGER_THAN_A_TIMEOUT = 0.25
delays = st.sampled_from([0, LONGER_THAN_A_TIMEOUT])
plans = st.fixed_dictionaries({"before": delays, "after": delays, "crash": st.booleans()})
agents = st.sampled_from(["hasty", "covered"])
conversations = st.sampled_from("ab")


@dataclass
class Order:
    name: str
    body: dict


class Clients(RuleBasedStateMachine):
    keyed = Bundle("keyed")
    gated = Bundle("gated")

    def __init__(self, hub, ledger):
        super().__init__()
        self.hub = hub
        self.ledger = ledger
        self.run = uuid.uuid4().hex

    def order(self, agent, conversation, **plan):
        name = uuid.uuid4().hex
        message = self.ledger.message(name, **plan)
        return Order(name, {"message": message, "agent": agent, "conversation": self.run + conversation})

    def send(self, order, **more):
        return self.hub.post("/api/chat", order.body, headers={"Idempotency-Key": order.name}, **more)

    def waiting(self, order):
        pending = self.hub.get("/api/approvals?status=pending").json()["items"]
        return [each["id"] for each in pending if each["args"]["order"] == order.name]

    @initialize(target=gated, conversation=conversations)
    def begin(self, conversation):
        return self.ask_for_what_must_wait(conversation, APPROVED)

    @rule(agent=agents, conversation=conversations, plan=plans)
    def send_and_retry_as_an_sdk_does(self, agent, conversation, plan):
        order = self.order(agent, conversation, **plan)
        for _ in range(2):
            response = self.hub.post("/api/chat", order.body)
            if response.status_code < 500 or response.headers.get("X-Should-Retry") == "false":
                return

    @rule(target=keyed, agent=agents, conversation=conversations, plan=plans, stream=st.booleans())
    def send_twice_at_once(self, agent, conversation, plan, stream):
        order = self.order(agent, conversation, **plan)
        order.body["stream"] = stream
        together(partial(self.send, order), partial(self.send, order))
        return order

    @rule(target=keyed, agent=agents, conversation=conversations, plan=plans, patience=st.sampled_from([0.01, 0.1]))
    def send_and_hang_up(self, agent, conversation, plan, patience):
        order = self.order(agent, conversation, seconds=0.1, **plan)
        with suppress(requests.RequestException):
            self.send(order, timeout=(5, patience))
        return order

    @rule(order=keyed)
    def send_again(self, order):
        self.send(order)

    @rule(target=gated, conversation=conversations, amount=st.sampled_from([CONFIRMED, APPROVED]))
    def ask_for_what_must_wait(self, conversation, amount):
        """Twice, and with no key, as an impatient person does."""
        order = self.order("clerk", conversation, amount=amount)
        together(*[partial(self.hub.post, "/api/chat", order.body)] * 2)
        assert len(self.waiting(order)) == 1
        return order

    @rule(order=gated, verbs=st.lists(st.sampled_from(["approve", "reject", "withdraw"]), min_size=1, max_size=3))
    def decide_at_once(self, order, verbs):
        for pk in self.waiting(order):
            clicks = [(verb, key) for verb in verbs for key in ("main", "admin")]
            responses = together(
                *[partial(self.hub.post, f"/api/approvals/{pk}/{verb}", {}, key) for verb, key in clicks]
            )
            (winner,) = [verb for (verb, _), response in zip(clicks, responses, strict=True) if response.ok]
            assert self.ledger.booked[order.name] == (winner == "approve")

    @rule(order=gated, texts=st.lists(st.sampled_from(["yes", "no", "cancel that"]), min_size=1, max_size=3))
    def answer_at_once(self, order, texts):
        together(*[partial(self.hub.post, "/api/chat", order.body | {"message": text}) for text in texts])

    @invariant()
    def nothing_has_happened_twice(self):
        assert max(self.ledger.booked.values(), default=0) <= 1


def test_there_are_never_more_effects_than_distinct_requests(hub, tmp_path):
    ledger = Ledger(tmp_path)
    steps = settings(max_examples=12, stateful_step_count=12, phases=["generate"])
    run_state_machine_as_test(lambda: Clients(hub, ledger), settings=steps)

    wait_for(lambda: not hub.query("select 1 from routing_turnticket"))
    ledger.wait_for_clerks()
    assert set(ledger.booked.values()) == {1}
