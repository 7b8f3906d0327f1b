import pytest
from django.contrib import admin
from django.contrib.auth.models import Permission

from agents.models import AgentConfig, McpServer, Provider
from routing.config import revisions
from routing.config.schema import Config
from routing.models import ConfigRevision
from routing.stats.agent_history import agent_history
from tests.support.forms import open_form
from tests.support.hubs import SERVICE, llm

REVISIONS = "/admin/routing/configrevision"


@pytest.fixture
def go_back(db):
    """The page that goes back to before `billing` was disabled."""
    SERVICE.apply(Config.parse({"agents": [llm("billing")]}))
    path = f"{REVISIONS}/{revisions.newest_number()}/rollback/"
    SERVICE.change_agent("billing", {"enabled": False, "description": "<script>"})
    return path


def billing():
    return AgentConfig.objects.get(name="billing")


def test_a_form_and_what_it_saves_afterwards_are_one_revision(admin_client, go_back, monkeypatch):
    def save_related(*args):
        Provider.objects.create(name="own", base_url="http://127.0.0.1:1/v1")

    monkeypatch.setattr(admin.site.get_model_admin(AgentConfig), "save_related", save_related)
    open_form(admin_client, billing()).save(timeout=5)
    assert ConfigRevision.objects.count() == 3
    newest = ConfigRevision.objects.first()
    assert (newest.by, newest.summary) == ("admin", "add providers: own; update agents: billing (timeout)")


def test_the_admin_shows_the_diff_and_goes_back_after_asking(admin_client, go_back):
    assert "billing (description, disabled)" in admin_client.get(f"{REVISIONS}/").text
    page = admin_client.get(f"{REVISIONS}/{revisions.newest_number()}/change/").text
    assert "enabled: true -&gt; false" in page
    assert "&quot;&lt;script&gt;" in page
    asked = admin_client.get(go_back)
    assert "enabled: false -&gt; true" in asked.text
    assert not billing().enabled
    assert admin_client.post(go_back, {"newest": asked.context["newest"]}).status_code == 302
    assert (billing().enabled, ConfigRevision.objects.first().by) == (True, "admin")


def test_going_back_is_refused_if_the_hub_changed_after_the_question(admin_client, go_back):
    seen = revisions.newest_number()
    SERVICE.change_agent("billing", {"timeout": 5})
    assert "has changed since" in admin_client.post(go_back, {"newest": seen}).text
    assert billing().timeout == 5


def test_a_page_cannot_remove_or_bring_back_an_mcp_server(admin_client, go_back):
    SERVICE.apply(Config.parse({"mcp_servers": [{"name": "files", "command": ["true"]}]}))
    with_server = revisions.newest_number()
    assert "agenthub rollback" in admin_client.get(go_back).text
    assert "agenthub rollback" in admin_client.post(go_back, {"newest": with_server}).text
    SERVICE.delete(McpServer.objects.get())
    refused = admin_client.post(f"{REVISIONS}/{with_server}/rollback/", {"newest": revisions.newest_number()})
    assert "agenthub rollback" in refused.text
    assert not McpServer.objects.exists()


def test_viewing_revisions_and_changing_agents_is_not_enough_to_go_back(client, django_user_model, go_back):
    user = django_user_model.objects.create(username="operator", is_staff=True)
    client.force_login(user)
    assert client.get(f"{REVISIONS}/").status_code == 403
    user.user_permissions.set(Permission.objects.filter(codename__in=["view_configrevision", "change_agentconfig"]))
    assert "Go back" not in client.get(go_back.replace("rollback", "change")).text
    assert "Undo" not in client.get(f"{REVISIONS}/{revisions.newest_number()}/change/").text
    for path in (go_back, go_back.replace("rollback", "undo")):
        assert client.post(path, {"newest": revisions.newest_number()}).status_code == 403


@pytest.mark.parametrize("rest", ["", " Always sign off with the name of the shop." * 3 + "\nSmile."])
def test_the_changed_words_of_a_prompt_are_marked(admin_client, go_back, rest):
    for word in ("kind", "<b>"):
        SERVICE.change_agent("billing", {"prompt": f"Be {word} to all.{rest}"})
    page = admin_client.get(f"{REVISIONS}/{revisions.newest_number()}/change/").text
    assert "Be <del>kind</del> to all." in page
    assert "Be <ins>&lt;b&gt;</ins> to all." in page


def test_undoing_shows_what_it_will_do_and_does_only_that(admin_client, go_back):
    path = f"{REVISIONS}/{revisions.newest_number()}/undo/"
    stale = admin_client.get(path).context["newest"]
    SERVICE.change_agent("billing", {"timeout": 5})
    assert "has changed since" in admin_client.post(path, {"newest": stale}).text
    asked = admin_client.get(path)
    assert "enabled: false -&gt; true" in asked.text
    assert "timeout" not in asked.text
    assert not billing().enabled
    assert "is undone" in admin_client.post(path, {"newest": asked.context["newest"]}, follow=True).text
    assert (billing().enabled, billing().timeout, ConfigRevision.objects.first().by) == (True, 5, "admin")


def test_going_back_shows_a_rename_as_one(admin_client, go_back):
    SERVICE.change_agent("billing", {"name": "pay"})
    asked = admin_client.get(go_back)
    assert "rename agents: pay to billing" in asked.text
    assert "remove agents" not in asked.text


def test_an_agents_page_says_that_it_was_disabled_and_renamed(go_back):
    SERVICE.change_agent("billing", {"enabled": True})
    SERVICE.change_agent("billing", {"name": "pay", "enabled": False})
    assert agent_history("pay", "24h").changes[0].fields == ["renamed from billing", "disabled"]


def test_an_agents_own_history_says_which_way_a_switch_went(admin_client, go_back):
    open_form(admin_client, billing()).save(enabled="on")
    open_form(admin_client, billing()).save(enabled=None)
    page = admin_client.get(f"/admin/agents/agentconfig/{billing().pk}/history/").text
    assert page.index("Changed Enabled to on.") < page.index("Changed Enabled to off.")
