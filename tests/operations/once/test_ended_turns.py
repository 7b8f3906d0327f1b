import time

import openai
import pytest

from tests.support import wait_for


def test_an_abandoned_thread_does_not_pay_after_its_stand_in(hub, ledger):
    reply = hub.chat(ledger.message(before=0.4), agent="covered")
    assert (reply["agent"], reply["response"]) == ("deputy", "booked")
    time.sleep(0.6)
    assert ledger.booked == {"A": 1}


@pytest.mark.parametrize(("plan", "booked"), [({"before": 0.3}, {}), ({"after": 0.3}, {"A": 1})])
def test_the_openai_sdks_retries_never_pay_twice(hub, ledger, plan, booked):
    client = openai.OpenAI(base_url=f"{hub.url}/v1", api_key=hub.keys["main"], max_retries=1)
    with client, pytest.raises(openai.InternalServerError) as raised:
        client.chat.completions.create(model="hasty", messages=[{"role": "user", "content": ledger.message(**plan)}])
    time.sleep(0.4)
    assert ledger.booked == booked
    assert (raised.value.response.headers.get("x-should-retry") == "false") == bool(booked)


def test_a_turn_whose_caller_has_hung_up_calls_no_tool(hub, ledger):
    body = {"message": ledger.message(before=0.5), "agent": "clerk", "stream": True, "conversation": "gone"}
    hub.post("/api/chat", body, stream=True).close()
    wait_for(lambda: hub.query("select 1 from routing_decision where conversation = 'gone'"))
    time.sleep(0.7)
    assert ledger.booked == {}
