import json
import uuid

import pytest
from django.apps import apps
from django.contrib import admin
from django.contrib.auth.models import Group
from django.utils import timezone

from hubsite.auth import signin
from hubsite.boot import setup
from hubsite.pages import markdown
from routing.config import store
from routing.config.schema import Config
from routing.models import Breaker, BreakerChange, Decision
from routing.models.records import DecisionPart
from tests.support.hubs import python
from tests.support.sockets import open_socket, until


@pytest.mark.parametrize(
    "text",
    [
        "<script>alert(1)</script>",
        "<img src=x onerror=alert(1)>",
        "![x](http://elsewhere.test/pixel.png)",
        "[x](javascript:alert(1))",
        "[x](data:text/html,hi)",
    ],
)
def test_markdown_cannot_run_or_load_anything(text):
    html = markdown.render(text)
    assert not any(danger in html for danger in ("<script", "<img", 'href="javascript', 'href="data'))


def test_markdown_keeps_tables_and_code():
    html = markdown.render("| a |\n|---|\n| 1 |\n\n```\n<b>\n```")
    assert "<td>1</td>" in html
    assert "<code>&lt;b&gt;" in html


def test_a_sign_in_link_works_once(client, admin_user):
    for _ in range(2):
        admin_user.refresh_from_db()
        link = signin.link(admin_user, "")
        assert client.post(link, follow=True).context["user"] == admin_user
        client.logout()
        assert client.post(link).status_code == 403


def test_pages_need_a_login_and_the_dashboard_needs_staff(client, django_user_model):
    assert [client.get(path).url for path in ("/", "/dashboard/")] == ["/login/?next=/", "/login/?next=/dashboard/"]
    client.force_login(django_user_model.objects.create_user("teammate"))
    assert [client.get(path).status_code for path in ("/", "/dashboard/", "/?c=%00")] == [200, 403, 200]
    staff_pages = ("", "try/", "replay/", "undo/1/", "examples/a/", f"label/{uuid.uuid4()}/")
    assert {client.post(f"/review/{page}").status_code for page in staff_pages} == {403}


def test_every_admin_list_opens(admin_client):
    for model in filter(admin.site.is_registered, apps.get_models()):
        assert admin_client.get(f"/admin/{model._meta.app_label}/{model._meta.model_name}/?q=x").status_code == 200


def test_a_new_hub_has_a_group_for_operators(client, django_user_model):
    setup.first_admin()
    group = Group.objects.get(name="operators")
    assert group.permissions.count() == len(setup.OPERATORS_MAY)
    client.force_login(teammate := django_user_model.objects.create(username="teammate", is_staff=True))
    paths = ("/review/", "/admin/agents/agentconfig/add/", "/admin/routing/toolcall/", "/admin/auth/user/")
    assert {client.get(path).status_code for path in paths} == {403}
    teammate.groups.add(group)
    assert [client.get(path).status_code for path in paths] == [200, 200, 200, 403]


def test_a_group_that_was_deleted_stays_deleted(db):
    setup.first_admin()
    Group.objects.filter(name="operators").delete()
    setup.first_admin()
    assert not Group.objects.filter(name="operators").exists()


@pytest.mark.parametrize(
    ("agent", "outcome", "route"),
    [
        ("billing", "answered", "billing"),
        ("", "cancelled", "billing"),
        ("fallback", "unavailable", "billing"),
        ("fallback", "rerouted", "billing → fallback"),
        ("orders", "refused", "billing → orders"),
    ],
)
def test_a_route_has_an_arrow_only_to_a_stand_in(agent, outcome, route):
    assert Decision(parts=[DecisionPart(intent="billing", agent=agent, outcome=outcome)]).route == route


@pytest.mark.parametrize(
    ("fields", "shown"),
    [
        ({"message": "The call to pay", "follows": uuid.uuid4()}, ">(the agent carries on after an approval)<"),
        ({"parts": [{"intent": "quiet", "agent": "quiet", "outcome": "answered"}]}, ">(not logged)<"),
        ({"outcome": "awaiting_approval"}, ">sent for approval</span>"),
    ],
)
def test_the_log_explains_a_row_in_words_that_stay_true(admin_client, fields, shown):
    Decision.objects.create(id=uuid.uuid4(), created=timezone.now(), **fields)
    assert shown in admin_client.get("/decisions/").text


def test_staff_force_a_breaker_open_and_reset_it(admin_client):
    store.apply(Config.parse({"agents": [python("echo")]}))
    admin_client.get("/admin/routing/breaker/")
    for action in ("force_open", "reset"):
        selected = Breaker.objects.get(agent="echo").pk
        admin_client.post("/admin/routing/breaker/", {"action": action, "_selected_action": selected})
    assert list(BreakerChange.objects.values_list("status", "reason")) == [
        ("closed", "reset by admin"),
        ("forced_open", "forced open by admin"),
    ]


@pytest.mark.parametrize("path", ["/review/examples/a%00/", "/admin/routing/decision/?intent=%00&intent=a"])
def test_a_nul_in_an_address_is_refused(admin_client, path):
    assert admin_client.get(path).status_code == 400


def test_a_message_that_was_not_stored_cannot_be_retried(server):
    server.post(
        "/api/agents",
        {"name": "quiet", "kind": "python", "target": "echo", "log_text": False, "routed": False},
        "admin",
    ).raise_for_status()
    session = server.sign_in("teammate")
    with open_socket(server, "/ws/chat/", session) as socket:
        socket.send(json.dumps({"type": "send", "message": "hush", "agent": "quiet", "conversation": "quiet"}))
        assert "within an hour" in until(socket, "done")["html"]
    server.request("DELETE", "/api/agents/quiet", key="admin").raise_for_status()
    kept = session.get(f"{server.url}/?c=quiet").text
    assert ("echo: hush" in kept, "data-retry" in kept, "within an hour" in kept) == (True, True, True)
    server.query(
        "update routing_exchange set decision = ? where message = ''", uuid.uuid4().hex
    )  # as if it had expired
    gone = session.get(f"{server.url}/?c=quiet").text
    assert ("This reply was not stored" in gone, "data-retry" in gone, "within an hour" in gone) == (True, False, False)
