"""People's own accounts at a real MCP server, behind a real OAuth server, through a whole hub."""

import html
import json
import re
from concurrent.futures import ThreadPoolExecutor

import pytest
import requests
from mcp.shared.auth import OAuthClientInformationFull

from tests.hubsite.doors.test_mcp import connected
from tests.support import wait_for
from tests.support.hubs import llm, python
from tests.support.oauth_mcp import TICKETS, TicketServer
from tests.support.process import HubProcess
from tests.support.services import postgres
from tests.support.sockets import open_socket, until
from tests.support.upstream import call_tools, say

GRANT = ["tickets.*"]
KEYS = {
    "main": {"delegate": True, "match_users": True, "tools": GRANT},
    "unmatched": {"delegate": True, "tools": GRANT},
    "admin": {"admin": True},
}
MINE = json.dumps(["tickets.mine", {}])
LINK = re.compile(r"http://\S+/connections/\?call=\w+")


def config_for(tickets, **fields):
    return {
        "mcp_servers": [{"name": "tickets", "url": tickets.url, "auth": "oauth", **fields}],
        "agents": [
            python("caller", tools=GRANT, breaker={"failures": 1}),
            llm("desk", tools=GRANT),
            llm("narrow", tools=["tickets.mine"]),
        ],
        "groups": [{"name": "everyone", "agents": "all", "tools": GRANT}],
        "policies": [{"name": "closing", "tool": "tickets.close", "effect": "approve"}],
    }


@pytest.fixture
def tickets():
    server = TicketServer()
    yield server
    server.stop()


@pytest.fixture
def hub(fresh, tickets, upstream):
    fresh.env |= {"HUB_LLM_BASE_URL": upstream.url, "HUB_SECRET_TICKETS": "the-clients-secret"}
    fresh.start("--init", fresh.write(config_for(tickets))).populate(KEYS)
    return fresh


def use(hub, user, tool="mine", key="main"):
    return hub.post(f"/api/tools/tickets.{tool}", {"user": user}, key)


def consent_page(hub, session, link=None):
    page = session.get(link or f"{hub.url}/connections/")
    return session.get(hub.url + html.unescape(re.search(r'href="(/connections/tickets/connect/.*?)"', page.text)[1]))


def connect(hub, username, account, link=None):
    """Return the browser's session, and the page that it comes back to."""
    session = hub.sign_in(username)
    return session, session.post(consent_page(hub, session, link).url, {"account": account})


def connect_both(hub):
    connect(hub, "teammate", "ann")
    connect(hub, "outsider", "bob")


def records(hub):
    return hub.query("select count(*) from agents_accountrecord")[0][0]


async def test_before_anyone_has_connected_every_door_gives_the_link(hub, tickets, upstream):
    refused = use(hub, "teammate")
    assert (refused.status_code, refused.json()["error"]["code"]) == (403, "not_connected")
    assert LINK.search(refused.json()["error"]["message"])
    assert LINK.search(hub.chat(MINE, agent="caller", user="teammate")["response"])
    for agent, function in (("desk", "tickets__connect"), ("narrow", "tickets__mine")):
        upstream.script(agent, call_tools((function, {})), say("Sorry."))
        body = {"model": agent, "user": "teammate", "messages": [{"role": "user", "content": "My tickets?"}]}
        assert LINK.search(hub.post("/v1/chat/completions", body).json()["choices"][0]["message"]["content"])
        assert function in [tool["function"]["name"] for tool in upstream.calls(agent)[0].body["tools"]]
    async with connected(hub, "main", "teammate") as client:
        assert "tickets_connect" in str(await client.list_tools()).replace(".", "_")
        assert LINK.search((await client.call_tool("tickets.connect", {})).content[0].text)

    assert hub.query("select trouble from agents_mcpserver") == [("",)]
    hub.run("apply", "--strict", "hub.yaml")
    assert "WARNING" not in hub.log
    assert "ERROR" not in hub.log
    connect(hub, "teammate", "ann")
    hub.run("apply", "--strict", "hub.yaml")
    listed = {tool["name"] for tool in hub.get("/api/tools").json()["items"]}
    assert listed == {"tickets.mine", "tickets.close", "tickets.debug"}


def test_a_caller_who_is_no_person_is_refused_with_the_reason(hub, upstream):
    connect(hub, "teammate", "ann")
    cases = [
        (None, "main", "a key is no person"),
        ("nobody", "main", "matches none"),
        ("teammate", "unmatched", "match"),
    ]
    for user, key, reason in cases:
        refused = use(hub, user, key=key)
        assert (refused.status_code, refused.json()["error"]["code"]) == (403, "no_person")
        assert reason in refused.text
    upstream.script("desk", call_tools(("tickets__mine", {})), say("Sorry."))
    assert "a key is no person" in hub.chat("My tickets?", agent="desk")["response"]


def test_a_link_and_its_callback_work_only_for_their_person(hub, tickets):
    link = LINK.search(use(hub, "teammate").text)[0]
    assert "/login/" in requests.get(link).url
    stranger = hub.sign_in("owner")
    assert stranger.get(link).status_code == 403
    own = hub.sign_in("teammate")
    assert own.get(f"{hub.url}/connections/tickets/connect/").url == f"{hub.url}/connections/"
    assert "Access was not given" in own.post(consent_page(hub, own, link).url, {}).text

    consent = consent_page(hub, own, link).url
    callback = requests.post(consent, {"account": "ann"}, allow_redirects=False).headers["Location"]
    for other in (stranger, hub.sign_in("teammate")):
        assert "was not connected" in other.get(callback).text
    assert use(hub, "owner").status_code == use(hub, "teammate").status_code == 403
    assert "Go back to where you asked" in own.get(callback).text
    assert use(hub, "teammate").json() == {"result": TICKETS["ann"]}

    consent = consent_page(hub, stranger).url
    callback = requests.post(consent, {"account": "bob"}, allow_redirects=False).headers["Location"]
    assert "was not connected" in stranger.get(re.sub("iss=[^&]*", "iss=another", callback)).text
    assert use(hub, "owner").status_code == 403


def test_one_persons_trouble_is_nobody_elses(hub, tickets):
    connect_both(hub)
    assert use(hub, "teammate", "debug").json() == {"result": "You sent [token]"}
    tickets.provider.revoke("ann")
    for user in ("teammate", "teammate", "owner"):
        assert LINK.search(hub.chat(MINE, agent="caller", user=user)["response"])
    assert "needs connecting again" in hub.sign_in("teammate").get(f"{hub.url}/connections/").text
    assert TICKETS["bob"] in hub.chat(MINE, agent="caller", user="outsider")["response"]

    connect(hub, "teammate", "ann")
    tickets.provider.access = {key: each for key, each in tickets.provider.access.items() if each.subject != "ann"}
    tickets.answer("/token", 500)
    assert "cannot be renewed" in hub.chat(MINE, agent="caller", user="teammate")["response"]
    assert TICKETS["bob"] in hub.chat(MINE, agent="caller", user="outsider")["response"]
    assert hub.query("select trouble from agents_mcpserver") == [("",)]
    assert not [token for token in tickets.provider.issued if token in hub.log]


def test_a_server_that_wants_a_further_scope_gets_it_by_the_same_link(hub, tickets):
    connect(hub, "teammate", "ann")
    tickets.answer("/mcp", 403, {"WWW-Authenticate": 'Bearer error="insufficient_scope", scope="write"'})
    link = LINK.search(use(hub, "teammate").text)[0]
    tickets.overrides.clear()
    assert "is ready" in connect(hub, "teammate", "ann", link)[1].text
    assert set(list(tickets.provider.access.values())[-1].scopes) == {"read", "write"}


def test_nobody_is_asked_to_approve_what_cannot_run_and_an_approved_call_is_the_askers(hub, tickets):
    connect(hub, "owner", "bob")
    assert use(hub, "teammate", "close").json()["error"]["code"] == "not_connected"
    connect(hub, "teammate", "ann")
    close = json.dumps(["tickets.close", {}])
    for expected in (TICKETS["ann"], "/connections/?call="):
        [approval] = hub.chat(close, agent="caller", user="teammate")["approvals"]
        hub.post(f"/api/approvals/{approval}/approve", key="admin").raise_for_status()
        assert expected in wait_for(lambda: hub.get(f"/api/approvals/{approval}").json().get("reply"))  # noqa: B023
        tickets.provider.revoke("ann")


def test_going_on_repeats_no_action_and_a_second_click_does_nothing(hub, tickets, upstream):
    hub.run("apply", hub.write({"agents": [llm("desk", tools=[*GRANT, "pay"])]}))
    upstream.script("desk", call_tools(("pay", {"amount": 5})), call_tools(("tickets__mine", {})), say("Paid."))
    session = hub.sign_in("teammate")
    with open_socket(hub, "/ws/chat/", session) as socket:
        hub.get("/api/agents", key="admin")  # which loads the new configuration
        socket.send(json.dumps({"type": "send", "message": "Pay 5, and show my tickets", "agent": "desk"}))
        link = LINK.search(until(socket, "done")["html"])[0]
    assert "Go on" in session.post(consent_page(hub, session, link).url, {"account": "ann"}).text

    upstream.script("desk", call_tools(("tickets__mine", {})), say("Here they are."))
    form = {"call": link.partition("=")[2], "csrfmiddlewaretoken": session.cookies["hub_csrf"]}
    for _ in range(2):
        chat = session.post(f"{hub.url}/connections/go-on/", form).url
        wait_for(lambda: hub.query("select count(*) from routing_decision") == [(2,)])
    assert session.get(chat).text.count("I have connected my account at tickets") == 1
    ran = hub.query("select tool from routing_toolcall where status = 'succeeded' order by created")
    assert ran == [("pay",), ("tickets.mine",)]


def test_a_consulted_agents_need_of_an_account_reaches_the_reply(hub, upstream):
    hub.run("apply", hub.write({"agents": [llm("front", consults=["narrow"])]}))
    hub.get("/api/agents", key="admin")  # which loads the new configuration
    upstream.script("front", call_tools(("consult", {"agent": "narrow", "question": "Tickets?"})), say("No luck."))
    upstream.script("narrow", call_tools(("tickets__mine", {})), say("Sorry."))
    assert len(LINK.findall(hub.chat("My tickets?", agent="front", user="teammate")["response"])) == 1


def test_erasing_and_deactivating_remove_a_persons_tokens(hub):
    connect_both(hub)
    assert "connections: 1" in hub.run("erase", "teammate").stdout
    assert use(hub, "teammate").status_code == 403
    assert use(hub, "outsider").status_code == 200
    script = "from django.contrib.auth.models import User\nu = User.objects.get(username='outsider')\n"
    hub.run("shell", "--no-imports", "-c", script + "u.is_active = False; u.save()")
    assert records(hub) == 0


def test_tokens_never_follow_a_name_to_another_server(hub, tickets):
    connect(hub, "teammate", "ann")
    other = TicketServer()
    try:
        hub.run("apply", hub.write(config_for(other)))
        assert records(hub) == 0
        assert use(hub, "teammate").json()["error"]["code"] == "not_connected"
        assert other.bearers == []
        connect(hub, "teammate", "bob")
        assert use(hub, "teammate").json() == {"result": TICKETS["bob"]}

        bare = {"mcp_servers": [], "agents": [python("echo")], "groups": [], "policies": []}
        hub.run("apply", "--prune", hub.write(bare))
        assert records(hub) == 0
        assert not {bearer.removeprefix("Bearer ") for bearer in other.bearers} & set(tickets.provider.issued)
    finally:
        other.stop()


def test_a_client_that_was_registered_beforehand_connects_and_doctor_gives_its_redirect_uri(hub):
    closed = TicketServer(registers_clients=False)
    try:
        hub.run("apply", hub.write(config_for(closed)))
        assert "/connections/tickets/callback/" in hub.run("doctor", "--json", check=False).stdout
        assert "give the hub a client_id" in consent_page(hub, hub.sign_in("teammate")).text
        closed.provider.clients["hub"] = OAuthClientInformationFull(
            client_id="hub",
            client_secret="the-clients-secret",
            token_endpoint_auth_method="client_secret_post",
            redirect_uris=[f"{hub.url}/connections/tickets/callback/"],
            scope="read extra",
        )
        client = {"client_id": "hub", "client_secret": "${HUB_SECRET_TICKETS}", "scopes": ["read", "extra"]}
        hub.run("apply", hub.write(config_for(closed, **client)))
        connect(hub, "teammate", "ann")
        closed.expire_access_tokens()
        assert use(hub, "teammate").json() == {"result": TICKETS["ann"]}
        assert [token.scopes for token in closed.provider.access.values()] == [["read", "extra"]]
        assert hub.query("select issuer from agents_mcpserver") == [(closed.issuer,)]
    finally:
        closed.stop()


def test_workers_that_race_refresh_a_token_once(tmp_path_factory, tickets):
    env = {"DATABASE_URL": postgres().new_database(), "DJANGO_SECRET_KEY": "shared" * 10}
    first, second = workers = [HubProcess(tmp_path_factory.mktemp("worker"), **env) for _ in range(2)]
    try:
        second.keys = first.start("--init", first.write(config_for(tickets))).populate(KEYS)
        connect(first, "teammate", "ann")
        assert use(second.start(), "teammate").status_code == 200
        tickets.provider.refresh_seconds = 0.3
        tickets.expire_access_tokens()
        with ThreadPoolExecutor(8) as threads:
            results = list(threads.map(lambda worker: use(worker, "teammate").json(), workers * 4))
        assert results == [{"result": TICKETS["ann"]}] * 8
        assert tickets.provider.refreshed == ["ann"]
    finally:
        first.stop()
        second.stop()
