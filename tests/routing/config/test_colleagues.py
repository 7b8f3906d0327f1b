"""`hands_over_to` and `consults` as configuration."""

import json

import pytest
from django.core.management import CommandError

from agents import starter
from agents.config.spec import AgentSpec
from agents.models import AgentConfig
from agents.support import database
from routing.config import file, revisions
from routing.config.colleague_warnings import colleague_warnings
from routing.config.dependants import describe_dependants
from routing.config.schema import Config, ConfigError
from routing.models import Decision
from tests.routing.classify.conftest import Committee
from tests.routing.marks.conftest import sent, tell  # noqa: F401
from tests.routing.pipeline.test_consult import HELPDESK, READ, far
from tests.support import eventually
from tests.support.hubs import SERVICE, llm
from tests.support.upstream import call_tools, say

DESK = llm("desk", hands_over_to=["legal", "hr"], consults=["legal"])
REMOTE = {"name": "legal", "kind": "http", "url": "http://127.0.0.1:1/legal"}
FORM = {"name": "desk", "kind": "llm", "position": 1, "timeout": 60, "breaker_failures": 5, "breaker_open_seconds": 30}
EVERY_AGENT = "(all routed agents)"


def apply(*agents, prune=False):
    SERVICE.apply(Config.parse({"agents": list(agents)}), prune=prune)


def lists(name="desk"):
    row = AgentConfig.objects.get(name=name)
    return row.hands_over_to, row.consults


def change_page(name="desk"):
    return f"/admin/agents/agentconfig/{AgentConfig.objects.get(name=name).pk}/change/"


@pytest.fixture
def office(db):
    apply(DESK, llm("hr", hands_over_to="all"), llm("legal"))


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"consults": ["legl"]}, 'consults: no agent named "legl" .did you mean "legal"'),
        ({"hands_over_to": ["legl"]}, 'hands_over_to: no agent named "legl" .did you mean "legal"'),
        ({"consults": ["desk"]}, "cannot consult itself"),
        ({"hands_over_to": ["desk"]}, "cannot hand over to itself"),
        ({"hands_over_to": ["all"]}, "write all without the list"),
    ],
)
def test_a_wrong_name_is_refused_with_the_fix(office, fields, message):
    with pytest.raises(ConfigError, match=message):
        SERVICE.change_agent("desk", fields)


def test_the_lists_follow_a_rename_a_deletion_and_a_rollback(office):
    first = revisions.find(revisions.newest_number())
    SERVICE.change_agent("legal", {"name": "law"})
    assert lists() == (["law", "hr"], ["law"])
    assert describe_dependants("law") == [
        "The agent desk can no longer hand over to it.",
        "The agent desk can no longer consult it.",
    ]
    SERVICE.delete(AgentConfig.objects.get(name="law"))
    apply(llm("law"))
    assert (lists(), lists("hr")) == ((["hr"], []), ("all", []))
    SERVICE.rollback(first)
    assert lists() == (["legal", "hr"], ["legal"])


def test_pruning_an_agent_that_the_file_still_names_is_refused(office):
    with pytest.raises(ConfigError, match='no agent named "legal"'):
        apply(DESK, llm("hr"), prune=True)


@pytest.mark.parametrize("question", ["May we?", "May we charge 4111 1111 1111 1111?"])
async def test_a_question_that_waits_for_a_yes_follows_a_rename(start_hub, upstream, tell, question):  # noqa: F811
    consult = call_tools(("consult", {"agent": "legal", "question": "May we?"}))
    upstream.script("helpdesk", READ, consult, say("You may, they say."))
    hub = await start_hub(HELPDESK, far(upstream, side_effects=False))
    (pk,) = (await tell(hub, "helpdesk", question)).for_caller()["approvals"]

    await database.run(SERVICE.change_agent, "legal", {"name": "law"})
    await hub.approvals.decide(pk, approve=True, by="asker", caller=tell.access.caller)
    await eventually(Decision.objects.filter(response="You may, they say.").exists)
    assert [each.body["message"] for each in upstream.calls("legal")] == ["May we?"]


@pytest.mark.parametrize(
    ("desk", "legal", "problem"),
    [
        ({"consults": ["legal"]}, llm("legal", private=True), "consult legal: it is private"),
        ({"consults": ["legal"]}, llm("legal", side_effects=True), "consult legal: it has side effects"),
        ({"consults": ["legal"]}, REMOTE, "has not declared side_effects: false"),
        ({"consults": ["legal"], "private": True}, llm("legal"), "never consult, because it is private"),
        ({"hands_over_to": "all", "private": True}, llm("legal"), "never hand over, because it is private"),
        ({"hands_over_to": "all", "side_effects": True}, llm("legal"), "counts as having acted"),
        ({"hands_over_to": "all", "tools": ["hand_over"]}, llm("legal"), "own tool named hand_over"),
        ({"consults": ["legal"], "tools": ["consult"]}, llm("legal"), "own tool named consult"),
        ({}, REMOTE | {"tools": ["calc"]}, "none of its headers has {turn_token}"),
    ],
)
def test_what_can_never_work_is_warned_of(desk, legal, problem):
    (warning,) = colleague_warnings([AgentSpec(**llm("desk", **desk)), AgentSpec(**legal)])
    assert problem in str(warning)


def test_what_can_work_is_not_warned_of():
    legal = REMOTE | {"side_effects": False, "tools": ["calc"], "headers": {"X-Hub-Token": "{turn_token}"}}
    assert colleague_warnings(AgentSpec(**each) for each in (DESK, legal, llm("hr", private=True))) == []


def test_the_admin_ticks_names_or_all_and_keeps_their_order(office, admin_client):
    assert admin_client.get(change_page("hr")).context["adminform"].form["hands_over_to"].value() == [EVERY_AGENT]
    admin_client.post(change_page(), FORM | {"hands_over_to": ["hr", "legal"], "consults": ["hr"]})
    assert lists() == (["legal", "hr"], ["hr"])
    admin_client.post(change_page(), FORM | {"hands_over_to": [EVERY_AGENT]})
    assert lists() == ("all", [])
    assert "Tick either" in admin_client.post(change_page(), FORM | {"hands_over_to": [EVERY_AGENT, "hr"]}).text


def test_the_admin_grants_tools_to_a_remote_agent(office, admin_client):
    admin_client.post(change_page("legal"), FORM | REMOTE | {"tools": ["calc"]})
    assert AgentConfig.objects.get(name="legal").tools == ["calc"]


@pytest.mark.parametrize("has_encoder", [True, False])
@pytest.mark.parametrize("prompt", [starter.HAND_OVER_PROMPT, starter.CONSULTATION_PROMPT])
def test_the_starters_prompts_go_to_analyst_without_the_router_model(encoder, settings, has_encoder, prompt):
    agents = [agent.model_dump() for agent in file.read(starter.CONFIG).agents]
    (intent,) = Committee(agents, encoder if has_encoder else None).intents(prompt)
    assert (intent.agent, intent.confidence >= settings.HUB_ROUTER_THRESHOLD) == ("analyst", True)


def test_tightening_an_agent_is_saved_with_a_warning(office, admin_client, command, tmp_path):
    warning = "desk can never consult legal: it is private"
    form = FORM | {"name": "legal", "private": "on"}
    assert warning in admin_client.post(change_page("legal"), form, follow=True).text

    path = tmp_path / "hub.yaml"
    path.write_text(json.dumps({"agents": [llm("legal", private=True)]}))
    assert warning in command("apply", path, "--strict").err
    path.write_text(json.dumps({"agents": [DESK]}))
    with pytest.raises(CommandError, match=warning):
        command("apply", path, "--strict")


def test_doctor_warns_of_what_can_never_work_and_does_not_fail(fresh):
    fresh.env["HUB_PLUGINS"] = "tests.routing.pipeline.colleagues"
    desk = {"name": "desk", "kind": "python", "target": "relay", "hands_over_to": "all", "private": True}
    fresh.run("apply", fresh.write({"agents": [desk]}))
    assert "warning  set-up of desk: it can never hand over" in fresh.run("doctor").stdout
