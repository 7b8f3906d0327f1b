"""A token and a sign-in are one person at Okta and Entra ID, and so are the two accounts that some people have."""

import pytest
from django.contrib.auth.models import Group, User
from django.test import Client
from django.utils import timezone

from routing.access.accounts import current_access
from routing.access.allowances import login_caller
from routing.access.groups import UPGRADED_ACCOUNTS
from routing.access.matching import person_named
from routing.errors import Forbidden, Unauthenticated
from routing.gate.askers import possible_askers
from routing.models import Allowance, Person, ToolCall

LOGIN = "tove@corp.test"
OKTA = {"cid": "0oa1", "ver": 1}
ENTRA = {"oid": "object-1", "tid": "tenant-1", "preferred_username": LOGIN}
# The claims of one person's ID token and access token.
PROVIDERS = {
    "Okta": ({"sub": "00u1", "preferred_username": LOGIN}, {"sub": LOGIN, "uid": "00u1", **OKTA}),
    "Entra": ({"sub": "for-the-hub", **ENTRA}, {"sub": "for-the-api", **ENTRA}),
}


@pytest.fixture(params=PROVIDERS)
def claims(request):
    return PROVIDERS[request.param]


@pytest.fixture
def stored(issuer):
    """Makes an account that is known only by its subject."""

    def stored(username, subject, *, has_signed_in=False, **fields):
        user = User.objects.create(username=username, last_login=timezone.now() if has_signed_in else None)
        Person.objects.create(user=user, issuer=issuer.url, subject=subject, **fields)
        return user

    return stored


@pytest.fixture
def twins(stored, claims):
    return stored("tove", claims[0]["sub"], has_signed_in=True), stored("tove-2", claims[1]["sub"])


def askers_of(user):
    return set(possible_askers(ToolCall(owner=login_caller(user).id)))


def test_a_token_after_a_sign_in_is_the_same_person_with_their_groups(in_browser, by_token, claims, finance):
    user = in_browser(**claims[0], groups=["F"]).user
    caller = by_token(**claims[1]).caller
    assert (caller.pk, caller.name, caller.groups) == (user.pk, "tove", {"finance"})


def test_a_sign_in_after_a_token_is_the_same_person(in_browser, by_token, claims):
    caller = by_token(**claims[1]).caller
    assert in_browser(**claims[0]).user.pk == caller.pk == by_token(**claims[1]).caller.pk
    assert User.objects.get().person.subject


@pytest.mark.parametrize(
    "others",
    [
        {"uid": "00u1"},
        {"uid": "00u1", "cid": "0oa1"},
        {"uid": "00u1", "ver": 1},
        {"uid": "00u1", "cid": "0oa1", "ver": "2.0"},
        {"sub": "00u1", "uid": "00u2", **OKTA},
        {"sub": LOGIN, "uid": "00u2", **OKTA},
        {"oid": "object-1"},
        {"oid": "object-1", "tid": "tenant-2"},
        {"oid": "object-2", "tid": "tenant-1", "preferred_username": LOGIN, "upn": LOGIN},
        {"email": LOGIN, "email_verified": True},
    ],
    ids=str,
)
def test_no_other_claim_leads_to_a_persons_account(in_browser, by_token, claims, others):
    tove = in_browser(**claims[0]).user
    by_token(**claims[1])
    other = User.objects.get(pk=by_token(**{"sub": "someone-else"} | others).caller.pk)
    assert other != tove
    assert askers_of(other) == {other.pk}


def test_an_id_tokens_uid_counts_for_nothing(in_browser):
    assert in_browser("00u1").user != in_browser("someone-else", uid="00u1", **OKTA).user


def test_an_okta_login_leads_only_to_an_account_that_its_own_tokens_made(stored, by_token):
    others = [
        stored("signs-in", "some-subject", has_signed_in=True),
        stored("signed-in", "sub@corp.test", has_signed_in=True, is_identified=True),
        stored("service", "0oa7"),
        stored("ada-2", "ada@corp.test"),
        stored("ada", "00u7", has_signed_in=True, verified_email="ada@corp.test"),
        stored("tove", LOGIN),
    ]
    assert by_token(LOGIN, uid="00u1", **OKTA).caller.name == "tove"
    for number, user in enumerate(others):
        caller = by_token(user.person.subject, uid=f"00u9{number}", **OKTA).caller
        assert caller.pk not in [each.pk for each in others], user


def test_twins_each_keep_their_own_account_and_so_their_conversations(twins, in_browser, by_token, claims):
    for _ in range(2):
        assert by_token(**claims[1]).caller.pk == twins[1].pk
        assert in_browser(**claims[0]).user == twins[0]
    assert User.objects.count() == 2


def test_an_okta_twin_outlasts_a_change_of_login(stored, by_token):
    stored("tove", "00u1", has_signed_in=True)
    twin = stored("tove-2", LOGIN)
    assert [by_token(login, uid="00u1", **OKTA).caller.pk for login in (LOGIN, "new@corp.test")] == [twin.pk] * 2


def test_either_twin_counts_as_the_asker_whatever_they_are_called(twins, in_browser, by_token, claims):
    User.objects.filter(username="tove-2").update(username="renamed")
    in_browser(**claims[0])
    by_token(**claims[1])
    both = {user.pk for user in twins}
    assert [askers_of(user) for user in twins] == [both, both]
    assert set(possible_askers(ToolCall(owner="key:1:tove", user="tove"))) == both


def test_accounts_that_may_be_twins_count_as_the_asker_until_the_provider_says_otherwise(stored, in_browser, by_token):
    tove, namesake = stored("tove", "a", has_signed_in=True), stored("tove-2", "b")
    stored("ada", "c")
    assert askers_of(namesake) == askers_of(tove) == {tove.pk, namesake.pk}
    in_browser("a")
    assert askers_of(namesake) == {tove.pk, namesake.pk}
    by_token("b")
    assert askers_of(namesake) == {namesake.pk}


@pytest.mark.parametrize("deactivated", [0, 1])
def test_deactivating_either_twin_bars_both(twins, issuer, in_browser, by_token, claims, deactivated):
    browser = in_browser(**claims[0], email=LOGIN, email_verified=True)
    by_token(**claims[1])
    assert person_named(LOGIN) in twins
    User.objects.filter(pk=twins[deactivated].pk).update(is_active=False)
    with pytest.raises(Unauthenticated, match="deactivated"):
        by_token(**claims[1])
    with pytest.raises(Forbidden, match="deactivated"):
        person_named(LOGIN)
    assert browser.get("/").status_code == 302
    assert issuer.sign_in(Client(), **claims[0]).status_code == 403
    assert [current_access(login_caller(user)) for user in twins] == [None, None]

    User.objects.update(is_active=True)
    assert by_token(**claims[1]).caller.pk == twins[1].pk
    assert browser.get("/").status_code == 302


def test_twins_have_one_set_of_groups(twins, in_browser, by_token, claims, finance):
    by_hand, later = Group.objects.create(name="by-hand"), Group.objects.create(name="later")
    twins[0].groups.add(by_hand)
    in_browser(**claims[0], groups=["F"])
    assert by_token(**claims[1]).caller.groups == {"finance", "by-hand"}
    twins[0].groups.set([finance, later])
    assert by_token(**claims[1]).caller.groups == {"finance", "later"}
    later.user_set.remove(twins[1])
    by_hand.user_set.add(twins[1])
    assert set(twins[0].groups.all()) == {finance, by_hand}
    in_browser(**claims[0])
    assert by_token(**claims[1]).caller.groups == {"by-hand"}
    twins[0].groups.clear()
    assert not twins[1].groups.exists()


def test_linking_brings_back_no_group_that_the_provider_has_since_taken(twins, in_browser, by_token, claims, finance):
    twins[1].groups.add(finance)
    Person.objects.filter(user=twins[1]).update(claims_issued=1)
    in_browser(**claims[0], groups=[])
    assert by_token(**claims[1]).caller.groups == set()


def test_a_twin_that_had_every_agent_for_lack_of_groups_gives_them_to_nobody(twins, in_browser, by_token, claims):
    upgraded, limited = Group.objects.create(name=UPGRADED_ACCOUNTS), Group.objects.create(name="limited")
    Allowance.objects.create(group=upgraded, all_agents=True)
    Allowance.objects.create(group=limited, all_agents=False, agents=["echo"])
    twins[0].groups.add(limited)
    twins[1].groups.add(upgraded)
    in_browser(**claims[0])
    assert by_token(**claims[1]).agents == {"echo"}
    assert twins[0].groups.get() == limited
