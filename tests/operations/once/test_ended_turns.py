import http.client
import json

import openai
import pytest

from tests.support import wait_for


def test_an_abandoned_thread_does_not_pay_after_its_stand_in(hub, ledger):
    reply = hub.chat(ledger.message(held=True), agent="covered")
    assert (reply["agent"], reply["response"]) == ("deputy", "booked")
    ledger.release()
    ledger.wait_for_clerks()
    assert ledger.booked == {"A": 1}


def test_the_openai_sdks_retries_never_pay_twice(hub, ledger):
    def complete(**plan):
        messages = [{"role": "user", "content": ledger.message(**plan)}]
        return client.chat.completions.create(model="hasty", messages=messages)

    with openai.OpenAI(base_url=f"{hub.url}/v1", api_key=hub.keys["main"], max_retries=1) as client:
        with pytest.raises(openai.InternalServerError):
            complete(order="late", held=True)
        complete(order="in time", after=0.3)
    ledger.release()
    ledger.wait_for_clerks()
    assert ledger.booked == {"in time": 1}


def test_an_error_after_something_may_have_acted_says_not_to_retry(server):
    response = server.post("/api/tools/stall", {"args": {}}, "sidecar")
    assert (response.status_code >= 500, response.headers["X-Should-Retry"]) == (True, "false")
    assert "Retry-After" not in response.headers


def test_a_turn_whose_caller_has_hung_up_calls_no_tool(hub, ledger):
    body = {"message": ledger.message(held=True), "agent": "clerk", "stream": True, "conversation": "gone"}
    connection = http.client.HTTPConnection("127.0.0.1", hub.port)
    connection.request("POST", "/api/chat", json.dumps(body), {"Authorization": f"Bearer {hub.keys['main']}"})
    wait_for(lambda: ledger.clerks_at_work)
    connection.close()
    wait_for(lambda: hub.query("select 1 from routing_decision where conversation = 'gone'"))
    ledger.release()
    ledger.wait_for_clerks()
    assert ledger.booked == {}
