import pytest
from django.contrib import auth
from django.contrib.auth.models import User
from django.test import Client

from hubsite.auth import signin
from tests.support.process import PASSWORD

pytestmark = pytest.mark.usefixtures("hub_for_views")

NEW = "another-long-password"


@pytest.fixture
def teammate(client):
    user = User.objects.create_user("teammate", password=PASSWORD)
    client.force_login(user)
    return user


def change(client, old="", new=NEW, **more):
    return client.post("/password/", {"old_password": old, "new_password1": new, "new_password2": new, **more})


def test_anyone_changes_their_password_and_other_sessions_end(client, teammate):
    other = Client()
    other.force_login(teammate)
    assert "too short" in change(client, PASSWORD, "short").text
    assert change(client, PASSWORD).status_code == 302
    assert User.objects.get().check_password(NEW)
    assert [auth.get_user(each).is_authenticated for each in (client, other)] == [True, False]
    assert change(other, NEW).url.startswith("/login/")


def test_guesses_at_the_old_password_share_the_limit_of_sign_ins(client, teammate):
    assert [change(client, "wrong", username=str(each)).status_code for each in range(5)] == [200] * 5
    assert change(client, PASSWORD).status_code == 429
    assert Client().post("/login/", {"username": "teammate", "password": PASSWORD}).status_code == 429


def test_the_admins_own_form_is_no_way_round(admin_client):
    assert admin_client.post("/admin/password_change/").url == "/password/"


def test_someone_with_no_password_sets_one(client):
    client.force_login(User.objects.create_user("newcomer"))
    assert "Old password" not in client.get("/password/").text
    assert change(client).status_code == 302


def test_a_sign_in_link_replaces_a_forgotten_password_once(teammate):
    by_link = Client()
    by_link.post(signin.link(User.objects.get(), ""))
    assert [change(by_link).status_code for _ in range(2)] == [302, 200]


def test_a_link_that_failed_waives_nothing(client, teammate):
    client.post(f"/signin/{teammate.pk}/wrong/")
    assert change(client).status_code == 200


def test_another_spelling_of_a_username_shares_its_count(client, teammate):
    statuses = [client.post("/login/", {"username": "teammate", "password": "x"}).status_code for _ in range(5)]
    wide = client.post("/login/", {"username": "\uff54eammate", "password": "x"})
    assert (set(statuses), wide.status_code) == ({200}, 429)
