import html
import re

import pytest
from django.contrib.auth.models import Group, Permission, User

from routing.access.allowances import login_access
from routing.access.widening import census, widenings
from routing.config import revisions
from routing.models import Allowance, Key, Policy
from tests.routing.access.test_groups import apply, member
from tests.support.hubs import SERVICE


@pytest.fixture
def limited(db):
    apply({"name": "helpdesk", "agents": ["it"]}, {"name": "everyone", "agents": "all"})
    return member("teammate", "helpdesk")


def hidden_fields(page):
    fields = {}
    for name, value in re.findall(r'<input type="hidden" name="([^"]+)"(?: value="([^"]*)")?', page):
        fields.setdefault(name, []).append(html.unescape(value))
    return fields


def user_form(user, **changes):
    return f"/admin/auth/user/{user.pk}/change/", {"username": user.username, "is_active": "on", **changes}


def ways_to_lose_the_allowance(user):
    group, allowance = user.groups.get(), Allowance.objects.get(group__name="helpdesk")
    selected = {"action": "delete_selected", "_selected_action": group.pk, "post": "yes"}
    return {
        "leave": user_form(user),
        "delete group": (f"/admin/auth/group/{group.pk}/delete/", {"post": "yes"}),
        "delete selected": ("/admin/auth/group/", selected),
        "delete allowance": (f"/admin/routing/allowance/{allowance.pk}/delete/", {"post": "yes"}),
    }


@pytest.mark.parametrize("way", ["leave", "delete group", "delete selected", "delete allowance"])
def test_a_change_that_widens_access_says_whose_and_waits_for_a_yes(admin_client, limited, way):
    path, form = ways_to_lose_the_allowance(limited)[way]
    page = admin_client.post(path, form).text
    assert "<td>teammate</td><td>every agent</td>" in page
    assert "success" not in page + admin_client.get("/admin/").text
    assert login_access(limited).agents == {"it"}
    assert admin_client.post(path, hidden_fields(page)).status_code == 302
    assert login_access(limited).agents is None


def test_a_yes_does_not_cover_someone_who_was_not_listed(admin_client, limited):
    path, form = ways_to_lose_the_allowance(limited)["delete group"]
    confirmation = hidden_fields(admin_client.post(path, form).text)
    member("latecomer", "helpdesk")
    assert "latecomer" in admin_client.post(path, confirmation).text
    assert Group.objects.filter(name="helpdesk").exists()


def test_unticking_the_last_agent_narrows_at_once(admin_client, limited):
    key = Key(name="app", agents=["deleted"])
    key.issue()
    allowance = Allowance.objects.get(group__name="helpdesk")
    for path, form in (
        (f"/admin/routing/key/{key.pk}/change/", {"name": "app"}),
        (f"/admin/routing/allowance/{allowance.pk}/change/", {"group": allowance.group_id}),
    ):
        form = hidden_fields(admin_client.get(path).text) | form | {"all_agents": "False"}
        assert admin_client.post(path, form).status_code == 302
    assert (Key.objects.get().reach, login_access(limited).agents) == (set(), set())
    assert ">none<" in admin_client.get("/admin/routing/key/").text


def test_the_last_admin_cannot_lock_themselves_out(admin_client, admin_user):
    attempts = [
        user_form(admin_user, is_staff="on"),
        user_form(admin_user, is_superuser="on"),
        user_form(admin_user, is_staff="on", is_superuser="on", is_active=""),
        (f"/admin/auth/user/{admin_user.pk}/delete/", {"post": "yes"}),
    ]
    for path, form in attempts:
        assert "no active admin" in admin_client.post(path, form, follow=True).text
    User.objects.create_superuser("second")
    admin_client.post(*attempts[0])
    assert not User.objects.get(pk=admin_user.pk).is_superuser


def test_everyone_cannot_be_deleted(admin_client):
    everyone = Group.objects.get(name="everyone")
    admin_client.post(f"/admin/auth/group/{everyone.pk}/delete/", {"post": "yes"})
    admin_client.post("/admin/auth/group/", {"action": "delete_selected", "_selected_action": everyone.pk, "post": "y"})
    assert Group.objects.filter(pk=everyone.pk).exists()


def test_a_sign_in_link_from_the_admin_works_once_and_is_no_way_to_become_staff(client, admin_user, limited):
    manager = member("manager", is_staff=True)
    manager.user_permissions.add(Permission.objects.get(codename="change_user"))
    client.force_login(manager)
    chosen = {"action": "make_sign_in_links", "_selected_action": [limited.pk, admin_user.pk]}
    page = client.post("/admin/auth/user/", chosen).text
    assert "only a superuser may" in page
    (link,) = re.findall(r"<code>http://testserver(.*?)</code>", page)
    for status in (302, 403):
        client.logout()
        assert client.post(link).status_code == status


def test_a_group_that_a_policy_names_cannot_be_renamed_or_deleted(admin_client, limited):
    Policy.objects.create(name="no-helpdesk", tool="pay", when="'helpdesk' in caller.groups", effect="deny")
    path = f"/admin/auth/group/{limited.groups.get().pk}/change/"
    page = admin_client.post(path, hidden_fields(admin_client.get(path).text) | {"name": "service"}).text
    assert "These policies name this group: no-helpdesk" in page
    deleting = admin_client.post(path.replace("change", "delete"), {"post": "yes"}).text
    assert "The policy no-helpdesk, which names helpdesk" in deleting
    assert Group.objects.filter(name="helpdesk").exists()


def test_an_allowance_of_all_agents_is_stored_and_sending_it_twice_is_no_error(admin_client):
    path = f"/admin/auth/group/{Group.objects.create(name='wide').pk}/change/"
    added = {"name": "wide", "allowance-TOTAL_FORMS": "1", "allowance-0-all_agents": "True"}
    form = hidden_fields(admin_client.get(path).text) | added
    assert [admin_client.post(path, form).status_code for _ in range(2)] == [302, 302]
    assert Allowance.objects.get(group__name="wide").reach is None


def test_joining_approvers_asks_first_and_nobody_makes_themselves_a_superuser(client, limited):
    Policy.objects.create(name="large", tool="pay", effect="approve", approvers=["helpdesk"])
    manager = member("manager", is_staff=True)
    manager.user_permissions.add(Permission.objects.get(codename="change_user"))
    client.force_login(manager)
    client.post(*user_form(manager, is_staff="on", is_superuser="on"))
    assert not User.objects.get(pk=manager.pk).is_superuser
    page = client.post(*user_form(manager, is_staff="on", groups=limited.groups.get().pk)).text
    assert "<td>manager</td><td>approving for helpdesk</td>" in page


def test_an_agent_under_its_former_name_is_no_gain(limited):
    before, old_names = census(), revisions.names()
    SERVICE.change_agent("it", {"name": "support"})
    assert widenings(before, census(), revisions.renamed_since(old_names)["agents"]) == []


def test_taking_in_another_of_the_identity_providers_groups_widens(limited):
    before = census()
    apply({"name": "helpdesk", "agents": ["it"], "oidc_group": "all-staff"})
    (widening,) = widenings(before, census(), {})
    assert (widening.name, "all-staff" in widening.gains[0]) == ("The group helpdesk", True)
