"""Every page, socket and route against every kind of caller. A new route needs a line in `ROUTES`."""

import json
import re
import uuid

import pytest
import requests
from django.urls import URLResolver, get_resolver
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from hubsite import doors
from hubsite.doors import unserved
from hubsite.http.router import OPEN_ROUTES
from hubsite.urls import websocket_urlpatterns
from tests.support.files import attached
from tests.support.hubs import python
from tests.support.oidc import TokenIssuer
from tests.support.process import HubProcess

ID = uuid.uuid4()

SUPERUSER = {"superuser"}
READERS = SUPERUSER | {"reader"}
STAFF = READERS | {"staff"}
APPROVERS = STAFF | {"approver"}
USERS = APPROVERS | {"user"}
CHATTERS = USERS | {"visitor"}
ADMIN_KEYS = {"admin key", "textless key"}
BEARERS = ADMIN_KEYS | {"key", "delegate key", "token"}
ANYONE = CHATTERS | BEARERS | {"nobody", "deactivated user", "revoked key", "expired key", "ID token"}

# By pattern: each request to try, with who is let in. What they then get, such as a 404 for the made-up id, is for
# other tests.
ROUTES = {
    "login/": {"GET /login/": ANYONE},
    "login/oidc/": {"GET /login/oidc/": ANYONE},
    "login/oidc/callback/": {"GET /login/oidc/callback/": ANYONE},
    "password/": {"GET /password/": USERS},
    "admin/password_change/": {"GET /admin/password_change/": USERS},
    "connections/": {"GET /connections/": USERS},
    "connections/go-on/": {"POST /connections/go-on/": USERS},
    "connections/<slug:name>/connect/": {"GET /connections/s/connect/": USERS},
    "connections/<slug:name>/callback/": {"GET /connections/s/callback/": USERS},
    "connections/<slug:name>/callback/<slug:issuer>/": {"GET /connections/s/callback/i/": USERS},
    "connections/<slug:name>/disconnect/": {"POST /connections/s/disconnect/": USERS},
    "logout/": {"GET /logout/": ANYONE},
    "signin/<int:pk>/<token>/": {"GET /signin/999/wrong/": set()},
    "conversations/": {"GET /conversations/": CHATTERS},
    "conversations/rename/": {"POST /conversations/rename/ c=c&title=t": CHATTERS},
    "conversations/delete/": {"POST /conversations/delete/": CHATTERS},
    "dashboard/": {"GET /dashboard/": STAFF},
    "dashboard/operate/": {"POST /dashboard/operate/ agent=echo&action=reset": SUPERUSER},
    "dashboard/agents/<path:name>/": {"GET /dashboard/agents/echo/": STAFF},
    "rehearsals/start/": {"POST /rehearsals/start/": SUPERUSER},
    "rehearsals/<uuid:pk>/": {f"GET /rehearsals/{ID}/": READERS},
    "rehearsals/<uuid:pk>/progress/": {f"GET /rehearsals/{ID}/progress/": READERS},
    "rehearsals/<uuid:pk>/stop/": {f"POST /rehearsals/{ID}/stop/": SUPERUSER},
    "dashboard/candidates/<str:name>/": {"POST /dashboard/candidates/echo/ action=promote": SUPERUSER},
    "spend/": {"GET /spend/": STAFF},
    "decisions/": {"GET /decisions/": STAFF},
    "decisions/<uuid:pk>/": {f"GET /decisions/{ID}/": STAFF},
    "approvals/": {"GET /approvals/": APPROVERS},
    # An approver is told no more of a made-up id than of a call that is not theirs to decide.
    "approvals/<uuid:pk>/": {f"POST /approvals/{ID}/ verdict=approve": STAFF},
    "review/": {"GET /review/": READERS, "POST /review/": READERS},
    "review/try/": {"POST /review/try/": READERS},
    "review/label/<uuid:decision>/": {f"POST /review/label/{ID}/": READERS},
    "review/examples/<name>/": {"GET /review/examples/echo/": SUPERUSER},
    "review/examples/<name>/draft/": {"POST /review/examples/echo/draft/": SUPERUSER},
    "review/replay/": {"GET /review/replay/": READERS},
    "review/undo/<int:lesson>/": {"GET /review/undo/999/": READERS, "POST /review/undo/999/": READERS},
    "review/subject/give/": {"POST /review/subject/give/": READERS},
    "review/subject/agent/": {"POST /review/subject/agent/ name=echo&description=Taken": SUPERUSER},
    "review/learned/": {"GET /review/learned/": READERS},
    "review/learned/drop/": {"POST /review/learned/drop/": READERS},
    "review/learned/apply/": {"POST /review/learned/apply/ until=2026-01-01": SUPERUSER},
    "review/learned/undo/<int:pk>/": {"GET /review/learned/undo/1/": READERS, "POST /review/learned/undo/1/": READERS},
    "admin/": {"GET /admin/": STAFF},
    "admin/login/": {"GET /admin/login/": ANYONE},
    "ws/chat/": {"SOCKET /ws/chat/": CHATTERS},
    "ws/approvals/": {"SOCKET /ws/approvals/": APPROVERS},
    "ws/dashboard/": {"SOCKET /ws/dashboard/": STAFF},
    "/healthz": {"GET /healthz": ANYONE},
    "/readyz": {"GET /readyz": ANYONE},
    "/.well-known/oauth-protected-resource/mcp": {"GET /.well-known/oauth-protected-resource/mcp": ANYONE},
    "/metrics": {"GET /metrics": ADMIN_KEYS},
    "/api/chat": {"POST /api/chat": BEARERS},
    "/mcp": {"POST /mcp": BEARERS},
    doors.files.ROUTES[0].path: {f"GET /api/files/{ID}": BEARERS | CHATTERS},
    "/api/route": {"POST /api/route": BEARERS},
    "/api/tools/(?P<name>[^/]+)": {"POST /api/tools/none": BEARERS},
    "/v1/chat/completions": {"POST /v1/chat/completions": BEARERS},
    "/v1/responses": {"POST /v1/responses": BEARERS},
    "/v1/models": {"GET /v1/models": BEARERS},
    "/v1/models/(?P<model>[^/]+)": {"GET /v1/models/echo": BEARERS},
    "/agents": {"GET /agents": BEARERS},
    "/agent/(?P<agent_id>[^/]+)": {"DELETE /agent/echo": BEARERS},
    "/agent/(?P<agent_id>[^/]+)(?:/chat)?": {"POST /agent/echo/chat": BEARERS},
    "/agent/(?P<agent_id>[^/]+)/invoke": {"POST /agent/echo/invoke": BEARERS},
    unserved.PATHS: {"GET /v1/nothing": ANYONE},
    "^(?:api|agent)/": {"GET /agent/no/such/thing": ANYONE},
    "api/": {"GET /api/": ANYONE},
    "api/docs": {"GET /api/docs": ANYONE},
    "api/openapi.json": {"GET /api/openapi.json": ANYONE},
    "api/agents": {"GET /api/agents": BEARERS, "POST /api/agents": ADMIN_KEYS},
    "api/agents/<name>": {f"{method} /api/agents/none": ADMIN_KEYS for method in ("GET", "PATCH", "DELETE")},
    "api/breakers": {"GET /api/breakers": ADMIN_KEYS},
    "api/breakers/<name>/<action>": {"POST /api/breakers/none/reset": ADMIN_KEYS},
    "api/status": {"GET /api/status": ADMIN_KEYS},
    "api/spend": {"GET /api/spend": ADMIN_KEYS},
    "api/tools": {"GET /api/tools": BEARERS},
    "api/approvals": {"GET /api/approvals": BEARERS},
    "api/approvals/<uuidstr:id>": {f"GET /api/approvals/{ID}": BEARERS},
    "api/approvals/<uuidstr:id>/withdraw": {f"POST /api/approvals/{ID}/withdraw": BEARERS},
    "api/approvals/<uuidstr:id>/<action>": {f"POST /api/approvals/{ID}/approve": ADMIN_KEYS | {"token"}},
    "api/decisions": {"GET /api/decisions": ADMIN_KEYS},
    "api/decisions/<uuidstr:id>": {f"GET /api/decisions/{ID}": ADMIN_KEYS},
    "api/decisions/<uuidstr:id>/label": {f"POST /api/decisions/{ID}/label": ADMIN_KEYS},
    "api/decisions/<uuidstr:id>/transcript": {f"GET /api/decisions/{ID}/transcript": {"admin key"}},
    "api/decisions/<uuidstr:id>/feedback": {f"POST /api/decisions/{ID}/feedback": BEARERS},
    # Last, since it makes a visitor of a user who has been deactivated.
    "": {"GET /": ANYONE},
}
# The pages of a model in the admin take that model's permission, which only the superuser here has.
OWN_ADMIN_PAGES = ("admin/", "admin/login/", "admin/password_change/")
MODEL_LIST = re.compile(r"admin/\w+/\w+/")

SET_UP = """
from django.contrib.auth.models import Group, Permission, User
from routing.models import Key
password = User.objects.get(username="owner").password
User.objects.create(username="staff", password=password, is_staff=True)
reader = User.objects.create(username="reader", password=password, is_staff=True)
reader.user_permissions.add(Permission.objects.get(codename="read_text"))
User.objects.create(username="approver", password=password).groups.add(Group.objects.get(name="finance"))
Key.objects.filter(name="expired").update(expires="2020-01-01T00:00Z")
"""
KEYS = {
    "key": ("main", {}),
    "delegate key": ("bot", {"delegate": True, "match_users": True}),
    "admin key": ("admin", {"admin": True}),
    "textless key": ("textless", {"admin": True, "read_text": False}),
    "revoked key": ("revoked", {}),
    "expired key": ("expired", {}),
}
LOGINS = {
    "superuser": "owner",
    "reader": "reader",
    "staff": "staff",
    "approver": "approver",
    "user": "teammate",
    "deactivated user": "outsider",
}


def patterns(entries, prefix=""):
    for entry in entries:
        if isinstance(entry, URLResolver):
            yield from patterns(entry.url_patterns, prefix + str(entry.pattern))
        else:
            yield prefix + str(entry.pattern)


def test_every_route_is_in_the_table():
    pages = {*patterns(get_resolver().url_patterns), *patterns(websocket_urlpatterns)}
    own = {each for each in pages if not each.startswith("admin/") or each in OWN_ADMIN_PAGES}
    assert {*own, *OPEN_ROUTES, *(route.path for route in doors.ROUTES)} == set(ROUTES)


@pytest.fixture(scope="module")
def hub(tmp_path_factory):
    issuer = TokenIssuer()
    env = {"HUB_PUBLIC_CHAT": "true", "HUB_RATE_LIMIT": "10000/minute", **issuer.env}
    hub = HubProcess(tmp_path_factory.mktemp("who"), **env)
    # Its person is staff, which must not make the token an admin key.
    hub.tokens = {"token": issuer.token(groups=["Admins"]), "ID token": issuer.token(nonce="n")}
    config = {
        "agents": [python("echo", accepts=["image/*"]), python("caller", tools=["pay", "snapshot"])],
        "groups": [{"name": "admins", "oidc_group": "Admins", "staff": True}, {"name": "finance"}],
        "policies": [{"name": "large", "tool": "pay", "effect": "approve", "approvers": ["finance"]}],
    }
    try:
        hub.start("--init", hub.write(config)).populate(dict(KEYS.values()))
        hub.run("shell", "--no-imports", "-c", SET_UP)
        fill_the_log(hub)
        yield hub
    finally:
        hub.stop()
        issuer.close()


def fill_the_log(hub):
    """An empty list shows no row, and so fails on none."""
    hub.post("/api/chat", {"agent": "caller", "message": json.dumps(["no such tool", {}])})
    [approval] = hub.chat(json.dumps(["pay", {"amount": 5}]), agent="caller")["approvals"]
    [file] = hub.chat(json.dumps(["snapshot", {}]), agent="caller")["files"]
    hub.chat("Look", agent="echo", files=[attached()])
    unmatched = f"/api/decisions/{hub.chat('Meant for nobody')['decision']}"
    hub.post(f"{unmatched}/feedback", {"good": False, "comment": "Not what I asked"}).raise_for_status()
    hub.post(f"{unmatched}/label", {"label": "echo"}, "admin").raise_for_status()
    decisions = [each["id"] for each in hub.get("/api/decisions", "admin").json()["items"]]
    hub.ids = [*decisions, approval, file["url"].rpartition("/")[2]]


def session_of(hub, caller):
    session = hub.sign_in(LOGINS[caller]) if caller in LOGINS else requests.Session()
    session.get(hub.url + ("/" if caller == "visitor" else "/login/"))
    session.headers["X-CSRFToken"] = session.cookies["hub_csrf"]
    if caller in KEYS:
        session.headers["Authorization"] = f"Bearer {hub.keys[KEYS[caller][0]]}"
    if caller in hub.tokens:
        session.headers["Authorization"] = f"Bearer {hub.tokens[caller]}"
    if caller == "delegate key":
        session.headers["X-Hub-User"] = "owner"  # matching a superuser confers nothing
    if caller == "deactivated user":
        hub.query("update auth_user set is_active = false where username = 'outsider'")
    return session


def assert_is_sound(response, request):
    assert response.status_code < 500, request
    assert "object at 0x" not in response.text, request


def is_let_in(hub, session, request):
    method, path, *form = request.split()
    # The cookies are copied, so that one request, such as a first visit to the chat, does not change the next.
    cookies, headers = session.cookies.get_dict(), {"Origin": hub.url, **session.headers}
    if method == "SOCKET":
        headers = {
            "Cookie": "; ".join(map("=".join, cookies.items())),
            "Authorization": headers.get("Authorization", ""),
        }
        try:
            with connect(hub.url.replace("http", "ws") + path, origin=hub.url, additional_headers=headers, proxy=None):
                return True
        except InvalidStatus:
            return False
    if form:
        headers["Content-Type"] = "application/x-www-form-urlencoded"
    response = requests.request(
        method, hub.url + path, data="".join(form), cookies=cookies, headers=headers, allow_redirects=False, timeout=30
    )
    assert_is_sound(response, request)
    is_sent_to_sign_in = "login/?next" in response.headers.get("Location", "") and "login" not in path
    return response.status_code not in (401, 403) and not is_sent_to_sign_in


@pytest.mark.parametrize("caller", sorted(ANYONE))
def test_each_caller_is_let_in_exactly_where_the_table_says(hub, caller):
    table = {request: allowed for tried in ROUTES.values() for request, allowed in tried.items()}
    for pattern in filter(MODEL_LIST.fullmatch, patterns(get_resolver().url_patterns)):
        if pattern != "admin/password_change/done/":
            table[f"GET /{pattern}"] = SUPERUSER
    session = session_of(hub, caller)
    wrong = [request for request, allowed in table.items() if is_let_in(hub, session, request) != (caller in allowed)]
    assert wrong == []


@pytest.mark.parametrize("caller", ["superuser", "staff", "auditor", "key", "admin key", "textless key"])
def test_no_route_fails_on_a_real_row(hub, caller):
    """The table's ids are made up, so it reaches no page that shows one row."""
    session = hub.sign_in(caller) if caller == "auditor" else session_of(hub, caller)
    reads = [request.split()[1] for tried in ROUTES.values() for request in tried if request.startswith("GET ")]
    paths = [path.replace(str(ID), real) for path in reads if str(ID) in path for real in hub.ids]
    paths += ["/decisions/?format=csv", "/dashboard/agents/caller/"]
    for pattern in filter(MODEL_LIST.fullmatch, patterns(get_resolver().url_patterns)):
        listing = session.get(f"{hub.url}/{pattern}", allow_redirects=False)
        assert_is_sound(listing, pattern)
        paths += re.findall(rf'href="(/{pattern}[^/"]+/change/)', listing.text)[:3]
    for path in paths:
        assert_is_sound(session.get(hub.url + path, allow_redirects=False), path)


def test_a_key_that_may_not_read_text_gets_an_empty_comment(hub):
    admin, textless = (hub.get("/api/decisions", key).json()["items"] for key in ("admin", "textless"))
    assert {each["comment"] for each in admin} == {"", "Not what I asked"}
    assert {each["comment"] for each in textless} == {""}
