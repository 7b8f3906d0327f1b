import pytest
from django.contrib.auth.models import Group, User

from agents.models import AgentConfig, Provider
from routing.config import diff, revisions, store
from routing.config.schema import Config
from routing.errors import Conflict, Forbidden
from routing.models import ConfigRevision, Key, Policy
from tests.support.hubs import SERVICE, llm

PROMPT = "Be brief.\nBe kind.\nUse euros.\nSign off."
RULE = {"name": "large", "tool": "pay", "when": 'agent == "billing" && caller.name == "app"', "effect": "deny"}


@pytest.fixture(autouse=True)
def configured(db):
    apply(
        providers=[{"name": "own", "base_url": "http://127.0.0.1:1/v1"}],
        agents=[llm("billing", prompt=PROMPT, examples=["one", "two"], provider="own"), llm("hr"), llm("it")],
        groups=[{"name": "team", "agents": ["billing"]}],
        policies=[RULE],
    )
    SERVICE.issue_key(Key(name="app", agents=["billing"]))


def newest():
    return ConfigRevision.objects.first()


def apply(**sections):
    SERVICE.apply(Config.parse(sections))
    return newest()


def change(agent="billing", **fields):
    SERVICE.change_agent(agent, fields)
    return newest()


def delete(agent):
    SERVICE.delete(stored(agent))
    return newest()


def rename(model, old, new):
    row = model.objects.get(name=old)
    row.name = new
    SERVICE.save(row)
    return newest()


def stored(name="billing"):
    return AgentConfig.objects.get(name=name)


def undo(revision):
    return SERVICE.undo_revision(revision, newest_seen=str(revisions.newest_number()))


def refusal(revision):
    count = ConfigRevision.objects.count()
    with pytest.raises((Conflict, Forbidden)) as refused:
        undo(revision)
    assert ConfigRevision.objects.count() == count
    return str(refused.value)


CHANGES = {
    "update agents: billing (disabled, private on)": lambda: change(enabled=False, private=True),
    "update agents: billing (price, breaker)": lambda: change(breaker={"failures": 2}, price={"input": 1, "output": 2}),
    "add agents: new": lambda: apply(agents=[llm("new")]),
    "remove agents: billing; update groups: team (agents)": lambda: delete("billing"),
    "reorder agents": lambda: apply(agents=[llm("it"), llm("hr")]),
    "rename agents: billing to pay; update groups: team (agents); update policies: large (when)": lambda: change(
        name="pay"
    ),
    "rename providers: own to ours; update agents: billing (provider)": lambda: rename(Provider, "own", "ours"),
    "rename groups: team to crew": lambda: rename(Group, "team", "crew"),
    "rename policies: large to big": lambda: rename(Policy, "large", "big"),
}


@pytest.mark.parametrize("summary", CHANGES)
def test_a_change_reads_as_what_it_was_and_is_undone_alone(summary):
    first = store.load_config()
    revision = CHANGES[summary]()
    assert revision.summary == summary
    change("hr", timeout=5)
    undo(revision)
    assert list(map(str, store.changes_between(first, store.load_config()))) == ["update agents: hr (timeout)"]
    assert newest().summary.startswith(f"undo of revision {revision.pk}: ")
    assert not undo(revision).changes


def test_what_a_revision_did_to_one_agent_is_put_in_words():
    revision = change(name="pay", enabled=False, private=True, timeout=5)
    words = diff.changes_to(revision.diff, "agents", "pay")
    assert list(words.values()) == ["renamed from billing", "disabled", "private on", "timeout"]
    assert diff.changes_to(revision.diff, "agents", "hr") == {}


def test_a_keys_new_name_reads_as_a_rename_and_is_not_undone_in_its_policies_alone():
    revision = rename(Key, "app", "shop")
    assert revision.summary == "rename keys: app to shop; update policies: large (when)"
    assert "its own page" in refusal(revision)


def test_later_edits_of_other_lines_entries_and_fields_are_kept():
    bad = change(prompt=PROMPT.replace("kind", "rude"), examples=["one", "bad"], breaker={"failures": 1})
    change(prompt=stored().prompt + "\nSmile.", examples=["one", "bad", "good"], breaker={"open_seconds": 9})
    undo(bad)
    spec = stored().spec()
    assert (spec.prompt, spec.examples) == (PROMPT + "\nSmile.", ("one", "good", "two"))
    assert (spec.breaker.failures, spec.breaker.open_seconds) == (5, 9)


def test_a_later_edit_of_another_sentence_in_the_same_line_is_kept():
    change(prompt="Be brief. Be kind. Use euros.")
    bad = change(prompt="Be long. Be kind. Use euros.")
    change(prompt="Be long. Be warm. Use euros.")
    undo(bad)
    assert stored().prompt == "Be brief. Be warm. Use euros."


@pytest.mark.parametrize(
    ("field", "bad", "later"),
    [("timeout", 5, 6), ("prompt", PROMPT.replace("kind", "rude"), PROMPT.replace("kind", "curt"))],
)
def test_a_later_change_of_the_same_thing_is_named_and_can_be_undone_first(field, bad, later):
    original = getattr(stored(), field)
    revision, in_the_way = change(**{field: bad}), change(**{field: later})
    change(description="Bills")
    assert f"billing was changed later ({field}), in revision {in_the_way.pk} by owner." in refusal(revision)
    undo(in_the_way)
    undo(revision)
    assert (getattr(stored(), field), stored().description) == (original, "Bills")


def test_an_undo_follows_later_renames():
    revision = apply(
        agents=[llm("hr", stand_in="billing")], policies=[RULE | {"when": RULE["when"] + " && args.amount > 5"}]
    )
    change("billing", name="pay")
    change("hr", name="people")
    rename(Key, "app", "shop")
    rename(Policy, "large", "big")
    undo(revision)
    assert stored("people").stand_in is None
    assert Policy.objects.get(name="big").when == 'agent == "pay" && caller.name == "shop"'


def test_a_candidate_follows_its_providers_name_through_an_undo():
    addition = change("hr", candidate={"provider": "own"})
    renaming = rename(Provider, "own", "ours")
    change("it", candidate={"provider": "ours"})
    undo(addition)
    undo(renaming)
    assert (stored("hr").candidate, stored("it").candidate["provider"]) == (None, "own")


def test_undoing_a_policys_rename_keeps_a_later_edit_of_it():
    revision = rename(Policy, "large", "big")
    apply(policies=[RULE | {"name": "big", "effect": "confirm"}])
    undo(revision)
    assert list(Policy.objects.values_list("name", "effect")) == [("large", "confirm")]


def test_undoing_a_rename_takes_keys_and_later_references_along():
    revision = change(name="pay")
    change("hr", consults=["pay"])
    undo(revision)
    assert (Key.objects.get().agents, stored("hr").consults) == (["billing"], ["billing"])


def test_a_later_agent_of_the_same_name_is_left_alone():
    edit, deletion = change("hr", timeout=5), delete("hr")
    apply(agents=[llm("hr", timeout=5)])
    assert f"hr was deleted later, in revision {deletion.pk}" in refusal(edit)
    assert "another has that name" in refusal(deletion)


def test_a_name_that_was_taken_or_changed_since_is_in_the_way():
    revision = change(name="pay")
    apply(agents=[llm("billing")])
    assert "another has that name" in refusal(revision)
    change("pay", name="money")
    assert "renamed to money" in refusal(revision)


def test_an_agent_that_is_brought_back_is_the_one_that_it_was():
    edit, deletion = change("hr", timeout=5), delete("hr")
    undo(deletion)
    undo(edit)
    assert stored("hr").timeout == 60


def test_an_added_agent_stays_while_a_later_change_needs_it_and_keys_then_lose_it():
    revision = apply(agents=[llm("new")])
    needs_it = change("hr", stand_in="new")
    assert 'hr.stand_in: no agent named "new"' in refusal(revision)
    undo(needs_it)
    SERVICE.issue_key(Key(name="bot", agents=["new"]))
    assert undo(revision).lost_grants == {"bot": ["new"]}


def test_an_added_group_keeps_its_members():
    revision = apply(groups=[{"name": "crew", "agents": "all"}])
    User.objects.create(username="member").groups.add(Group.objects.get(name="crew"))
    undo(revision)
    assert not hasattr(Group.objects.get(user__username="member"), "allowance")


def test_only_a_revision_that_changed_an_mcp_server_is_refused_for_it():
    revision = change(timeout=5)
    assert "MCP servers" in refusal(apply(mcp_servers=[{"name": "files", "command": ["true"]}]))
    undo(revision)
    assert stored().timeout == 60


def test_the_first_revision_and_one_without_content_are_refused():
    first, revision = newest(), change(timeout=5)
    assert "is the first" in refusal(first)
    ConfigRevision.objects.filter(pk=first.pk).update(content=None, identities={})
    assert "too old" in refusal(revision)
