import json

import pytest
import requests
from websockets.sync.client import connect

from hubsite.boot.environment import Environment
from hubsite.http.addresses import client_address
from tests.support.hubs import python

PROXIES = "10.0.0.0/24, ::1"


@pytest.mark.parametrize(
    ("proxies", "peer", "forwarded_for", "client"),
    [
        (None, "127.0.0.1", "192.0.2.1", "192.0.2.1"),
        (None, "::1", "192.0.2.1", "192.0.2.1"),
        (None, "::ffff:127.0.0.1", "192.0.2.1", "192.0.2.1"),
        (None, "127.0.0.1", "", "127.0.0.1"),
        (None, "10.0.0.5", "192.0.2.1", "10.0.0.5"),
        ("none", "127.0.0.1", "192.0.2.1", "127.0.0.1"),
        (PROXIES, "127.0.0.1", "192.0.2.1", "127.0.0.1"),
        (PROXIES, "10.0.0.5", "192.0.2.9, 192.0.2.1", "192.0.2.1"),
        (PROXIES, "10.0.0.5", "192.0.2.9, 192.0.2.1,10.0.0.6", "192.0.2.1"),
        (PROXIES, "10.0.0.5", "10.0.0.7, 10.0.0.6", "10.0.0.7"),
        (PROXIES, "10.0.0.5", "192.0.2.1:5050", "192.0.2.1"),
        (PROXIES, "10.0.0.5", "[2001:DB8:0::1]:5050", "2001:db8::1"),
        (PROXIES, "10.0.0.5", "192.0.2.9, unknown", "10.0.0.5"),
        (PROXIES, "10.0.0.5", "fe80::1%\udcff\x00", "fe80::1"),
    ],
)
def test_only_a_trusted_proxy_states_the_clients_address(settings, proxies, peer, forwarded_for, client):
    given = {"HUB_TRUSTED_PROXIES": proxies} if proxies else {}
    settings.HUB_TRUSTED_PROXIES = Environment.model_validate(given).HUB_TRUSTED_PROXIES
    assert client_address(peer, forwarded_for) == client


@pytest.mark.parametrize("value", ["nginx", "*", "10.0.0.0/33", "none, 10.0.0.1"])
def test_a_proxy_that_is_no_address_is_refused(value):
    with pytest.raises(ValueError, match="is not an IP address or network"):
        Environment.model_validate({"HUB_TRUSTED_PROXIES": value})


def guess_password(hub, session, address):
    form = {"username": "admin", "password": "wrong", "csrfmiddlewaretoken": session.cookies["hub_csrf"]}
    return session.post(f"{hub.url}/login/", form, headers={"X-Forwarded-For": address}).status_code


def visitor_is_admitted(hub, address):
    visitor = requests.get(hub.url).cookies["hub_session"]
    # As a client's own line, and then the one that a proxy adds.
    headers = [("Cookie", f"hub_session={visitor}"), ("X-Forwarded-For", "192.0.2.99"), ("X-Forwarded-For", address)]
    url = hub.url.replace("http", "ws") + "/ws/chat/"
    with connect(url, origin=hub.url, additional_headers=headers, proxy=None) as socket:
        socket.send(json.dumps({"type": "send", "message": "Hello", "conversation": "c"}))
        while (frame := json.loads(socket.recv(10)))["type"] not in ("done", "error"):
            pass
    return frame["type"] == "done"


@pytest.mark.parametrize(("proxies", "is_believed"), [("", True), ("192.0.2.200", False)])
def test_sign_ins_and_visitors_are_counted_by_the_address_that_is_believed(fresh, proxies, is_believed):
    fresh.env |= {
        "HUB_TRUSTED_PROXIES": proxies,
        "HUB_PUBLIC_URL": "http://hub.test",
        "HUB_PUBLIC_CHAT": "true",
        "HUB_PUBLIC_RATE_LIMIT": "1/hour",
    }
    config = {"agents": [python("echo")], "groups": [{"name": "visitors", "agents": ["echo"]}]}
    fresh.start("--init", fresh.write(config))
    session = requests.Session()
    session.get(f"{fresh.url}/login/")
    statuses = [guess_password(fresh, session, f"192.0.2.{number}") for number in range(12)]
    assert (429 not in statuses) == is_believed
    admitted = [visitor_is_admitted(fresh, address) for address in ("192.0.2.1", "192.0.2.1", "192.0.2.2")]
    assert admitted == [True, False, is_believed]
    assert fresh.log.count("is not in HUB_TRUSTED_PROXIES") == (0 if is_believed else 1)
