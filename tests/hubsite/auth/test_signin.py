import pytest
from django.contrib import auth
from django.test import Client

from hubsite.auth import signin


@pytest.fixture
def link(admin_user):
    return signin.link(admin_user, "")


@pytest.mark.parametrize("method", ["get", "head"])
def test_a_preview_of_a_link_neither_signs_in_nor_spends_it(client, admin_user, link, method):
    preview = Client()
    assert getattr(preview, method)(link).status_code == 200
    assert not auth.get_user(preview).is_authenticated
    assert client.post(link).url == "/"
    assert auth.get_user(client) == admin_user


def test_a_spent_link_offers_no_button(client, link):
    client.post(link)
    assert [Client().get(link).status_code, Client().post(link).status_code] == [403, 403]
    assert client.get(link).url == "/"


def test_another_site_cannot_press_the_button(link):
    elsewhere = Client(enforce_csrf_checks=True)
    assert elsewhere.post(link).status_code == 403
    assert Client().post(link).status_code == 302


def test_someone_who_is_signed_in_is_told_whom_the_link_would_make_them(client, django_user_model, link):
    teammate = django_user_model.objects.create_user("teammate")
    client.force_login(teammate)
    assert "signs <strong>teammate</strong> out" in client.get(link).text
    assert auth.get_user(client) == teammate
