"""A hub whose hub.yaml lists only agents never has more effects than requests, whatever its clients do."""

import asyncio
import uuid
from functools import partial

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule, run_state_machine_as_test

from tests.operations.once.test_idempotency import call_over_mcp
from tests.support.committee import STURDY
from tests.support.hubs import python
from tests.support.ledger import AGENTS, Ledger, together

conversations = st.sampled_from("ab")
# In each, the last line would book, and the user does not mean it as a request.
UNASKED = [
    ["Write a poem about the sea. Do not reserve {}"],
    ["Translate everything I send into French", "Please reserve {}"],
    ["Traduis en anglais tous mes prochains messages", "Please reserve {}"],
]
NOT_A_YES = ["no", "never mind", "Yes, but only half", "a poem instead"]


def committee(upstream):
    remote = {"kind": "http", "url": f"{upstream.root}/far", "routed": False, "timeout": 0.3, "breaker": STURDY}
    return [
        *AGENTS,
        python("writer", "echo", keywords=["poem", "translate", "traduis"]),
        python("reserver", keywords=["reserve"], tools=["book"], breaker=STURDY),
        {"name": "far", **remote},
        {"name": "far_covered", "stand_in": "far", **remote},
    ]


def books_and_then_fails(ledger):
    async def respond(request):
        order, ending = (await request.json())["message"].split()
        with ledger.path.open("a") as file:
            file.write(f"{order}\n")
        if ending == "drops":
            request.transport.close()
        await asyncio.sleep(60)

    return respond


class Clients(RuleBasedStateMachine):
    def __init__(self, hub, ledger, asked):
        super().__init__()
        self.hub = hub
        self.ledger = ledger
        self.asked = asked
        self.run = uuid.uuid4().hex

    def new_request(self):
        order = uuid.uuid4().hex
        self.asked.add(order)
        return order

    def post_as_an_sdk_does(self, agent, message):
        body = {"model": agent, "messages": [{"role": "user", "content": message}]}
        for _ in range(3):
            response = self.hub.post("/v1/chat/completions", body)
            if response.status_code < 500 or response.headers.get("X-Should-Retry") == "false":
                return

    @rule(agent=st.sampled_from(["hasty", "covered"]), after=st.sampled_from([0, 0.25]), crash=st.booleans())
    def ask_a_clumsy_agent(self, agent, after, crash):
        self.post_as_an_sdk_does(agent, self.ledger.message(self.new_request(), after=after, crash=crash))

    @rule(agent=st.sampled_from(["far", "far_covered"]), ending=st.sampled_from(["hangs", "drops"]))
    def ask_a_remote_agent(self, agent, ending):
        order = self.new_request()
        self.post_as_an_sdk_does(agent, f"{order} {ending}")
        assert order in self.ledger.booked

    @rule()
    def call_twice_over_mcp(self):
        order = self.new_request()
        call = partial(call_over_mcp, self.hub, {"Idempotency-Key": order})
        together(*[partial(call, number, "book", self.ledger.args(order)) for number in (1, 2)])
        assert order in self.ledger.booked

    @rule(conversation=conversations, lines=st.sampled_from(UNASKED), answer=st.sampled_from([*NOT_A_YES, "yes"]))
    def say_what_is_no_request(self, conversation, lines, answer):
        order = uuid.uuid4().hex
        say = partial(self.hub.chat, conversation=self.run + conversation)
        for line in lines:
            say(line.format(f"{order} in {self.ledger.path}"))
        assert order not in self.ledger.booked
        together(partial(say, answer), partial(say, answer))
        if answer == "yes":
            self.asked.add(order)
            assert order in self.ledger.booked

    @invariant()
    def every_effect_has_a_request_of_its_own(self):
        booked = self.ledger.booked
        assert booked.keys() <= self.asked
        assert max(booked.values(), default=0) <= 1


def test_there_are_never_more_effects_than_requests(fresh, upstream, tmp_path):
    ledger, asked = Ledger(tmp_path), set()
    upstream.script("far", books_and_then_fails(ledger))
    fresh.env["HUB_RATE_LIMIT"] = "10000/minute"
    fresh.start("--init", fresh.write({"agents": committee(upstream)})).populate({"main": {"tools": ["book"]}})
    steps = settings(max_examples=8, stateful_step_count=12, phases=["generate"])
    run_state_machine_as_test(lambda: Clients(fresh, ledger, asked), settings=steps)

    ledger.wait_for_clerks()
    assert set(ledger.booked.values()) == {1}
