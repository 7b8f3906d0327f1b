import subprocess
import sys

import pytest
from django.contrib import auth
from django.contrib.auth.models import Group, User
from django.test import Client

from hubsite.auth import signin
from routing.models import GroupRole, Key
from tests.support.oidc import CALLBACK, new_key, query_of, use
from tests.support.process import PASSWORD, ROOT

pytestmark = pytest.mark.usefixtures("hub_for_views")


@pytest.fixture
def company(sign_in_provider, settings):
    return use(sign_in_provider, settings)


@pytest.fixture
def sign_in(company, client):
    def sign_in(subject="u1", **claims):
        company.set_person(subject, **claims)
        response = client.get(company.authorize(client.get("/login/oidc/").url, subject))
        assert response.status_code == 302, response.text
        return auth.get_user(client)

    return sign_in


def test_a_person_is_their_subject_whatever_they_are_called(sign_in):
    first = sign_in(preferred_username="dana", email="Dana@corp.test", email_verified=True)
    assert (first.username, first.person.verified_email) == ("dana", "dana@corp.test")
    again = sign_in(preferred_username="dee", email="new@corp.test", email_verified=False)
    assert (again, again.username, again.person.verified_email, again.email) == (first, "dana", "", "")


def test_a_new_person_never_gets_or_shadows_a_name(sign_in, admin_user):
    Key(name="billing-bot").issue()
    claims = [
        {"preferred_username": "ADMIN", "email": admin_user.email, "email_verified": True},
        {"preferred_username": "ａdmin"},
        {"preferred_username": "billing-bot"},
        {"preferred_username": "terminal"},
        {"email": "boss@corp.test"},
        {"email": "eve@corp.test", "email_verified": True},
        {"name": "Zoë <b>Ray"},
        {"name": "李"},
    ]
    names = [sign_in(f"new-{number}", **each).username for number, each in enumerate(claims)]
    assert names == ["ADMIN-2", "admin-3", "billing-bot-2", "terminal-2", "boss", "eve@corp.test", "Zoe.bRay", "李"]


def test_membership_and_staff_follow_each_sign_in(sign_in):
    GroupRole.objects.create(group=Group.objects.create(name="admins"), oidc_group="Hub-Admins", staff=True)
    by_hand = Group.objects.create(name="by-hand")
    assert not sign_in(groups=["admins", "by-hand"], is_staff=True, is_superuser=True).groups.exists()
    user = sign_in(groups=["Hub-Admins"])
    assert (user.is_staff, user.is_superuser) == (True, False)
    user.groups.add(by_hand)
    user = sign_in()
    assert (user.is_staff, list(user.groups.all())) == (False, [by_hand])


@pytest.mark.parametrize(
    ("claim", "claims"),
    [("realm.roles", {"realm": {"roles": ["F", 1]}}), ("https://corp.test/g", {"https://corp.test/g": "F"})],
)
def test_the_groups_claim_can_be_another(sign_in, settings, claim, claims):
    settings.HUB_OIDC_GROUPS_CLAIM = claim
    GroupRole.objects.create(group=Group.objects.create(name="finance"), oidc_group="F")
    assert sign_in(**claims).groups.get().name == "finance"


def test_a_session_lasts_twelve_hours_by_a_link_too(sign_in, client):
    by_link = Client()
    by_link.post(signin.link(sign_in(), ""))
    for each in (client, by_link):
        assert each.session.get_expiry_age() == pytest.approx(12 * 3600, abs=60)


def test_a_deactivated_person_is_refused(sign_in, company, client):
    sign_in()
    User.objects.update(is_active=False)
    response = client.get(company.authorize(client.get("/login/oidc/").url, "u1"))
    assert (response.status_code, "deactivated" in response.text) == (403, True)


def test_the_providers_person_has_no_password(sign_in, client):
    user = sign_in()
    assert "/password/" not in client.get("/password/").text
    assert client.post("/password/", {"new_password1": PASSWORD, "new_password2": PASSWORD}).status_code == 403
    user.set_password(PASSWORD)
    user.is_staff = True
    user.save()
    for path in ("/login/", "/admin/login/"):
        stranger = Client()
        stranger.post(path, {"username": user.username, "password": PASSWORD})
        assert not auth.get_user(stranger).is_authenticated


def test_a_callback_works_once_and_only_in_the_browser_that_began(company, client):
    started = client.get("/login/oidc/").url
    assert query_of(started).keys() >= {"state", "nonce", "code_challenge"}
    assert query_of(started)["code_challenge_method"] == "S256"
    callback = company.authorize(started, "u1")
    assert Client().get(callback).status_code == 400
    assert [client.get(callback).url for _ in range(2)] == ["/", "/"]
    client.post("/logout/")
    assert client.get(callback).status_code == 400


@pytest.mark.parametrize(("asked", "given"), [("/?c=1", "/?c=1"), ("//elsewhere.test/", "/"), ("/\n", "/")])
def test_sign_in_returns_only_to_the_hubs_own_pages(company, client, asked, given):
    assert client.get(company.authorize(client.get("/login/oidc/", {"next": asked}).url, "u1")).url == given


def test_a_refusal_shows_none_of_the_addresss_words(company, client):
    response = client.get(CALLBACK, {"error": "access_denied", "error_description": "Ring 555"})
    assert (response.status_code, "Ring 555" in response.text) == (403, False)


def test_a_wrong_id_token_signs_nobody_in(token_issuer, settings, client):
    use(token_issuer, settings).userinfo = {"sub": "u1"}
    wrong = [
        {"nonce": "x"},
        {"nonce": None},
        {"aud": "x", "azp": "hub"},
        {"iss": "x"},
        {"exp": 1},
        {"key": new_key("first")},
    ]
    for claims in [*wrong, {"sub": "not the one in UserInfo"}]:
        assert token_issuer.sign_in(client, **claims).status_code == 403, claims
    assert not User.objects.exists()
    token_issuer.keys = [new_key("rotated")]
    assert token_issuer.sign_in(client).status_code == 302


def test_userinfo_fills_gaps_but_verifies_no_other_address(token_issuer, settings, client):
    GroupRole.objects.create(group=Group.objects.create(name="finance"), oidc_group="F")
    use(token_issuer, settings).userinfo = {"sub": "u1", "groups": ["F"], "email": "a@b.test", "email_verified": True}
    token_issuer.sign_in(client)
    assert (User.objects.get().email, User.objects.get().groups.get().name) == ("a@b.test", "finance")
    token_issuer.sign_in(client, email="boss@b.test")
    assert User.objects.get().email == ""


def test_a_local_admin_gets_in_while_the_provider_is_down(token_issuer, settings, client, admin_user):
    use(token_issuer, settings).is_down = True
    assert client.get("/login/oidc/").status_code == 503
    assert client.get("/admin/", follow=True).redirect_chain[-1][0] == "/login/?next=/admin/"
    client.post("/login/", {"username": "admin", "password": "password"})
    assert client.get("/admin/").status_code == 200


def test_without_a_provider_nothing_of_it_is_offered_or_loaded(client):
    assert "company account" not in client.get("/login/").text
    assert [client.get(path).status_code for path in ("/login/oidc/", CALLBACK)] == [404, 404]
    code = "import sys, hubsite.asgi, routing.doctor.checks; sys.exit(bool({'authlib', 'joserfc'} & set(sys.modules)))"
    subprocess.run([sys.executable, "-c", code], cwd=ROOT, check=True)
