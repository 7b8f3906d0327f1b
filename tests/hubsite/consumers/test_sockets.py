import json
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pytest
from websockets.exceptions import ConnectionClosed, InvalidStatus

from hubsite.consumers.dashboard import FEED_DELAY
from tests.support import wait_for
from tests.support.sockets import feed, open_socket, until
from tests.support.upstream import say


@pytest.fixture(scope="module")
def sessions(served):
    return {name: served.sign_in(name) for name in ("owner", "teammate", "outsider")}


@pytest.mark.parametrize("path", ["/ws/chat/", "/ws/dashboard/"])
@pytest.mark.parametrize("origin", [None, "null", "http://elsewhere.test", "http://127.0.0.1:1"])
def test_a_foreign_origin_is_refused_even_on_the_same_host(server, sessions, path, origin):
    with pytest.raises(InvalidStatus, match="403"):
        open_socket(server, path, sessions["owner"], origin)


@pytest.mark.parametrize(
    ("path", "user"),
    [
        *(("/ws/chat/", None), ("/ws/dashboard/", None), ("/ws/dashboard/", "teammate"), ("/ws/x/", "owner")),
        *(("/ws/approvals/", None), ("/ws/approvals/", "teammate")),
    ],
)
def test_a_socket_needs_the_right_login(server, sessions, path, user):
    with pytest.raises(InvalidStatus, match="403"):
        open_socket(server, path, sessions.get(user))


@pytest.mark.parametrize("path", ["/ws/chat/", "/ws/dashboard/"])
def test_signing_out_closes_the_socket(server, path):
    session = server.sign_in("owner")
    with open_socket(server, path, session) as socket:
        session.post(f"{server.url}/logout/", {"csrfmiddlewaretoken": session.cookies["hub_csrf"]})
        with pytest.raises(ConnectionClosed, match="4401"):
            [socket.recv(10) for _ in range(5)]


@pytest.mark.parametrize(
    ("frame", "message"),
    [
        ("{", "not valid JSON"),
        (b"\xff", "not valid JSON"),
        ('{"type": "dance"}', "type: must be"),
        ('{"type": "send", "message": ""}', "is empty"),
        ('{"type": "send", "message": "\\ud800"}', "surrogate"),
        ('{"type": "send", "message": "a", "agent": "nobody"}', "no agent named"),
    ],
)
def test_a_bad_frame_gets_an_error_and_the_socket_carries_on(server, sessions, frame, message):
    with open_socket(server, "/ws/chat/", sessions["teammate"]) as socket:
        socket.send(frame)
        assert message in until(socket, "error")["message"]
        socket.send(json.dumps({"type": "send", "message": "echo on"}))
        assert "echo: echo on" in until(socket, "done")["html"]


def test_a_reply_goes_on_when_its_socket_closes(server, sessions, provider):
    provider.script("alone", say("So far", release := threading.Event(), " and on"))
    with open_socket(server, "/ws/chat/", sessions["teammate"]) as socket:
        socket.send(json.dumps({"type": "send", "message": "alone, then closed"}))
        wait_for(lambda: provider.calls("alone"))
    server.chat("echo meanwhile")
    release.set()
    sql = "select outcome, response from routing_decision where message = 'alone, then closed'"
    assert wait_for(lambda: server.query(sql)) == [("answered", "So far and on")]


def test_a_conversation_page_is_its_owners_alone(server, sessions):
    with open_socket(server, "/ws/chat/", sessions["teammate"]) as socket:
        socket.send(json.dumps({"type": "send", "message": "echo something private"}))
        url = f"{server.url}/?c={until(socket, 'admitted')['conversation']}"
        until(socket, "done")
    assert "something private" in sessions["teammate"].get(url).text
    for name in ("outsider", "owner"):
        form = {"c": url.partition("=")[2], "csrfmiddlewaretoken": sessions[name].cookies["hub_csrf"]}
        assert "something private" not in sessions[name].get(url).text
        sessions[name].post(f"{server.url}/conversations/delete/", form).raise_for_status()
    assert "something private" in sessions["teammate"].get(url).text
    assert "something private" not in sessions["outsider"].get(server.url).text


def test_the_dashboard_catches_up_on_decisions_made_by_another_process(server, sessions):
    with open_socket(server, "/ws/dashboard/", sessions["owner"]) as socket:
        server.run("ask", "echo from the terminal")
        assert wait_for(lambda: "echo from the terminal" in socket.recv(10))


def test_a_busy_dashboard_is_not_sent_again_what_the_feed_is_bringing(server, sessions):
    has_seen_enough, seen, ages_of_repeats, ticks = threading.Event(), set(), [], 0

    def keep_asking():
        while not has_seen_enough.is_set():
            server.chat("echo once")

    with open_socket(server, "/ws/dashboard/", sessions["owner"]) as socket, ThreadPoolExecutor(1) as pool:
        items = (item for item, _ in feed(socket))
        next(items)  # the figures with which it opens
        asking = pool.submit(keep_asking)
        try:
            while ticks < 4:
                item = next(items)
                ticks += item["type"] == "status"
                if item.get("message") == "echo once":
                    if item["id"] in seen:
                        ages_of_repeats.append(datetime.now(UTC) - datetime.fromisoformat(item["created"]))
                    seen.add(item["id"])
        finally:
            has_seen_enough.set()
        asking.result()
    assert seen
    # On a slow machine the feed may be late, and the log then stands in for it.
    assert [age for age in ages_of_repeats if age < FEED_DELAY] == []
