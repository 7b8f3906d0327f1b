"""Who gets what while nobody has set `everyone`, and once somebody has."""

import pytest
from django.contrib.auth.models import Group

from agents.base import FALLBACK
from routing.access.allowances import login_access, visitor_access
from routing.access.keys import key_access
from routing.access.matching import matched
from routing.config import store
from routing.config.groups import GroupSpec, preview_shifts
from routing.models import Allowance, ConfigRevision, Key, Person
from tests.routing.access.test_groups import apply, member
from tests.support.hubs import SERVICE

pytestmark = pytest.mark.django_db

FINANCE = {"name": "finance", "agents": ["legal"]}
ALL, NOTHING = None, frozenset()


def from_provider(name, *groups, **fields):
    user = member(name, *groups, **fields)
    Person.objects.create(user=user, issuer="idp", subject=name, verified_email=f"{name}@example.com")
    return user


def end_user(name):
    return matched(key_access(Key(pk=1, name="front", delegate=True, match_users=True)).on_behalf_of(name))


@pytest.mark.parametrize(
    ("groups", "local", "others"),
    [
        ([], ALL, NOTHING),
        ([{"name": "admins", "staff": True}, {"name": "everyone"}], ALL, NOTHING),
        ([FINANCE], NOTHING, NOTHING),
        ([{"name": "slow", "rate": "1/day"}], NOTHING, NOTHING),
        ([{"name": "everyone", "agents": []}], NOTHING, NOTHING),
        ([{"name": "everyone", "agents": ["it"]}], {"it"}, {"it"}),
        ([FINANCE, {"name": "everyone", "agents": "all"}], ALL, ALL),
    ],
)
def test_an_unset_everyone_is_for_local_accounts_alone_until_a_group_has_an_allowance(groups, local, others):
    apply(*groups)
    with_person = member("with-person")
    Person.objects.create(user=with_person)
    locals_ = [login_access(member("local")), login_access(with_person), end_user("local")]
    rest = [login_access(from_provider("sso")), end_user("sso@example.com"), end_user("unknown")]
    assert [access.agents for access in locals_] == [local] * 3
    assert [access.agents for access in rest] == [others] * 3
    assert visitor_access("v").agents == NOTHING
    assert login_access(member("root", is_superuser=True)).agents is ALL


def test_losing_ones_only_group_leaves_nothing_not_even_the_fallback():
    apply(FINANCE)
    user = from_provider("sso", "finance")
    assert login_access(user).reaches(FALLBACK)
    user.groups.clear()
    assert not any(map(login_access(user).reaches, ["it", "legal", "task", FALLBACK]))


def test_a_superuser_reaches_every_agent_within_their_groups_limits():
    apply(FINANCE | {"daily_cost": 2, "rate": "3/day"})
    access = login_access(from_provider("root", "finance", is_superuser=True))
    assert (access.agents, access.tools, access.daily_cost, str(access.rate)) == (ALL, NOTHING, 2, "3/day")


def test_everyone_is_unset_again_by_a_bare_entry_and_by_a_rollback():
    apply()
    unset, user = ConfigRevision.objects.first(), from_provider("sso")
    for undo in (lambda: apply({"name": "everyone"}), lambda: SERVICE.rollback(unset)):
        apply({"name": "everyone", "agents": "all"})
        assert login_access(user).agents is ALL
        assert list(map(str, undo().changes)) == ["update groups: everyone (agents)"]
        assert login_access(user).agents == NOTHING


def test_a_preview_names_whom_the_first_and_the_last_allowance_affect_and_changes_nothing():
    apply({"name": "finance"})
    member("left-out"), member("teammate", "finance"), member("root", is_superuser=True), from_provider("sso")
    member("gone", is_active=False)
    (line,) = preview_shifts([GroupSpec(**FINANCE), GroupSpec(name="new")])
    assert line.startswith("Left with no agent: New local accounts; left-out. ")
    assert not (Allowance.objects.exists())
    assert not (Group.objects.filter(name="new").exists())
    assert preview_shifts(store.load_config().groups) == []
    apply(FINANCE)
    assert preview_shifts([]) == ["Given every agent: New local accounts; left-out; teammate."]
