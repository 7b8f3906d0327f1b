"""How the admin shows an unset `everyone`, sets and unsets it, and tells who is left out."""

import pytest
from django.contrib.auth.models import Group

from routing.access.allowances import login_access
from routing.models import Allowance
from tests.routing.access.test_defaults import FINANCE, from_provider
from tests.routing.access.test_groups import apply, member
from tests.routing.admin.test_widening import hidden_fields, user_form

pytestmark = pytest.mark.django_db

ONLY_IT = {"allowance-TOTAL_FORMS": "1", "allowance-0-all_agents": "False", "allowance-0-agents": "it"}


def page_of(name):
    return f"/admin/auth/group/{Group.objects.get(name=name).pk}/change/"


def save(client, name, fields):
    """Save the group's form, and say yes if the admin asks. Returns what it asked, and the page after."""
    path = page_of(name)
    response = client.post(path, hidden_fields(client.get(path).text) | {"name": name} | fields, follow=True)
    if 'id="widened"' not in response.text:
        return "", response.text
    return response.text, client.post(path, hidden_fields(response.text), follow=True).text


def test_an_unset_everyone_says_what_it_gives_at_the_moment(admin_client):
    for groups, gives in (([], "all agents to local accounts only"), ([FINANCE], "no agents, since another group")):
        apply(*groups)
        assert f"unset: {gives}" in admin_client.get("/admin/auth/group/").text
        assert f"It is unset, and gives {gives}" in admin_client.get(page_of("everyone")).text


def test_saving_everyone_as_it_is_leaves_it_unset(admin_client):
    assert "changed successfully" in save(admin_client, "everyone", {})[1]
    assert not Allowance.objects.exists()


def test_setting_and_unsetting_everyone_each_ask_about_those_who_gain(admin_client):
    apply()
    local, sso = member("local"), from_provider("sso")
    asked, _ = save(admin_client, "everyone", ONLY_IT)
    assert "<td>sso</td><td>the agent it</td>" in asked
    assert "Newcomers from an identity provider" in asked
    assert (login_access(local).agents, login_access(sso).agents) == ({"it"}, {"it"})

    asked, after = save(admin_client, "everyone", ONLY_IT | {"allowance-0-DELETE": "on"})
    assert "<td>local</td><td>every agent</td>" in asked
    assert "match no account; sso." in after
    assert (login_access(local).agents, login_access(sso).agents) == (None, set())


def test_the_first_allowance_names_the_local_accounts_that_it_leaves_out(admin_client):
    apply({"name": "helpdesk"})
    member("teammate", "helpdesk"), member("outsider")
    assert "Left with no agent: New local accounts; outsider." in save(admin_client, "helpdesk", ONLY_IT)[1]


def test_adding_a_user_says_so_if_they_get_no_agent(admin_client):
    for name, groups, is_told in (("early", [], False), ("late", [FINANCE], True)):
        apply(*groups)
        page = admin_client.post("/admin/auth/user/add/", {"username": name, "usable_password": "false"}, follow=True)
        assert "added successfully" in page.text
        assert (f"Left with no agent: {name}." in page.text) == is_told


def test_leaving_a_group_with_limits_for_nothing_is_no_widening(admin_client):
    apply(FINANCE | {"daily_cost": 1, "rate": "1/day", "concurrency": 1})
    user = member("teammate", "finance")
    assert "Left with no agent: teammate." in admin_client.post(*user_form(user), follow=True).text
