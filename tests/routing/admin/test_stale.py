import re

import pytest
from django.contrib import admin
from django.contrib.auth.models import Group, User
from django.utils import timezone

from agents.models import AgentConfig, Provider
from routing.config.schema import Config
from routing.models import Allowance, Key, Policy, Webhook
from tests.support.forms import open_form
from tests.support.hubs import SERVICE, llm

REFUSED = "Nothing was saved"


@pytest.fixture(autouse=True)
def committee(db):
    config = {
        "providers": [{"name": "own", "base_url": "http://127.0.0.1:1/v1"}],
        "agents": [llm("billing", prompt="One\nTwo", examples=["one"], stand_in="spare"), llm("spare")],
        "policies": [{"name": "ask", "tool": "*", "effect": "confirm"}],
    }
    SERVICE.apply(Config.parse(config))
    SERVICE.issue_key(Key(name="bot", agents=["spare", "billing"], expires=timezone.now()))
    Allowance.objects.create(group=Group.objects.create(name="team"), agents=["billing"])


def billing():
    return AgentConfig.objects.get(name="billing")


def test_an_open_form_does_not_enable_an_agent_again_even_when_saved_twice(admin_client):
    form = open_form(admin_client, billing())
    SERVICE.change_agent("billing", {"enabled": False, "examples": ["one", "theirs"]})
    form = form.save(description="Typed <b>", examples="one\r\nmine")
    assert REFUSED in form.text
    assert (billing().enabled, billing().description, form.values["description"]) == (False, "", ["Typed <b>"])
    assert form.save() is None
    assert (billing().enabled, billing().description) == (False, "Typed <b>")
    assert billing().examples == ["one", "theirs", "mine"]


@pytest.mark.parametrize(
    ("model", "theirs", "typed"),
    [
        (AgentConfig, {"prompt": "Three"}, {"model": "mine"}),
        (AgentConfig, {"side_effects": True}, {"model": "mine"}),
        (AgentConfig, {"stand_in": None, "timeout": 1.5, "keywords": ["a"]}, {"model": "mine"}),
        (Provider, {"headers": {"X-Team": "a"}}, {"base_url": "http://127.0.0.1:2/v1"}),
        (Policy, {"effect": "deny"}, {"when": "route.inferred"}),
        (Key, {"agents": ["billing"], "expires": None}, {"rate": "5/minute"}),
        (Allowance, {"daily_cost": 5}, {"rate": "5/minute"}),
    ],
)
def test_every_form_keeps_both_peoples_changes(admin_client, model, theirs, typed):
    row = model.objects.filter(pk=model.objects.first().pk)
    form = open_form(admin_client, row.get())
    row.update(**theirs)
    form = form.save(**typed)
    assert REFUSED in form.text
    assert "Saving again replaces" not in form.text
    assert row.values(*typed).get() != typed
    assert form.save() is None
    assert row.values(*theirs, *typed).get() == theirs | typed


def test_a_row_inside_another_rows_form_is_checked_too(admin_client, monkeypatch):
    class Inline(admin.StackedInline):
        model = AgentConfig
        fields = ["provider", "enabled", "model"]
        extra = 1

    monkeypatch.setattr(admin.site.get_model_admin(Provider), "inlines", [Inline])
    SERVICE.change_agent("billing", {"provider": "own"})
    form = open_form(admin_client, Provider.objects.get())
    SERVICE.set_enabled(["billing"], enabled=False)
    typed = next(name for name in form.values if name.endswith("0-model"))
    form = form.save(**{typed: "mine"})
    assert REFUSED in form.text
    assert form.save() is None
    assert (billing().enabled, billing().model) == (False, "mine")


def test_a_field_that_both_changed_shows_both_values(admin_client):
    form = open_form(admin_client, billing())
    SERVICE.change_agent("billing", {"model": "theirs", "stand_in": "fallback"})
    form = form.save(model="mine", stand_in="")
    assert "changed this to “theirs”" in form.text
    assert "changed this to “fallback”" in form.text
    assert form.save() is None
    assert billing().model == "mine"


def test_a_mistake_in_the_form_does_not_hide_a_later_change(admin_client):
    form = open_form(admin_client, billing()).save(timeout=0)
    SERVICE.set_enabled(["billing"], enabled=False)
    assert REFUSED in form.save(timeout=5).text


def test_other_rows_examples_and_a_second_click_are_no_conflict(admin_client):
    form = open_form(admin_client, billing())
    SERVICE.change_agent("spare", {"enabled": False})
    SERVICE.change_agent("billing", {"examples": ["one", "theirs"]})
    assert form.save(description="Typed") is None
    assert form.save(description="Typed") is None
    assert billing().examples == ["one", "theirs"]


def test_what_was_typed_for_a_deleted_row_can_be_added_as_new(admin_client):
    form = open_form(admin_client, Policy.objects.get())
    SERVICE.delete(Policy.objects.get())
    form = form.save(when="route.inferred")
    assert "someone else deleted this" in form.text
    assert not Policy.objects.exists()
    assert form.save() is None
    assert Policy.objects.get().when == "route.inferred"


@pytest.mark.parametrize("model", [AgentConfig, Provider, Policy, Key, Allowance, Group, User, Webhook])
def test_no_field_of_a_stored_row_may_be_refilled_by_the_browser(admin_client, model):
    Webhook.objects.create(name="ops", url="http://127.0.0.1:1/hook")
    page = open_form(admin_client, model.objects.last()).text
    form = re.search(r'<form [^>]*id="\w+_form".*?</form>', page, re.DOTALL)[0]
    fields = re.findall(r"<(?:input|select|textarea)\b[^>]*>", form)
    visible = [field for field in fields if not re.search('type="(hidden|submit)"', field)]
    assert visible
    assert [field for field in visible if 'autocomplete="off"' not in field] == []
