import pytest
from django.contrib.admin.models import LogEntry

from routing.models import Key, Policy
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


def history():
    return [(entry.user.username, entry.change_message) for entry in LogEntry.objects.all()]


@pytest.mark.parametrize("action", ["rotate", "revoke"])
def test_nothing_happens_until_it_is_confirmed(admin_client, key, action):
    assert f"Yes, {action}" in admin_client.post(KEYS, chosen(action, key)).text
    assert Key.objects.filter(digest=key.digest, revoked=None).exists()


def test_reloading_a_rotated_keys_page_keeps_the_secret_just_shown(admin_client, key):
    [(_, secret)] = admin_client.post(KEYS, confirmed("rotate", key)).context["issued"]
    again = admin_client.post(KEYS, confirmed("rotate", key), follow=True).text
    assert "is left as it is" in again
    assert Key.objects.get().digest == Key.digest_of(secret) != key.digest
    assert history() == [("admin", "Rotated.")]


def test_revoking_is_recorded_once_and_the_key_cannot_then_be_rotated(admin_client, key):
    for _ in range(2):
        admin_client.post(KEYS, confirmed("revoke", key))
    page = admin_client.post(KEYS, confirmed("rotate", key), follow=True).text
    assert "app is revoked, so it was not rotated" in page
    assert "Store this now" not in page
    assert Key.objects.get().revoked
    assert history() == [("admin", "Revoked.")]


def test_reloading_a_new_keys_page_changes_nothing(admin_client):
    [(_, secret)] = admin_client.post(f"{KEYS}add/", {"name": "new"}).context["issued"]
    assert "new was already made" in admin_client.post(f"{KEYS}add/", {"name": "new"}, follow=True).text
    assert Key.objects.get().digest == Key.digest_of(secret)


def test_a_rename_that_would_lift_a_rule_is_refused_beside_the_name(admin_client, key):
    Policy.objects.create(name="no-apps", tool="pay", when='caller.name.startsWith("ap")', effect="deny")
    page = admin_client.post(f"{KEYS}{key.pk}/change/", {"name": "shop"})
    assert "no-apps" in page.context["adminform"].form.errors["name"][0]
