import pytest
from django.db import transaction
from django.db.models import ProtectedError

from agents.models import AgentConfig, ConfigToken, Provider
from routing.config import store
from routing.config.schema import Config
from routing.models import Key, Policy
from tests.support.hubs import python

ADD = "/admin/agents/agentconfig/add/"
FORM = {
    "name": "billing",
    "kind": "llm",
    "enabled": "on",
    "routed": "on",
    "position": 5,
    "timeout": 60,
    "breaker_failures": 5,
    "breaker_open_seconds": 30,
}


@pytest.fixture(autouse=True)
def committee(db):
    store.apply(Config.parse({"agents": [python("echo")]}))


def test_examples_are_pasted_one_a_line_and_other_kinds_fields_are_dropped(admin_client):
    form = FORM | {"examples": "Why was I charged?\r\n\r\n  My invoice \r\nMy invoice", "target": "echo"}
    assert admin_client.post(ADD, form).status_code == 302
    agent = AgentConfig.objects.get(name="billing")
    assert (agent.examples, agent.keywords, agent.target) == (["Why was I charged?", "My invoice"], [], "")
    assert "Why was I charged?\nMy invoice" in admin_client.get(f"/admin/agents/agentconfig/{agent.pk}/change/").text


@pytest.mark.parametrize(
    ("change", "field", "message"),
    [
        ({"name": "auto"}, "name", "reserved"),
        ({"name": "two words"}, "name", "no spaces"),
        ({"name": "echo"}, "name", "already exists"),
        ({"kind": "python", "target": "os.system"}, "target", "No Python agent named"),
        ({"timeout": 0}, "timeout", "greater than 0"),
        ({"breaker_failures": 0}, "breaker_failures", "greater than or equal to 1"),
        ({"examples": "a\x00b"}, "examples", "NUL"),
    ],
)
def test_a_bad_agent_is_refused_beside_the_field(admin_client, change, field, message):
    errors = admin_client.post(ADD, FORM | change).context["adminform"].form.errors
    assert message in " ".join(errors[field])
    assert AgentConfig.objects.count() == 2


def test_a_provider_with_a_literal_key_is_refused(admin_client):
    form = {"name": "own", "base_url": "http://127.0.0.1:1/v1", "api_key": "sk-literal", "headers": ""}
    assert "Must name a secret" in admin_client.post("/admin/agents/provider/add/", form).text
    assert admin_client.post("/admin/agents/provider/add/", form | {"api_key": "${HUB_SECRET_A}"}).status_code == 302
    assert Provider.objects.get().headers == {}


def test_fallback_cannot_be_removed_or_disabled(admin_client):
    fallback = AgentConfig.objects.get(name="fallback")
    url = f"/admin/agents/agentconfig/{fallback.pk}"
    assert admin_client.post(f"{url}/delete/", {"post": "yes"}).status_code == 403
    assert "Must stay on" in admin_client.post(f"{url}/change/", FORM | {"kind": "python", "enabled": ""}).text
    with pytest.raises(ProtectedError), transaction.atomic():
        AgentConfig.objects.all().delete()
    assert AgentConfig.objects.get(name="fallback").enabled


@pytest.mark.parametrize(
    "change",
    [
        lambda echo: echo.get().save(),
        lambda echo: echo.get().delete(),
        lambda echo: echo.update(enabled=False),
        lambda echo: echo.delete(),
        lambda echo: AgentConfig.objects.bulk_update(list(echo), ["timeout"]),
        lambda echo: AgentConfig.objects.bulk_create([AgentConfig(name="new", kind="llm")]),
    ],
)
def test_every_way_of_writing_changes_the_revision(change):
    before = ConfigToken.current()
    change(AgentConfig.objects.filter(name="echo"))
    assert ConfigToken.current() != before


def test_an_error_in_a_field_of_another_kind_does_not_hold_up_the_form(admin_client):
    assert admin_client.post(ADD, FORM | {"headers": "{not json", "url": "x" * 600}).status_code == 302
    assert AgentConfig.objects.get(name="billing").headers == {}


def test_a_renamed_python_agent_keeps_its_code_unless_a_policy_stands_in_the_way(admin_client):
    AgentConfig.objects.filter(name="echo").update(target="")
    url = f"/admin/agents/agentconfig/{AgentConfig.objects.get(name='echo').pk}/change/"
    form = FORM | {"name": "repeat", "kind": "python", "target": ""}
    policy = Policy.objects.create(name="rule", tool="pay", when='agent.endsWith("cho")', effect="deny")
    assert "policy rule" in admin_client.post(url, form).context["adminform"].form.errors["name"][0]
    policy.delete()
    Key(name="app", agents=["echo"]).issue()
    assert admin_client.post(url, form).status_code == 302
    assert (AgentConfig.objects.get(name="repeat").target, Key.objects.get().agents) == ("echo", ["repeat"])


def test_deleting_lists_what_depends_on_the_agent(admin_client):
    store.apply(Config.parse({"agents": [python("parrot", stand_in="echo")]}))
    Key(name="app", agents=["echo"]).issue()
    Policy.objects.create(name="rule", tool="pay", when='agent == "echo"', effect="deny")
    pk = AgentConfig.objects.get(name="echo").pk
    one = admin_client.get(f"/admin/agents/agentconfig/{pk}/delete/")
    several = admin_client.post("/admin/agents/agentconfig/", {"action": "delete_selected", "_selected_action": pk})
    for line in ("parrot loses its stand-in", "The key app loses it", "The policy rule names it"):
        assert line in one.text
        assert line in several.text


def test_the_admin_lists_the_registry_first_and_the_demo_last(admin_client):
    sections = [section["app_label"] for section in admin_client.get("/admin/").context["app_list"]]
    assert (sections[0], sections[-1]) == ("agents", "starter")
