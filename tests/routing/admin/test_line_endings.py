"""A browser ends each line of a form with CRLF, which is no change by the person who saved it."""

from importlib import import_module

import pytest
from django.apps import apps
from django.contrib.admin.models import LogEntry

from agents.models import AgentConfig
from routing.config import revisions, store
from routing.config.schema import Config
from routing.models import ConfigRevision, Policy
from tests.support.forms import open_form
from tests.support.hubs import SERVICE, llm

TEXT = "Be brief.\n\nBe kind."
WHEN = "args.amount > 100\n&& args.amount < 900"


@pytest.fixture(autouse=True)
def configured(db):
    agent = llm("billing", prompt=TEXT, description=TEXT, examples=["one", "two"], parameters={"stop": ["\r\n"]})
    policy = {"name": "large", "tool": "pay", "when": WHEN, "effect": "approve"}
    SERVICE.apply(Config.parse({"agents": [agent], "policies": [policy]}))


@pytest.mark.parametrize("model", [AgentConfig, Policy])
def test_saving_an_untouched_form_records_nothing(admin_client, model):
    assert open_form(admin_client, model.objects.first()).save() is None
    assert ConfigRevision.objects.count() == 1
    assert LogEntry.objects.get().get_change_message() == "No fields changed."


def test_an_edited_prompt_is_stored_with_plain_newlines(admin_client):
    open_form(admin_client, AgentConfig.objects.get(name="billing")).save(prompt="One.\r\nTwo.")
    assert AgentConfig.objects.get(name="billing").prompt == "One.\nTwo."
    assert ConfigRevision.objects.first().summary == "update agents: billing (prompt)"


def test_the_api_and_a_file_cannot_store_other_line_endings():
    SERVICE.change_agent("billing", {"prompt": TEXT.replace("\n", "\r\n"), "description": TEXT.replace("\n", "\r")})
    policy = {"name": "large", "tool": "pay", "when": WHEN.replace("\n", "\r\n"), "effect": "approve"}
    SERVICE.apply(Config.parse({"policies": [policy]}))
    assert ConfigRevision.objects.count() == 1


def test_the_upgrade_mends_stored_texts_and_records_no_change():
    clean = store.load_config()
    AgentConfig.objects.filter(name="billing").update(prompt=TEXT.replace("\n", "\r\n"))
    Policy.objects.update(when=WHEN.replace("\n", "\r\n"))
    revisions.catch_up()
    migration = import_module("routing.migrations.0034_key_events_and_line_endings")
    migration.mend_rows(apps, None)
    migration.mend_revisions(apps, None)
    revisions.catch_up()
    assert store.changes_between(clean, store.load_config()) == []
    assert ConfigRevision.objects.count() == 2
