"""What the hub makes of each provider's way to state names, addresses and groups."""

import time

import pytest
from django.contrib.auth.models import Group, User

from hubsite.boot.environment import Environment
from routing.access.accounts import current_access
from routing.errors import Forbidden, Unauthenticated
from routing.models import Allowance, Key, Person
from tests.support.oidc import CALLBACK, new_key, query_of

HOUR = 3600
UNREADABLE = [
    {"_claim_names": {"groups": "src1"}, "_claim_sources": {"src1": {"endpoint": "unused"}}},
    {"hasgroups": True},
    {"groups": {"F": {}}},
    {"groups": [{"name": "F"}]},
    {"groups": [["F"]]},
    {"groups": '["F"]'},
    {"groups": 7},
    {"groups": False},
]
NOTICE = "could not read your groups"


@pytest.mark.parametrize(("verified", "email"), [(True, "t@corp.test"), ("1", "t@corp.test"), (False, ""), ("0", "")])
def test_xms_edov_verifies_an_address(in_browser, by_token, verified, email):
    assert in_browser("a", email="T@corp.test", xms_edov=verified).user.person.verified_email == email
    by_token("b", email="old@corp.test", email_verified=True)
    by_token("b", email="T@corp.test", xms_edov=verified)
    assert Person.objects.get(subject="b").verified_email == email


def test_xms_edov_verifies_no_address_from_userinfo(issuer, in_browser):
    issuer.userinfo = {"sub": "u1", "email": "boss@corp.test"}
    assert in_browser(xms_edov=True).user.email == ""


def test_userinfo_cannot_say_who_someone_is(issuer, in_browser):
    tove = in_browser("a", oid="1", tid="t").user
    issuer.userinfo = {"sub": "b", "oid": "1", "tid": "t"}
    assert in_browser("b").user != tove


@pytest.mark.parametrize(
    ("status", "answer"), [(401, {}), (403, "no"), (500, {}), (200, "<html>"), (200, []), (200, {}), (200, "a.b.c.d.e")]
)
def test_a_userinfo_answer_that_cannot_be_used_stops_no_sign_in(issuer, in_browser, finance, caplog, status, answer):
    issuer.userinfo_status, issuer.userinfo = status, answer
    browser = in_browser(upn="tove@corp.test", groups=["F"])
    assert (browser.user.username, browser.user.groups.get()) == ("tove", finance)
    assert NOTICE not in browser.get("/").text
    assert "UserInfo" in caplog.text
    assert NOTICE in in_browser().get("/").text


def test_a_userinfo_endpoint_that_fails_takes_no_address_away(issuer, in_browser):
    issuer.userinfo = {"sub": "u1", "email": "t@corp.test", "email_verified": True}
    in_browser()
    issuer.userinfo_status = 503
    assert in_browser().user.email == "t@corp.test"


def test_a_signed_userinfo_answer_counts_only_if_the_provider_signed_it_for_the_hub(issuer, in_browser, finance):
    def groups_after(**fields):
        issuer.userinfo = issuer.token(**{"aud": "hub", "groups": ["F"], "exp": None} | fields)
        return list(in_browser().user.groups.all())

    assert groups_after() == groups_after(aud=None, iss=None) == [finance]
    assert groups_after(key=new_key("first")) == groups_after(aud="other") == groups_after(iss="other") == []


@pytest.mark.parametrize("claims", UNREADABLE, ids=str)
def test_groups_that_cannot_be_read_are_named_at_sign_in(issuer, in_browser, finance, caplog, claims):
    issuer.userinfo = {"sub": "u1"}
    assert NOTICE not in in_browser(groups=["F"], preferred_username="tove").get("/").text
    browser = in_browser(**claims)
    assert NOTICE in browser.get("/").text
    assert "The groups of tove cannot be read" in caplog.text
    assert not browser.user.groups.exists()


def test_a_path_that_leads_into_a_text_is_named(in_browser, settings):
    settings.HUB_OIDC_GROUPS_CLAIM = "realm.roles"
    assert NOTICE in in_browser(realm="F").get("/").text


def test_the_notice_is_seen_by_someone_who_was_going_to_another_page(issuer, client):
    assert issuer.sign_in(client, next_page="/dashboard/", hasgroups=True).url == "/"
    assert '<a href="/dashboard/">' in client.get("/").text


def test_userinfo_makes_up_for_groups_that_the_id_token_could_not_hold(issuer, in_browser, finance):
    issuer.userinfo = {"sub": "u1", "groups": ["F"]}
    for claims in UNREADABLE:
        browser = in_browser(email="t@corp.test", **claims)
        assert (browser.user.groups.get(), NOTICE in browser.get("/").text) == (finance, False)


@pytest.mark.parametrize("claims", UNREADABLE, ids=str)
def test_a_token_whose_groups_cannot_be_read_changes_none_and_says_so(by_token, finance, caplog, claims):
    by_token(groups=["F"], preferred_username="tove")
    assert [by_token(**claims).caller.groups for _ in range(2)] == [{"finance"}] * 2
    assert caplog.text.count("The groups of tove cannot be read") == 1
    Person.objects.update(claims_issued=1)
    with pytest.raises(Unauthenticated, match=NOTICE):
        by_token(**claims)


def test_a_token_that_is_left_with_nothing_is_told_that_its_groups_cannot_be_read(by_token):
    everyone = Group.objects.get(name="everyone")
    Allowance.objects.update_or_create(group=everyone, defaults={"all_agents": False})
    with pytest.raises(Forbidden, match=NOTICE):
        by_token(hasgroups=True)


def test_a_token_without_groups_needs_them_to_have_been_stated_within_twelve_hours(by_token, in_browser, finance):
    now = int(time.time())
    caller = by_token(groups=["F"], iat=now - 13 * HOUR).caller
    for claims in ({}, {"groups": [], "iat": None}):
        with pytest.raises(Unauthenticated, match=r"Sign in .*/login/"):
            by_token(**claims)
    assert current_access(caller).caller.groups == {"finance"}
    by_token(groups=["F"], iat=now - 11 * HOUR)
    assert by_token().caller.groups == {"finance"}
    Person.objects.update(claims_issued=1)
    in_browser(groups=["F"])
    assert by_token().caller.groups == {"finance"}


def test_a_token_of_someone_with_no_groups_from_the_provider_never_goes_stale(by_token, finance):
    by_token(groups=[], iat=int(time.time()) - 13 * HOUR)
    User.objects.get().groups.add(Group.objects.create(name="by-hand"))
    assert by_token().caller.groups == {"by-hand"}


def test_exactly_the_scopes_that_are_set_are_asked_for(issuer, client, settings):
    issuer.metadata["scopes_supported"] = ["openid", "email", "groups"]
    assert query_of(client.get("/login/oidc/").url)["scope"] == "openid email groups"
    given = issuer.env | {"HUB_OIDC_SCOPES": "openid, roles api://hub/chat"}
    settings.HUB_OIDC_SCOPES = Environment.model_validate(given).HUB_OIDC_SCOPES
    assert query_of(client.get("/login/oidc/").url)["scope"] == "openid roles api://hub/chat"
    assert "HUB_OIDC_SCOPES" in client.get(CALLBACK, {"error": "invalid_scope"}).text


@pytest.mark.parametrize(("scopes", "message"), [("profile", "must include openid"), ("openid", "HUB_OIDC_ISSUER")])
def test_scopes_that_cannot_work_are_refused(scopes, message):
    with pytest.raises(ValueError, match=message):
        Environment.model_validate({"HUB_OIDC_SCOPES": scopes})


@pytest.mark.parametrize(
    ("name", "username"),
    [
        ("李 雷", "李.雷"),
        ("Андрей Ёлкин", "Андрей.Ёлкин"),
        ("प्रिया", "प्रिया"),
        ("김민준", "김민준"),
        ("\u202eمحمد", "محمد"),
        ("Søren Müller", "Søren.Muller"),
        ("李\u3164\ufe0f\u200b", "李"),
        ("\u0301🦜", "person"),
    ],
)
def test_a_name_in_another_script_is_kept(by_token, name, username):
    assert by_token(name=name).caller.name == username


@pytest.mark.parametrize(
    "name",
    ["\u0430dmin", "\u0251dmin", "\u0441\u043e\u0440\u0443", "\u0412\u041e\u0422", "termin\u0430l", "ИВАН", "李"],
    ids=ascii,
)
def test_a_name_that_looks_like_anothers_gets_a_number(by_token, name):
    for username in ("admin", "copy", "иван", "李"):
        User.objects.create(username=username)
    Key(name="bot").issue()
    assert by_token(name=name).caller.name == f"{name}-2"
