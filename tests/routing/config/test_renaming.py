import json
import uuid

import pytest
from django.contrib.auth.models import Group, User
from django.utils import timezone

from agents.marks import Marks
from agents.models import AgentConfig, CallTrouble
from agents.support import database
from routing.access.keys import key_access
from routing.breaker import store as breaker_store
from routing.config.dependants import policies_naming_group
from routing.config.schema import Config, ConfigError
from routing.config.snapshot import Snapshot
from routing.errors import Conflict, Invalid
from routing.models import Allowance, Approval, Conversation, ExampleEdit, Exchange, Key, Label, LearnedExample, Policy
from routing.models.preface import Preface, SentMessage
from routing.policies import mentions
from tests.support import eventually, plugin
from tests.support.hubs import SERVICE, ask, python, rows


def apply(*agents, prune=False, **sections):
    SERVICE.apply(Config.parse({"agents": list(agents), **sections}), prune=prune)


def key(name="app", **fields):
    SERVICE.issue_key(row := Key(name=name, **fields))
    return row


def deny(when):
    return Policy.objects.create(name="rule", tool="pay", when=when, effect="deny")


def rename(old="echo", new="repeat", **changes):
    return SERVICE.change_agent(old, {"name": new, **changes})


@pytest.fixture
def committee(db):
    apply({"name": "echo", "kind": "python", "examples": ["say it"]}, python("parrot", stand_in="echo"))


def test_all_that_goes_by_an_agents_name_follows_it(committee):
    key(agents=["echo", "parrot"])
    Allowance.objects.create(group=Group.objects.create(name="it"), agents=["echo"])
    Label.objects.create(decision=uuid.uuid4(), text="a", agent="echo", intent="echo", confidence=0)
    ExampleEdit.objects.create(agent="echo", added=["b"], removed=[])
    learned = {"text": "c", "agent": "echo", "status": "live", "roster": Snapshot.load().roster}
    LearnedExample.objects.create(decision=uuid.uuid4(), created=timezone.now(), **learned)
    CallTrouble(agent="echo", summary="down", permanent=True).store()
    SERVICE.force_open("echo")
    deny('agent == "echo" && args.to == "echo"')

    assert rename().target == "echo"
    assert AgentConfig.objects.get(name="parrot").stand_in.name == "repeat"
    assert (Key.objects.get().agents, Allowance.objects.get(all_agents=False).agents) == (
        ["repeat", "parrot"],
        ["repeat"],
    )
    assert {model.objects.get().agent for model in (Label, ExampleEdit, CallTrouble)} == {"repeat"}
    assert [(each.agent, each.outdated) for each in Snapshot.load().learned] == [("repeat", False)]
    assert {name: each.status for name, each in breaker_store.load_states().items()} == {
        "echo": "closed",
        "repeat": "forced_open",
    }
    assert Policy.objects.get().when == 'agent == "repeat" && args.to == "echo"'


def test_an_agent_that_is_renamed_and_mended_at_once_gets_another_chance(committee):
    CallTrouble(agent="echo", summary="down", permanent=True).store()
    rename(target="parrot")
    assert CallTrouble.objects.get().forgotten


def test_a_renamed_remote_agent_keeps_the_id_that_its_server_knows(db):
    apply({"name": "far", "kind": "http", "url": "http://127.0.0.1:1/agent", "headers": {"X-Agent": "{id}"}})
    spec = rename("far", "near")
    assert (spec.remote_id, spec.headers) == ("far-{conversation}", {"X-Agent": "far"})


@pytest.mark.parametrize(
    ("old", "changes", "refusal"),
    [
        ("echo", {"name": "parrot"}, Conflict),
        ("fallback", {"name": "other"}, Invalid),
        ("echo", {"name": "two words"}, ConfigError),
        ("echo", {"name": None}, ConfigError),
        ("echo", {"name": "repeat", "stand_in": "nobody"}, ConfigError),
    ],
)
def test_a_refused_rename_changes_nothing(committee, old, changes, refusal):
    key(agents=["echo"])
    with pytest.raises(refusal):
        SERVICE.change_agent(old, changes)
    assert [agent.name for agent in AgentConfig.objects.all()] == ["echo", "parrot", "fallback"]
    assert Key.objects.get().agents == ["echo"]


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("'old' != agent", '"new" != agent'),
        ('!(agent in ["a", "old"]) // "old"', '!(agent in ["a", "new"]) // "old"'),
        (r'agent == "\x6fld" || agent == r"old"', 'agent == "new" || agent == "new"'),
        ('args.agent == "old"', 'args.agent == "old"'),
        ('agent.startsWith("x")', 'agent.startsWith("x")'),
        ('agent.startsWith("ol")', None),
        ('agent.matches("^o.d$")', None),
        ('agent == "ol" + "d"', None),
        ('["old"].exists(each, each == agent)', None),
        ('agent != "new"', None),
    ],
)
def test_a_condition_is_rewritten_only_where_that_is_certain(before, after):
    assert mentions.renamed(before, mentions.AGENT, "old", "new") == after


def test_a_renamed_key_keeps_its_deny_rule(committee):
    row = key()
    deny('caller.name == "app"')
    row.name = "shop"
    SERVICE.save(row)
    assert Policy.objects.get().when == 'caller.name == "shop"'


@pytest.mark.parametrize("when", ['caller["name"] == "app"', 'caller.name == "app"', 'caller.name != "shop"'])
def test_a_key_keeps_its_name_if_a_policy_could_not_follow(committee, when):
    row = key()
    User.objects.create(username="app")
    deny(when)
    row.name = "shop"
    with pytest.raises(Conflict, match="policy rule"):
        SERVICE.save(row)


def test_the_policies_that_name_a_group_are_found(committee):
    deny("!('finance' in caller.groups) // 'it'")
    assert (policies_naming_group("finance"), policies_naming_group("it")) == (["rule"], [])


@pytest.mark.parametrize("name", ["caller", "büro"])
async def test_a_conversation_and_its_waiting_call_carry_on_under_the_new_name(start_hub, name):
    plugin.paid.clear()
    policy = {"name": "all", "tool": "pay", "effect": "approve"}
    hub = await start_hub(python(name, "caller", tools=["pay"]), policies=[policy])
    access = key_access(await database.run(key))
    first = await ask(hub, json.dumps(["pay", {"amount": 5}]), agent=name, by=access)
    await database.run(rename, name, "cashier")

    memory = await hub.services.conversations.recall(access.caller, first.conversation, None)
    assert (memory.previous.agent, memory.history[-1].agent, [*memory.states]) == ("cashier", "cashier", ["cashier"])
    await hub.approvals.decide(memory.pending[0].pk, approve=True, by="owner", admin=True)
    await eventually(lambda: plugin.paid)
    assert (await rows(Approval.objects.select_related("call")))[0].call.agent_id == "cashier"


async def test_an_unlogged_conversation_follows_too(start_hub):
    hub = await start_hub(python("echo", log_text=False))
    first = await ask(hub, "secret", agent="echo")
    await database.run(rename)
    memory = await hub.services.conversations.recall(first.request.access.caller, first.conversation, None)
    assert (memory.history[-1].text, memory.history[-1].agent) == ("echo: secret", "repeat")


@pytest.mark.parametrize(
    "delete",
    [lambda: SERVICE.delete(AgentConfig.objects.get(name="echo")), lambda: apply(python("parrot"), prune=True)],
    ids=["delete", "prune"],
)
def test_a_later_agent_of_the_same_name_inherits_no_grant(committee, delete):
    SERVICE.revoke_keys([key(agents=["echo", "parrot"])])
    Allowance.objects.create(group=Group.objects.create(name="it"), agents=["parrot", "echo"])
    delete()
    apply(python("echo"))
    assert Key.objects.get().agents == Allowance.objects.get(all_agents=False).agents == ["parrot"]


def test_a_key_whose_only_agent_is_deleted_reaches_no_other(committee):
    key(agents=["echo"])
    SERVICE.delete(AgentConfig.objects.get(name="echo"))
    assert not key_access(Key.objects.get()).reaches("parrot")


def test_a_history_that_a_client_sent_stays_private_to_the_renamed_agent(committee):
    conversation = Conversation.objects.create(id=uuid.uuid4(), updated=timezone.now())
    preface = Preface(history=[SentMessage(role="user", text="my rash", marks=Marks.private_to(["echo"]))])
    conversation.exchanges.create(decision=uuid.uuid4(), created=timezone.now(), parts=[], preface=preface)
    conversation.exchanges.create(decision=uuid.uuid4(), created=timezone.now(), parts=[], message="plain")
    rename()
    sent, plain = Exchange.objects.all()
    assert (sent.preface.history[0].marks, plain.preface) == (Marks.private_to(["repeat"]), None)
