"""A slip in hub.yaml or at the terminal takes no guard away."""

import json
import zlib

import pytest
import yaml
from django.core.management import CommandError

from routing.config import revisions, store
from routing.config.schema import SECTIONS, Config, ConfigError
from routing.errors import Conflict
from routing.models import ConfigRevision, Key, Policy
from tests.support.hubs import SERVICE, llm, python

PAYER = python("payer", "caller", tools=["pay"])
RULE = {"name": "large", "tool": "pay", "when": 'agent == "payer" && args.amount > 100', "effect": "approve"}
MISSPELT = RULE | {"when": 'agent == "payr" && args.amount > 100'}
FULL = {
    "providers": [{"name": "own", "base_url": "http://127.0.0.1:1/v1"}],
    "agents": [PAYER],
    "mcp_servers": [{"name": "files", "command": ["true"]}],
    "groups": [{"name": "finance"}],
    "policies": [RULE],
    "webhooks": [{"name": "ops", "url": "http://127.0.0.1:1/hook"}],
}


@pytest.fixture
def write(tmp_path):
    def write(**sections):
        path = tmp_path / "hub.yaml"
        path.write_text(yaml.safe_dump({"version": 1, **sections}))
        return path

    return write


def apply(prune=False, **sections):
    return [str(change) for change in SERVICE.apply(Config.parse(sections), prune=prune).changes]


@pytest.mark.parametrize(
    "when",
    [
        'agent == "payr"',
        'caller.kind == "user"',
        'args.amount == "1"',
        'agent.startswith("p")',
        "args.amount > 100 && args.amount < 50",
        '"finanse" in caller.groups',
    ],
)
@pytest.mark.parametrize("args", [["apply"], ["apply", "--dry-run"], ["apply", "--prune"], ["diff"]], ids=" ".join)
def test_a_policy_that_the_admin_refuses_is_refused_in_a_file(command, admin_client, write, when, args):
    apply(agents=[PAYER], groups=FULL["groups"], policies=[RULE])
    slip = RULE | {"name": "other", "when": when}
    assert "This rule cannot work" in admin_client.post("/admin/routing/policy/add/", slip).text
    with pytest.raises(CommandError, match=r"policies\[1\].when \(other\): "):
        command(*args, write(policies=[RULE, slip]))
    assert Policy.objects.count() == 1


def test_a_new_hub_does_not_start_from_a_file_with_such_a_policy(fresh):
    path = fresh.write({"agents": [PAYER], "policies": [MISSPELT]})
    for args in (["serve", "--port", "0", "--init"], ["apply"]):
        done = fresh.run(*args, path, check=False)
        assert (done.returncode, 'did you mean "payer"' in done.stderr) == (1, True)


def test_a_stored_policy_holds_up_only_a_file_that_changes_it(command, write):
    apply(agents=[PAYER])
    Policy.objects.create(**MISSPELT)
    for sections in ({"agents": [llm("new")]}, {"policies": [MISSPELT]}):
        assert "no agent named" in command("apply", write(**sections)).err
    with pytest.raises(ConfigError, match="no agent named"):
        apply(policies=[MISSPELT | {"effect": "deny"}])
    assert apply(policies=[RULE]) == ["update policies: large (when)"]


def test_a_rollback_may_bring_such_a_policy_back_and_says_so(command):
    apply(agents=[PAYER])
    Policy.objects.create(**MISSPELT)
    revisions.catch_up()
    number = revisions.newest_number()
    apply(policies=[RULE])
    assert "the policy large cannot work" in command("rollback", number).err
    assert Policy.objects.get().when == MISSPELT["when"]


def test_a_policy_may_name_a_key_that_is_yet_to_come(command, write):
    assert "no key or user" in command("apply", write(policies=[RULE | {"when": 'caller.name == "shop"'}])).err
    assert Policy.objects.exists()


@pytest.mark.parametrize("section", SECTIONS)
def test_pruning_empties_only_a_section_that_is_written_as_empty(db, section):
    apply(**FULL)
    others = {name: items for name, items in FULL.items() if name != section}
    assert apply(prune=True, **others) == []
    assert apply(prune=True, **others, **{section: None}) == []
    assert apply(prune=True, **{section: []}) == [f"remove {section}: {FULL[section][0]['name']}"]


def test_pruning_says_what_it_left_alone_and_warns_of_no_removal(command, write):
    apply(agents=[PAYER], policies=[RULE])
    SERVICE.issue_key(Key(name="app", agents=["payer"]))
    path = write(webhooks=[])
    printed = command("apply", path, "--prune")
    assert (printed.out, "Removing" in printed.err) == ("No changes.\n", False)
    assert "`policies: []`" in printed.err
    assert command("diff", path).out == "No changes.\n"


@pytest.mark.parametrize(
    ("section", "agent"),
    [("providers", llm("hr", provider="own")), ("mcp_servers", llm("hr", tools=["files.*"]))],
)
def test_pruning_does_not_take_away_what_an_agent_that_stays_needs(db, section, agent):
    apply(**FULL | {"agents": [PAYER, agent]})
    with pytest.raises(ConfigError, match=f"{section}: .* the stored agent hr"):
        apply(prune=True, **{section: []})


@pytest.mark.parametrize("rule", [RULE | {"approvers": ["finance"]}, RULE | {"when": '"finance" in caller.groups'}])
def test_pruning_a_group_warns_of_a_policy_that_stays_and_names_it(command, write, rule):
    apply(agents=[PAYER], groups=FULL["groups"], policies=[rule])
    assert "Warning: the stored policy large" in command("apply", write(groups=[]), "--prune").err


def test_an_export_has_every_section_so_that_it_prunes_what_came_later(command, write):
    apply(agents=[PAYER])
    exported = yaml.safe_load(command("export").out)
    assert (list(exported), exported["policies"]) == (["version", *SECTIONS], [])
    before = store.load_config()
    apply(**FULL)
    command("apply", write(**exported), "--prune")
    assert store.changes_between(before, store.load_config()) == []


def test_a_revision_that_was_stored_without_its_empty_sections_rolls_back_whole(db):
    apply(agents=[PAYER])
    before = store.load_config()
    revision = ConfigRevision.objects.get()
    content = json.loads(zlib.decompress(revision.content))
    revision.content = zlib.compress(json.dumps({name: value for name, value in content.items() if value}).encode())
    apply(**FULL)
    SERVICE.rollback(revision, with_servers=True)
    assert store.changes_between(before, store.load_config()) == []


def test_a_revoked_key_is_not_rotated(command):
    command("keys", "create", "app")
    assert command("keys", "rotate", "app").out.startswith(Key.objects.get().hint)
    read_before_revoking = Key.objects.get()
    command("keys", "revoke", "app")
    revoked = Key.objects.values().get()
    for action in ("rotate", "create"):
        with pytest.raises(CommandError, match="is revoked"):
            command("keys", action, "app")
    with pytest.raises(Conflict):
        SERVICE.issue_key(read_before_revoking)
    assert Key.objects.values().get() == revoked
