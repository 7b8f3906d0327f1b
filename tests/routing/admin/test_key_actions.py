from datetime import UTC, datetime

import pytest
from django.contrib.auth.models import Permission
from django.core.management import call_command

from routing.access.budgets import today
from routing.models import Key, Policy, Spend
from tests.support.forms import open_form
from tests.support.hubs import SERVICE

KEYS = "/admin/routing/key/"


@pytest.fixture
def key(db):
    SERVICE.issue_key(key := Key(name="app"))
    return key


def chosen(action, key):
    return {"action": action, "_selected_action": key.pk}


def confirmed(action, key):
    return chosen(action, key) | {"post": "yes", f"hint-{key.pk}": key.hint}


def history(client, name="app"):
    page = client.get(f"{KEYS}{Key.objects.get(name=name).pk}/history/")
    return [(by, what) for _, by, what in page.context["entries"]]


@pytest.mark.parametrize("action", ["rotate", "revoke"])
def test_nothing_happens_until_it_is_confirmed(admin_client, key, action):
    assert f"Yes, {action}" in admin_client.post(KEYS, chosen(action, key)).text
    assert Key.objects.filter(digest=key.digest, revoked=None).exists()


def test_reloading_a_rotated_keys_page_keeps_the_secret_just_shown(admin_client, key):
    [(_, secret)] = admin_client.post(KEYS, confirmed("rotate", key)).context["issued"]
    again = admin_client.post(KEYS, confirmed("rotate", key), follow=True).text
    assert "is left as it is" in again
    assert Key.objects.get().digest == Key.digest_of(secret) != key.digest
    assert history(admin_client) == [("owner", "Created."), ("admin", "Rotated.")]


def test_revoking_is_recorded_once_and_the_key_cannot_then_be_rotated(admin_client, key):
    for _ in range(2):
        admin_client.post(KEYS, confirmed("revoke", key))
    page = admin_client.post(KEYS, confirmed("rotate", key), follow=True).text
    assert "app is revoked, so it was not rotated" in page
    assert "Store this now" not in page
    assert Key.objects.get().revoked
    assert history(admin_client) == [("owner", "Created."), ("admin", "Revoked.")]


def test_reloading_a_new_keys_page_changes_nothing(admin_client):
    [(_, secret)] = admin_client.post(f"{KEYS}add/", {"name": "new"}).context["issued"]
    assert "new was already made" in admin_client.post(f"{KEYS}add/", {"name": "new"}, follow=True).text
    assert Key.objects.get().digest == Key.digest_of(secret)


def test_a_rename_that_would_lift_a_rule_is_refused_beside_the_name(admin_client, key):
    Policy.objects.create(name="no-apps", tool="pay", when='caller.name.startsWith("ap")', effect="deny")
    page = admin_client.post(f"{KEYS}{key.pk}/change/", {"name": "shop"})
    assert "no-apps" in page.context["adminform"].form.errors["name"][0]


def test_the_admin_and_the_command_are_recorded_alike(admin_client, settings, tmp_path):
    settings.HUB_DATA_DIR = tmp_path
    admin_client.post(f"{KEYS}add/", {"name": "app"})
    for action in ("rotate", "revoke"):
        admin_client.post(KEYS, confirmed(action, Key.objects.get()))
    for action in ("create", "rotate", "revoke", "revoke"):
        call_command("keys", action, "bot")
    done = ["Created.", "Rotated.", "Revoked."]
    assert history(admin_client) == [("admin", what) for what in done]
    assert history(admin_client, "bot") == [("terminal", what) for what in done]


def test_edits_are_in_the_same_history(admin_client, key):
    open_form(admin_client, key).save(rate="5/minute")
    assert [by for by, _ in history(admin_client)] == ["owner", "admin"]


@pytest.mark.parametrize(
    ("field", "words", "has_buttons"), [("revoked", "was revoked on 2020", False), ("expires", "expired on 2020", True)]
)
def test_a_keys_page_says_why_it_does_not_work(admin_client, key, field, words, has_buttons):
    assert 'id="trouble"' not in open_form(admin_client, key).text
    Key.objects.update(**{field: datetime(2020, 1, 2, tzinfo=UTC)})
    page = open_form(admin_client, key).text
    assert words in page
    assert ("Rotate…" in page, "Revoke…" in page) == (has_buttons, has_buttons)


def test_staff_who_may_only_view_a_key_get_no_buttons_and_those_who_may_delete_it_can(client, django_user_model, key):
    user = django_user_model.objects.create(username="viewer", is_staff=True)
    user.user_permissions.set(Permission.objects.filter(codename__in=["view_key", "delete_key"]))
    client.force_login(user)
    assert "Rotate" not in client.get(f"{KEYS}{key.pk}/change/").text
    assert client.post(f"{KEYS}{key.pk}/delete/", {"post": "yes"}).status_code == 302
    assert not Key.objects.exists()


def test_a_key_that_its_budget_has_stopped_says_so_everywhere(admin_client, key, capsys, settings, tmp_path):
    settings.HUB_DATA_DIR = tmp_path
    Key.objects.update(daily_cost=5)
    Spend.add(f"key:{key.pk}", today(), 5)
    call_command("keys", "list")
    for shown in (capsys.readouterr().out, admin_client.get(KEYS).text, open_form(admin_client, key).text):
        assert "over budget" in shown
