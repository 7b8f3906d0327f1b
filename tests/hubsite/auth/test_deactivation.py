import pytest
from django.contrib.auth.models import User
from django.test import Client

from hubsite.auth import sessions, signin


@pytest.fixture
def teammate(db, client):
    user = User.objects.create_user("teammate")
    client.post(signin.link(user, ""))
    assert is_signed_in(client)
    return user


def set_active(is_active):
    user = User.objects.get(username="teammate")
    user.is_active = is_active
    user.save()


def is_signed_in(client):
    return client.get("/").status_code == 200


def opens_sockets_and_files(session_key):
    return sessions.access_of({"cookie": f"hub_session={session_key}"}) is not None


def test_reactivating_revives_no_session(teammate, client):
    other = Client()
    other.force_login(teammate)
    set_active(False)
    set_active(True)
    assert not is_signed_in(client)
    assert not opens_sockets_and_files(other.session.session_key)


def test_reactivating_someone_who_was_deactivated_in_the_database_revives_no_session(teammate, client):
    User.objects.update(is_active=False)
    set_active(True)
    assert not is_signed_in(client)


def test_reactivating_revives_no_sign_in_link(teammate):
    link = signin.link(User.objects.get(), "")
    set_active(False)
    set_active(True)
    assert Client().post(link).status_code == 403


def test_signing_in_again_does_not_revive_a_copy_of_the_old_cookie(teammate, client):
    old_key = client.session.session_key
    set_active(False)
    set_active(True)
    client.post(signin.link(User.objects.get(), ""))
    assert is_signed_in(client)
    assert not opens_sockets_and_files(old_key)


def test_saving_an_active_user_signs_nobody_out(teammate, client):
    set_active(True)
    assert is_signed_in(client)
