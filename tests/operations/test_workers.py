"""Two workers on one PostgreSQL and one Redis, behind the manual's nginx set-up."""

import json
import re
import ssl
import subprocess
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from functools import partial
from types import SimpleNamespace

import pytest
import requests
from websockets.sync.client import connect

from tests.support import wait_for
from tests.support.committee import STURDY
from tests.support.files import attached
from tests.support.hubs import llm, python
from tests.support.ledger import AGENTS, APPROVED, CONFIRMED, POLICIES, Ledger, together
from tests.support.manual import blocks, page_text
from tests.support.process import PASSWORD, HubProcess, events
from tests.support.services import Nginx, Postgres, Redis, program
from tests.support.sockets import feed, open_socket, until
from tests.support.upstream import error, say

pytestmark = pytest.mark.own_database

STORAGE = "django.core.files.storage.FileSystemStorage"
CONFIG = {
    "agents": [
        python("echo", examples=["Repeat after me", "Say this back"]),
        python("parrot", examples=["Feed the bird", "Polly wants a cracker"]),
        python("recall", routed=False, log_text=False),
        python("mirror", routed=False, accepts=["*/*"]),
        python("fleeting", "mirror", routed=False, accepts=["*/*"], log_text=False),
        python("caller", routed=False, tools=["pay_slowly"]),
        llm("model", routed=False, breaker=STURDY),
        llm("fragile", routed=False, stand_in="echo", breaker={"failures": 1, "open_seconds": 2}),
        *AGENTS,
    ],
    "policies": [{"name": "always", "tool": "pay_slowly", "effect": "approve"}, *POLICIES],
}
KEYS = {
    "main": {},
    "admin": {"admin": True},
    "five": {"rate": "5/minute"},
    "pair": {"concurrency": 2},
    "thrifty": {"daily_cost": 0.005},
    **{name: {"rate": "2/minute"} for name in ("stopped", "stopped-after", "frozen", "frozen-after")},
}


@pytest.fixture(scope="module")
def cluster(tmp_path_factory, provider):
    shared_disk = tmp_path_factory.mktemp("files")
    with closing(Postgres().start()) as database, closing(Redis().start()) as redis, closing(Nginx()) as nginx:
        url = f"https://127.0.0.1:{nginx.port}"
        env = {
            "DATABASE_URL": database.new_database(),
            "REDIS_URL": redis.url,
            "DJANGO_SECRET_KEY": "a key for the tests, which is long and varied enough: 0123456789",
            "HUB_PUBLIC_URL": url,
            "HUB_LLM_BASE_URL": provider.url,
            "HUB_RATE_LIMIT": "10000/minute",
            "HUB_CONVERSATION_LIMIT": "6",
            "HUB_FILE_STORAGE": json.dumps({"BACKEND": STORAGE, "OPTIONS": {"location": str(shared_disk)}}),
        }
        workers = [HubProcess(tmp_path_factory.mktemp("worker"), **env) for _ in range(2)]
        try:
            for worker in [each.launch("--init", each.write(CONFIG)) for each in workers]:
                worker.await_ready()
            workers[1].keys = workers[0].populate(KEYS)
            proxy = behind_nginx(nginx, workers, url)
            yield SimpleNamespace(workers=workers, proxy=proxy, database=database, redis=redis)
        finally:
            with ExitStack() as stopping:  # one that fails to stop must not leave the other running
                for worker in workers:
                    stopping.callback(worker.stop)


def behind_nginx(nginx, workers, url):
    make = "req -x509 -newkey rsa:2048 -nodes -subj /CN=hub -addext subjectAltName=IP:127.0.0.1"
    make += " -keyout hub.key -out hub.crt"
    subprocess.run([program("openssl"), *make.split()], cwd=nginx.folder, check=True, capture_output=True)
    site = blocks(page_text("docs/guides/run-in-production.md"), "nginx")[0]
    site = re.sub(r"# (server .*;).*", r"\1", site)  # the second worker
    places = {":8001": f":{workers[0].port}", ":8002": f":{workers[1].port}", "443": f"127.0.0.1:{nginx.port}"}
    nginx.serve(re.sub("|".join(places), lambda found: places[found[0]], site).replace("/etc/ssl/", ""))
    proxy = HubProcess(nginx.folder, DATABASE_URL="")
    proxy.url, proxy.keys, proxy.certificate = url, workers[0].keys, str(nginx.folder / "hub.crt")
    return proxy


@pytest.fixture
def workers(cluster, provider):
    provider.reset()
    return cluster.workers


def ask(hub, key="main", **fields):
    return hub.post("/api/chat", {"message": "hello", "agent": "echo", **fields}, key)


def at_once(hubs, count, **options):
    with ThreadPoolExecutor(count) as pool:
        return list(pool.map(lambda at: ask(hubs[at % len(hubs)], **options), range(count)))


def statuses(responses):
    return Counter(response.status_code for response in responses)


def readiness(hub):
    response = hub.get("/readyz")
    return response.status_code, response.json()["status"]


def test_state_loses_no_update_across_workers(workers):
    replies = at_once(workers, 6, agent="counter", conversation="counting")
    assert sorted(reply.json()["response"] for reply in replies) == list("123456")


@pytest.mark.parametrize("agent", ["mirror", "fleeting"])
def test_a_large_file_passes_the_proxy_and_is_there_on_every_worker(cluster, workers, agent):
    data, fields = b"x" * 5 * 2**20, {"agent": agent, "conversation": agent}
    reply = ask(cluster.proxy, files=[attached("a.bin", "", data)], **fields).json()
    for worker in workers:
        assert worker.get(reply["files"][0]["url"]).content == data
        assert "a.bin" in ask(worker, **fields).json()["response"]


def test_an_answer_sent_to_both_workers_at_once_acts_once(workers, tmp_path):
    ledger = Ledger(tmp_path)
    ask(workers[0], message=str(ledger.path), agent="two_steps", conversation="twice")
    replies = at_once(workers, 4, message="B22", agent="two_steps", conversation="twice")
    assert (statuses(replies), ledger.booked) == ({200: 4}, {"B22": 1})


def test_an_idempotency_key_holds_across_workers(workers, tmp_path):
    ledger = Ledger(tmp_path)
    body = {"message": ledger.message(after=0.3), "agent": "clerk"}
    sends = [partial(worker.post, "/api/chat", body, headers={"Idempotency-Key": "shared"}) for worker in workers]
    assert set(statuses(together(*sends * 4))) == {200, 409}
    assert (len({send().json()["decision"] for send in sends}), ledger.booked) == (1, {"A": 1})


def test_the_same_call_on_two_workers_waits_once_and_a_yes_on_both_runs_it_once(workers, tmp_path):
    ledger = Ledger(tmp_path)
    replies = at_once(workers, 4, message=ledger.message(amount=APPROVED), agent="clerk", conversation="joined")
    assert len({pk for reply in replies for pk in reply.json()["approvals"]}) == 1

    ask(workers[0], message=ledger.message("B", CONFIRMED), agent="clerk", conversation="confirmed")
    at_once(workers, 4, message="yes", agent="clerk", conversation="confirmed")
    assert ledger.booked == {"B": 1}


def test_workers_that_start_together_migrate_and_load_once(workers):
    assert workers[0].query("select app, name from django_migrations group by 1, 2 having count(*) > 1") == []
    assert ["Loaded" in worker.log for worker in workers].count(True) == 1
    assert workers[0].query("select count(*) from auth_user where username = 'admin'") == [(1,)]
    assert not any(worker.data.exists() or "Traceback" in worker.log for worker in workers)


def test_twenty_at_once_through_nginx_against_a_limit_of_five_admits_five(cluster, workers):
    assert statuses(at_once([cluster.proxy], 20, key="five")) == {200: 5, 429: 15}
    refusals = [re.search(r"hub_rejections_total{.*} (\d+)", each.get("/metrics", "admin").text) for each in workers]
    assert all(refusals)
    assert sum(int(found[1]) for found in refusals) == 15
    assert workers[0].query("select count(*) from routing_decision where outcome = 'limited'") == [(1,)]


def test_one_dashboard_behind_nginx_shows_both_workers_decisions_live(cluster, workers):
    cookie = {"Cookie": f"hub_session={cluster.proxy.sign_in('owner').cookies['hub_session']}"}
    url, trust = cluster.proxy.url, ssl.create_default_context(cafile=cluster.proxy.certificate)
    address = url.replace("http", "ws") + "/ws/dashboard/"
    with connect(address, origin=url, additional_headers=cookie, ssl=trust, proxy=None) as socket:
        items = feed(socket)
        for worker in workers:
            # Whatever comes straight after the figures is taken for a catch-up, so each try has a frame of its own.
            assert any(_comes_live(items, ask(worker).json()["decision"]) for _ in range(3))


def _comes_live(items, decision):
    return next((live for item, live in _for_a_while(items) if item.get("id") == decision), False)


def _for_a_while(items, catch_ups=4):
    for item, live in items:
        if (catch_ups := catch_ups - (item["type"] == "status")) < 0:
            return
        yield item, live


def test_a_stream_passes_nginx_as_it_arrives(cluster, workers, provider):
    provider.script("model", say("First", rest := threading.Event(), " second"))
    body = {"message": "hello", "agent": "model", "stream": True}
    stream = events(cluster.proxy.post("/api/chat", body, stream=True))
    assert next(data for name, data in stream if name == "text")["text"] == "First"
    assert not provider.calls("model")[0].hung_up
    assert workers[0].query("select 1 from routing_decision where response = 'First second'") == []
    rest.set()
    assert list(stream)[-1][1]["response"] == "First second"


def test_the_documented_settings_pass_djangos_deployment_checks(workers):
    assert "no issues" in workers[0].run("check", "--deploy", "--fail-level", "WARNING").stdout


def test_slots_are_shared_and_given_back(workers, provider):
    provider.script("model", say(1.0, "Done"))
    assert statuses(at_once(workers, 8, key="pair", agent="model")) == {200: 2, 429: 6}
    assert [ask(worker, "pair").status_code for worker in workers * 2] == [200] * 4


def test_a_budget_is_spent_once_between_them(workers):
    assert [ask(worker, "thrifty", agent="model").status_code for worker in workers * 3] == [200] * 3 + [429] * 3


def test_a_conversations_limit_counts_both_workers_requests_in_flight(workers, provider):
    provider.script("model", say(1.0, "Done"))
    assert statuses(at_once(workers, 12, agent="model", conversation="busy")) == {200: 6, 429: 6}


def test_unlogged_turns_are_remembered_by_both(workers):
    ask(workers[0], message="a secret", agent="recall", conversation="private")
    assert "a secret" in ask(workers[1], agent="recall", conversation="private").json()["response"]


def test_a_breaker_opens_for_both_and_one_probe_goes_out(workers, provider):
    provider.script("fragile", error(500), say(1.0, "Back"))
    ask(workers[0], agent="fragile")
    [(until_when,)] = workers[1].query("select until from routing_breaker where status = 'open'")
    wait_for(lambda: workers[0].query("select extract(epoch from now())")[0][0] > until_when)
    answered = Counter(response.json()["agent"] for response in at_once(workers, 12, agent="fragile"))
    assert (answered, len(provider.calls("fragile"))) == ({"fragile": 1, "echo": 11}, 2)


def test_an_approval_decided_on_both_at_once_runs_once(workers, tmp_path):
    call = json.dumps(["pay_slowly", {"ledger": str(tmp_path / "ledger"), "seconds": 0.2}])
    [approval] = workers[0].chat(call, agent="caller")["approvals"]
    with ThreadPoolExecutor(8) as pool:
        decided = pool.map(lambda hub: hub.post(f"/api/approvals/{approval}/approve", key="admin"), workers * 4)
        assert statuses(decided) == {200: 1, 409: 7}
    assert wait_for(lambda: workers[1].get(f"/api/approvals/{approval}").json()["reply"]).startswith("succeeded")
    assert (tmp_path / "ledger").read_text() == "paid\n"


def test_a_correction_made_on_one_retrains_the_other(workers):
    message = {"message": "Repeat the weather for tomorrow"}
    decision = workers[0].chat(message["message"])
    assert decision["intent"] != "parrot"
    workers[0].post(f"/api/decisions/{decision['decision']}/label", {"label": "parrot"}, "admin").raise_for_status()
    wait_for(lambda: workers[1].post("/api/route", message).json()["intent"] == "parrot")


def test_sign_in_attempts_are_counted_between_them(cluster):
    def guess():
        return cluster.proxy.try_sign_in("outsider", PASSWORD + "?")[1].status_code

    assert [guess() for _ in range(6)] == [200] * 5 + [429]


@pytest.mark.parametrize("fault", ["stopped", "frozen"])
def test_without_redis_each_worker_serves_and_limits_alone_until_it_is_back(cluster, workers, fault):
    session = cluster.proxy.sign_in("teammate")
    assert ask(workers[0], fault).status_code == 200
    with getattr(cluster.redis, fault)():
        assert [ask(workers[0], fault).status_code for _ in range(2)] == [200, 429]
        wait_for(lambda: [readiness(worker) for worker in workers] == [(200, "degraded")] * 2)
        ask(workers[0], message="kept here", agent="recall", conversation=fault)
        assert "kept here" in ask(workers[0], agent="recall", conversation=fault).json()["response"]
        with open_socket(workers[1], "/ws/chat/", session) as socket:
            socket.send(json.dumps({"type": "send", "message": "still here", "agent": "echo"}))
            assert "echo: still here" in until(socket, "done")["html"]
    wait_for(lambda: [readiness(worker) for worker in workers] == [(200, "ok")] * 2)
    assert statuses(at_once(workers, 8, key=f"{fault}-after")) == {200: 2, 429: 6}


@pytest.mark.parametrize("fault", ["stopped", "frozen"])
def test_without_postgresql_callers_get_503_and_nothing_is_lost_when_it_is_back(cluster, workers, provider, fault):
    session = cluster.proxy.sign_in("owner")
    cookie = {"Cookie": f"hub_session={session.cookies['hub_session']}"}
    provider.script("model", say("model", rest := threading.Event(), " speaking"))
    begun = events(workers[0].post("/api/chat", {"message": fault, "agent": "model", "stream": True}, stream=True))
    with getattr(cluster.database, fault)(), ThreadPoolExecutor() as pool:
        rest.set()
        during = [
            pool.submit(ask, workers[1], conversation="old"),
            pool.submit(workers[1].get, "/readyz"),
            pool.submit(workers[0].get, "/api/status", "admin"),
            pool.submit(cluster.proxy.get, "/decisions/", None, headers=cookie),
        ]
        assert [each.result().status_code for each in during] == [503] * 4
        assert list(begun)[-1][1]["error"]["code"] == "unavailable"
        assert ask(workers[0], agent="model").headers["Retry-After"]
        assert len(provider.calls("model")) == 1
        assert requests.get(f"{workers[0].url}/healthz").status_code == 200
    wait_for(lambda: [readiness(worker) for worker in workers] == [(200, "ok")] * 2)
    assert statuses(response for at in range(5) for response in at_once(workers, 4, conversation=f"{fault}{at}")) == {
        200: 20
    }
    assert workers[0].query("select response from routing_decision where message = ?", fault) == [("model speaking",)]
