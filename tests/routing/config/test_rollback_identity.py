"""Going back tells an agent or a group from a later one of the same name."""

import importlib
from types import SimpleNamespace

import pytest
from django.apps import apps
from django.contrib.auth.models import Group, User
from django.db import connection

from agents.models import AgentConfig
from routing.config import revisions, store
from routing.config.schema import Config
from routing.models import ConfigRevision, Key, Policy
from tests.support.hubs import SERVICE, llm


def add(name, **fields):
    SERVICE.apply(Config.parse({"agents": [llm(name, **fields)]}))


def rename(old, new):
    SERVICE.change_agent(old, {"name": new})


def delete(name):
    SERVICE.delete(AgentConfig.objects.get(name=name))


def key(name, *agents):
    SERVICE.issue_key(Key(name=name, agents=list(agents)))


def reach():
    return {each.name: each.reach for each in Key.objects.all()}


def rename_group(old, new):
    group = Group.objects.get(name=old)
    group.name = new
    SERVICE.save(group)


def add_group(name, member):
    SERVICE.save(group := Group(name=name))
    User.objects.create(username=member).groups.add(group)


def members():
    return dict(User.objects.values_list("username", "groups__name"))


@pytest.fixture
def first(db):
    config = {
        "agents": [llm("legal", prompt="Secret"), llm("hr")],
        "groups": [{"name": "finance", "agents": ["legal"]}],
    }
    SERVICE.apply(Config.parse(config))
    key("lawyer", "legal")
    key("clerk", "hr")
    User.objects.create(username="fiona").groups.add(Group.objects.get(name="finance"))
    return ConfigRevision.objects.first()


@pytest.fixture(params=["recorded", "migrated"])
def go_back(request):
    """Rolls back, also with revisions that were stored before they had identities."""

    def go_back(revision):
        if request.param == "migrated":
            ConfigRevision.objects.update(identities={})
            migration = importlib.import_module("routing.migrations.0016_revision_identities")
            migration.trace_identities(apps, SimpleNamespace(connection=connection))
        revision = revisions.find(revision.pk)
        plan = SERVICE.rollback(revision)
        assert [str(each) for each in store.changes_between(revisions.config_of(revision), store.load_config())] in (
            [],
            *([f"add groups: {name}"] for name in ("fin", "finance (2)")),
        )
        return plan.lost_grants

    return go_back


def test_a_key_for_a_namesake_of_a_renamed_agent_does_not_get_that_agent(first, go_back):
    rename("legal", "law")
    delete("law")
    add("law")
    key("app", "law", "hr")
    assert go_back(first) == {"app": ["law"]}
    assert reach() == {"app": {"hr"}, "clerk": {"hr"}, "lawyer": set()}


def test_a_key_for_a_later_agent_of_the_same_name_does_not_get_the_earlier_one(first, go_back):
    delete("legal")
    add("legal", prompt="Public")
    key("app", "legal")
    assert go_back(first) == {"app": ["legal"]}
    assert reach()["app"] == set()


def test_a_renamed_agent_takes_its_name_back_from_a_newcomer(first, go_back):
    rename("legal", "law")
    add("legal")
    key("app", "legal")
    assert go_back(first) == {"app": ["legal"]}
    assert reach() == {"app": set(), "clerk": {"hr"}, "lawyer": {"legal"}}


def test_agents_that_swapped_names_keep_their_keys(first, go_back):
    for old, new in (("legal", "spare"), ("hr", "legal"), ("spare", "hr")):
        rename(old, new)
    swapped = ConfigRevision.objects.first()
    assert go_back(first) == {}
    assert reach() == {"clerk": {"hr"}, "lawyer": {"legal"}}
    assert go_back(swapped) == {}
    assert reach() == {"clerk": {"legal"}, "lawyer": {"hr"}}


def test_an_agent_that_a_rollback_brought_back_is_the_one_that_it_was(first, go_back):
    delete("legal")
    add("legal", prompt="Public")
    with_namesake = ConfigRevision.objects.first()
    go_back(first)
    key("app", "legal")
    SERVICE.change_agent("legal", {"timeout": 5})
    assert (go_back(first), reach()["app"]) == ({}, {"legal"})
    assert (go_back(with_namesake), reach()["app"]) == ({"app": ["legal"]}, set())


def test_an_agent_that_was_added_again_exactly_as_it_was_keeps_its_keys(first, go_back):
    delete("hr")
    add("hr")
    key("app", "hr")
    assert (go_back(first), reach()["app"]) == ({}, {"hr"})


def test_a_policy_that_is_about_to_go_does_not_hold_up_undoing_a_rename(first, go_back):
    rename("legal", "law")
    SERVICE.save(Policy(name="later", tool="pay", when='agent.startsWith("la")', effect="deny"))
    go_back(first)
    assert reach()["lawyer"] == {"legal"}


def test_the_members_of_a_namesake_of_a_renamed_group_do_not_get_its_allowance(first, go_back):
    rename_group("finance", "fin")
    SERVICE.delete(Group.objects.get(name="fin"))
    add_group("fin", "intern")
    go_back(first)
    assert members() == {"fiona": None, "intern": "fin"}


def test_a_renamed_group_takes_its_name_back_and_the_newcomer_keeps_its_members(first, go_back):
    rename_group("finance", "fin")
    add_group("finance", "intern")
    go_back(first)
    assert members() == {"fiona": "finance", "intern": "finance (2)"}


def test_the_command_lists_the_keys_that_lose_an_agent(first, command):
    add("extra")
    key("app", "extra", "hr")
    key("old", "extra")
    SERVICE.revoke_keys([Key.objects.get(name="old")])
    assert command("rollback", first.pk).err == "The key app loses extra.\n"


def test_the_admin_lists_them_before_it_asks_and_when_it_is_done(first, admin_client):
    rename("hr", "people")
    delete("legal")
    add("legal", prompt="Public")
    key("app", "legal")
    path = f"/admin/routing/configrevision/{first.pk}/rollback/"
    asked = admin_client.get(path)
    assert ("The key app loses legal." in asked.text, "clerk" in asked.text) == (True, False)
    assert reach()["app"] == {"legal"}
    key("meanwhile", "legal")
    form = {"newest": asked.context["newest"]}
    widening = admin_client.post(path, form)  # the group finance gets its agent back
    done = admin_client.post(path, form | {"_widen": widening.context["digest"]}, follow=True)
    assert "The key meanwhile loses legal." in done.text
