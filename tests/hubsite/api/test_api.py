import http.client
import json
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import requests

from tests.support import wait_for
from tests.support.hubs import llm, python
from tests.support.process import events
from tests.support.upstream import HANG, delta, error, say, stream


def count_decisions(server):
    return server.query("select count(*) from routing_decision")[0][0]


def test_chat_returns_the_decision_and_the_rate_limit(server):
    response = server.post("/api/chat", {"message": "Write a poem about rain"})
    body = response.json()
    verdict = {"intent": "poet", "agent": "poet", "stage": "local", "outcome": "answered", "response": "poet speaking"}
    assert body.items() >= verdict.items()
    assert body["parts"][0].items() >= verdict.items()
    assert body.keys() >= {"decision", "conversation", "confidence", "approvals", "trace_id"}
    assert response.headers["RateLimit-Policy"] == '"chat";q=10000;w=60'


def test_route_classifies_without_calling_anyone(server, provider):
    before = count_decisions(server)
    body = server.post("/api/route", {"message": "Solve this equation for x"}).json()
    assert (body["intent"], body["stage"], body["candidates"][0]["agent"]) == ("maths", "local", "maths")
    assert "Solve this equation" in body["reason"]
    assert (provider.calls("maths"), count_decisions(server)) == ([], before)


def test_text_is_streamed_as_it_arrives(server, provider):
    provider.script("poet", say("One", go_on := threading.Event(), " two"))
    received = events(server.post("/api/chat", {"message": "Compose a sonnet", "stream": True}, stream=True))
    assert next(received)[0] == "routed"
    assert next(received) == ("text", {"text": "One", "agent": "poet"})
    go_on.set()
    (_, second), (name, done) = received
    assert (second["text"], name, done["response"]) == (" two", "done", "One two")


def test_a_cut_stream_ends_in_a_visible_error(server, provider):
    provider.script("shaky", stream(delta("Half")))
    received = list(events(server.post("/api/chat", {"message": "shaky", "stream": True}, stream=True)))
    assert [name for name, _ in received] == ["routed", "text", "error", "done"]
    assert server.chat("shaky").items() >= {"outcome": "failed", "error": received[2][1]["error"]["message"]}.items()


@pytest.mark.parametrize("streamed", [False, True])
def test_a_chain_that_is_down_is_503_by_name_and_an_honest_reply_when_routed(server, provider, streamed):
    provider.script("alone", error(500))
    named = server.post("/api/chat", {"message": "hi", "agent": "alone", "stream": streamed})
    assert (named.status_code, named.json()["error"]["code"], named.headers["Retry-After"]) == (503, "unavailable", "1")
    routed = server.post("/api/chat", {"message": "alone", "stream": streamed})
    assert routed.status_code == 200
    assert '"outcome": "unavailable"' in routed.text
    assert "upstream detail" not in named.text + routed.text


@pytest.mark.parametrize("streamed", [False, True])
def test_a_disconnect_cancels_the_upstream_and_is_logged(server, provider, streamed):
    provider.script("alone", stream(HANG))
    message = f"alone and gone {streamed}"
    connection = http.client.HTTPConnection("127.0.0.1", server.port)
    body = json.dumps({"message": message, "stream": streamed})
    connection.request("POST", "/api/chat", body, {"Authorization": f"Bearer {server.keys['main']}"})
    call = wait_for(lambda: provider.calls("alone"))[0]
    connection.close()
    wait_for(lambda: call.hung_up)
    assert wait_for(lambda: server.query("select outcome from routing_decision where message = ?", message)) == [
        ("cancelled",)
    ]


def test_twenty_at_once_against_a_limit_of_five_admits_five(server):
    with ThreadPoolExecutor(20) as pool:
        responses = list(pool.map(lambda _: server.post("/api/chat", {"message": "echo"}, "five"), range(20)))
    assert sorted(response.status_code for response in responses) == [200] * 5 + [429] * 15
    headers = next(response.headers for response in responses if response.status_code == 429)
    assert headers["RateLimit"] == f'"chat";r=0;t={headers["Retry-After"]}'
    assert 0 < int(headers["Retry-After"]) <= 60


def test_another_key_cannot_continue_a_conversation(server):
    conversation = server.chat("echo my secret")["conversation"]
    assert server.chat("hi", "other", agent="recall", conversation=conversation)["response"] == "[]"
    assert "my secret" in server.chat("hi", agent="recall", conversation=conversation)["response"]


def test_an_incoming_trace_is_continued(server):
    headers = {"traceparent": f"00-{'ab' * 16}-{'cd' * 8}-01"}
    assert server.post("/api/chat", {"message": "echo"}, headers=headers).json()["trace_id"] == "ab" * 16


def test_a_long_pasted_report_is_ordinary(server):
    report = "Quarterly figures rose in the north. " * 900
    assert server.chat(report, agent="parrot")["response"] == report
    assert server.chat(report)["outcome"] in ("answered", "unmatched")


BAD_BODIES = [
    (b"", 400, "not valid JSON"),
    (b'{"message": ', 400, "not valid JSON"),
    (b'{"message": "\xff"}', 400, "not valid JSON"),
    (b"[" * 100_000, 400, "nested too deeply"),
    (b"[]", 400, "must be a JSON object"),
    (b"{}", 400, "message: is required"),
    (b'{"message": " \\n"}', 400, "message: is empty"),
    (b'{"message": 5}', 400, "message: must be text"),
    (b'{"message": "a", "stream": "yes"}', 400, "stream: must be true or false"),
    (b'{"message": "a", "agnet": "echo"}', 400, 'did you mean "agent"'),
    (b'{"message": "a\\u0000"}', 400, "NUL"),
    (b'{"message": "a\\ud800"}', 400, "lone surrogate"),
    (b'{"message": "a", "\\ud800": 1}', 400, "surrogate"),
    (b'{"message": "a", "conversation": "\\u0000"}', 400, "conversation: contains a NUL"),
    (b'{"message": "a", "conversation": "%b"}' % (b"c" * 201), 400, "the limit is 200"),
    (b'{"message": "a", "agent": "ecko"}', 404, 'no agent named "ecko" (did you mean "echo"?)'),
    (b'{"message": "%b"}' % (b"a" * 100_001), 413, "the limit is 100,000"),
    (b'{"message": "%b"}' % (b"a" * 3_000_000), 413, "the limit of 2 MB"),
]


@pytest.mark.parametrize(("body", "status", "message"), BAD_BODIES, ids=[each[2] for each in BAD_BODIES])
def test_bad_input_names_its_cause_and_changes_nothing(server, body, status, message):
    before = count_decisions(server)
    response = server.post("/api/chat", data=body)
    assert response.status_code == status
    assert message in response.json()["error"]["message"]
    assert count_decisions(server) == before


def test_a_chunked_body_is_capped_too(server):
    assert server.post("/api/chat", data=(b"a" * 100_000 for _ in range(30))).status_code == 413


@pytest.mark.parametrize("path", ["/api/chat", "/api/route"])
def test_doors_check_the_key_the_host_and_the_method(server, path):
    body = {"message": "echo"}
    assert [server.post(path, body, key).status_code for key in (None, "hub_wrong")] == [401, 401]
    assert "HUB_PUBLIC_URL" in server.post(path, body, headers={"Host": "elsewhere.test"}).text
    assert server.get(path).status_code == 405


def test_keys_are_stored_hashed_and_a_revoked_one_stops_working(server):
    assert server.keys["doomed"] not in str(server.query("select * from routing_key"))
    server.chat("echo", "doomed")
    server.run("keys", "revoke", "doomed")
    wait_for(lambda: server.post("/api/chat", {"message": "echo"}, "doomed").status_code == 401)
    rotating = server.run("keys", "rotate", "doomed", check=False)
    assert (rotating.returncode, rotating.stdout, "is revoked" in rotating.stderr) == (1, "", True)


def test_health_needs_no_key(server):
    assert [requests.get(server.url + path).status_code for path in ("/healthz", "/readyz")] == [200, 200]


def test_a_breaker_opens_outlasts_a_restart_and_closes_after_a_probe(fresh, upstream):
    def breaker():
        return fresh.query("select status from routing_breaker where agent = 'main'")

    fresh.env["HUB_LLM_BASE_URL"] = upstream.url
    config = {"agents": [llm("main", stand_in="echo", breaker={"open_seconds": 300}), python("echo")]}
    fresh.start("--init", fresh.write(config)).populate({"main": {}})
    assert fresh.chat("hi", agent="main")["outcome"] == "answered"

    upstream.script("main", error(500))
    assert [fresh.chat("hi", agent="main")["agent"] for _ in range(7)] == ["echo"] * 7
    assert (len(upstream.calls("main")), breaker()) == (6, [("open",)])

    fresh.stop()
    upstream.script("main", say("I am back"))
    fresh.start()
    assert fresh.chat("hi", agent="main")["outcome"] == "rerouted"
    assert (len(upstream.calls("main")), breaker()) == (6, [("open",)])

    # Instead of waiting five minutes.
    fresh.run("shell", "-c", "Breaker.objects.update(until=0, generation=2)")
    wait_for(lambda: fresh.chat("hi", agent="main")["response"] == "I am back")
    assert (len(upstream.calls("main")), breaker()) == (7, [("closed",)])


def test_an_end_users_name_that_is_not_utf_8_is_refused_and_never_merged_with_another(server):
    def send(name):
        return server.post("/api/chat", {"message": "echo"}, "sidecar", headers={"X-Hub-User": name})

    assert "not UTF-8" in send("Müller".encode("latin-1")).json()["error"]["message"]
    assert (
        server.get(f"/api/decisions/{send('Müller'.encode()).json()['decision']}", "admin").json()["user"] == "Müller"
    )
