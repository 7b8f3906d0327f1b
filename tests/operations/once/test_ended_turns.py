import time

import openai
import pytest
import requests

from tests.support import wait_for


def test_an_abandoned_thread_does_not_pay_after_its_stand_in(hub, ledger):
    reply = hub.chat(ledger.message(before=0.4), agent="covered")
    assert (reply["agent"], reply["response"]) == ("deputy", "booked")
    time.sleep(0.6)
    assert ledger.booked == {"A": 1}


def test_the_openai_sdks_retries_never_pay_twice(hub, ledger):
    def complete(**plan):
        messages = [{"role": "user", "content": ledger.message(**plan)}]
        return client.chat.completions.create(model="hasty", messages=messages)

    with openai.OpenAI(base_url=f"{hub.url}/v1", api_key=hub.keys["main"], max_retries=1) as client:
        with pytest.raises(openai.InternalServerError):
            complete(order="late", before=0.3)
        complete(order="in time", after=0.3)
    time.sleep(0.4)
    assert ledger.booked == {"in time": 1}


def test_an_error_after_something_may_have_acted_says_not_to_retry(server):
    response = server.post("/api/tools/stall", {"args": {}}, "sidecar")
    assert (response.status_code >= 500, response.headers["X-Should-Retry"]) == (True, "false")
    assert "Retry-After" not in response.headers


def test_a_turn_whose_caller_has_hung_up_calls_no_tool(hub, ledger):
    body = {"message": ledger.message(before=0.5), "agent": "clerk", "stream": True, "conversation": "gone"}
    with pytest.raises(requests.RequestException):
        hub.post("/api/chat", body, timeout=0.2)
    wait_for(lambda: hub.query("select 1 from routing_decision where conversation = 'gone'"))
    time.sleep(0.7)
    assert ledger.booked == {}
