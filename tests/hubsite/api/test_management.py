import re
import subprocess
import sys
import uuid
from pathlib import Path

import pytest
import requests
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from hubsite.doors import ROUTES
from hubsite.urls import urlpatterns
from tests.support.hubs import python

FOR_ANY_KEY = {
    "POST /agent/x/invoke",
    *("POST /api/chat", "POST /api/route", "POST /api/tools/x", "POST /v1/chat/completions", "POST /agent/x"),
    *("GET /v1/models", "GET /v1/models/x", "GET /agents", "DELETE /agent/x", "GET /api/agents", "GET /api/tools"),
    *("GET /api/approvals", "GET /api/approvals/ID", "POST /api/decisions/ID/feedback"),
    "POST /api/approvals/ID/withdraw",
    *("POST /mcp", "POST /v1/responses", "GET /api/files/ID"),
}


def routes(server):
    """From the code and from the OpenAPI document, so that a new route cannot be missed."""
    found = {f"{route.method} {re.sub(r'[(][?]P.*?[)]', 'x', route.path).partition('(')[0]}" for route in ROUTES}
    found = {re.sub("/api/files/.*", "/api/files/ID", route) for route in found}
    for template, methods in server.get("/api/openapi.json", None).json()["paths"].items():
        path = template.replace("{id}", "ID").replace("approvals/ID/{action}", "approvals/ID/approve")
        found |= {f"{method.upper()} {re.sub('{.*?}', 'x', path)}" for method in methods}
    return found


def test_every_route_needs_a_live_key_and_most_need_an_admins(server):
    assert routes(server) > FOR_ANY_KEY
    for route in routes(server):
        method, path = route.replace("ID", str(uuid.uuid4())).split()
        none, revoked, plain = (server.request(method, path, {}, key) for key in (None, "revoked", "main"))
        assert (none.status_code, revoked.status_code, "error" in none.json()) == (401, 401, True), route
        assert (plain.status_code == 403) == (route not in FOR_ANY_KEY), route


@pytest.mark.parametrize("key", [None, "revoked", "main", "admin"])
def test_no_key_opens_a_page_or_a_websocket(server, key):
    pages = [
        re.sub("<(int:|slug:)?\\w+>", "1", re.sub("<uuid:\\w+>", str(uuid.uuid4()), str(url.pattern)))
        for url in urlpatterns
    ]
    for page in pages:
        if not page.startswith(("log", "signin", "admin/login", "health", "ready", "api", "^", "conversations")):
            assert "login/" in server.get(f"/{page}", key, allow_redirects=False).headers["Location"], page
    headers = {"Authorization": f"Bearer {server.keys[key]}"} if key else {}
    for path in ("/ws/chat/", "/ws/dashboard/"):
        with pytest.raises(InvalidStatus, match="403"):
            connect(server.url.replace("http", "ws") + path, origin=server.url, additional_headers=headers, proxy=None)


def test_an_agent_is_created_changed_forced_open_and_deleted(server):
    def admin(method, path, body=None):
        return server.request(method, f"/api/{path}", body, "admin")

    assert [admin("POST", "agents", python("new", "echo")).status_code for _ in range(2)] == [201, 409]
    assert server.chat("hi", agent="new")["response"] == "echo: hi"
    assert admin("PATCH", "agents/new", {"target": "parrot"}).json()["target"] == "parrot"
    assert server.chat("hi", agent="new")["response"] == "hi"
    assert (
        'target: no Python agent named "os.system"'
        in admin("PATCH", "agents/new", {"target": "os.system"}).json()["error"]["message"]
    )

    assert admin("POST", "breakers/new/open").json()["breaker"] == "forced_open"
    assert server.post("/api/chat", {"message": "hi", "agent": "new"}).status_code == 503
    row = next(agent for agent in admin("GET", "status").json()["agents"] if agent["name"] == "new")
    assert (row["breaker"], row["requests"]) == ("forced_open", 3)
    assert [admin("DELETE", f"agents/{name}").status_code for name in ("new", "new", "fallback")] == [204, 404, 409]


def test_decisions_are_paged_and_only_their_caller_gives_a_thumb(server):
    conversation = uuid.uuid4().hex
    made = [server.chat("echo", conversation=conversation)["decision"] for _ in range(3)]
    first = server.get(f"/api/decisions?conversation={conversation}&limit=2", "admin").json()
    rest = server.get(f"/api/decisions?conversation={conversation}&before={first['next']}", "admin").json()
    assert ([item["id"] for item in first["items"] + rest["items"]], rest["next"]) == (made[::-1], None)
    thumbs = [server.post(f"/api/decisions/{made[0]}/feedback", {"good": True}, key) for key in ("other", "main")]
    assert [response.status_code for response in thumbs] == [404, 200]
    assert server.get(f"/api/decisions/{made[0]}", "admin").json()["good"] is True


def test_a_label_goes_live_and_schemathesis_finds_no_500(fresh):
    config = {"agents": [python("echo", examples=["Repeat this"]), python("parrot", examples=["Feed the bird"])]}
    fresh.env["HUB_RATE_LIMIT"] = "100000/minute"
    fresh.start("--init", fresh.write(config)).populate({"main": {"admin": True, "delegate": True, "tools": ["find"]}})
    decision = fresh.chat("zeppelin")["decision"]
    assert fresh.post(f"/api/decisions/{decision}/label", {"label": "parrot"}).status_code == 200
    assert fresh.chat("zeppelin")["agent"] == "parrot"

    # Creating agents is fuzzed apart, in this process: a generated URL must never be called.
    command = [Path(sys.executable).with_name("schemathesis"), "run", f"{fresh.url}/api/openapi.json"]
    command += ["-H", f"Authorization: Bearer {fresh.keys['main']}", "--checks", "not_a_server_error", "--seed", "1"]
    command += [
        "--max-examples",
        "12",
        "--phases",
        "coverage,fuzzing",
        "--exclude-operation-id-regex",
        "(create|change)_agent",
    ]
    done = subprocess.run(command, cwd=fresh.folder, capture_output=True, text=True)
    assert (done.returncode, "Traceback" in fresh.log) == (0, False), done.stdout + fresh.log
    assert requests.get(f"{fresh.url}/api/nothing").json()["error"]["code"] == "not_found"


def test_sign_in_attempts_are_throttled_on_both_forms(server):
    session = requests.Session()
    session.get(f"{server.url}/login/")
    form = {"username": "nobody", "password": "guess", "csrfmiddlewaretoken": session.cookies["hub_csrf"]}
    tries = [session.post(server.url + path, form) for path in ("/login/", "/admin/login/") * 4]
    assert [response.status_code for response in tries] == [200] * 5 + [429] * 3
    assert server.sign_in("teammate")
