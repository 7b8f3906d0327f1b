import json
import zlib

import pytest
import yaml
from django.core.management import CommandError, call_command

from agents.models import AgentConfig, McpServer, Provider
from agents.support import database
from routing.config import revisions, store
from routing.config.schema import Config, ConfigError
from routing.errors import Conflict
from routing.models import ConfigRevision, ExampleEdit, Key, Label
from tests.support.hubs import SERVICE, ask, configure, llm, logged, python, rows

AGENTS = [python("echo", examples=["one"]), llm("billing", prompt="Be brief.\n" + "Be kind. " * 10 + "\nSign off.")]


def apply(*agents, **sections):
    SERVICE.apply(Config.parse({"agents": list(agents), **sections}), prune=True)
    return ConfigRevision.objects.first()


@pytest.fixture
def first(db):
    return apply(*AGENTS)


@pytest.fixture
def run(capsys, settings, tmp_path, monkeypatch):
    """Runs a command in this process, and returns what it printed."""
    settings.HUB_DATA_DIR = tmp_path
    monkeypatch.setattr("hubsite.boot.setup.database_exists", lambda: True)  # the tests' may be in memory

    def run(*args):
        call_command(*map(str, args))
        return capsys.readouterr().out

    return run


CHANGES = {
    "update agents: echo (timeout)": lambda: SERVICE.change_agent("echo", {"timeout": 5}),
    "update agents: echo (disabled)": lambda: SERVICE.set_enabled(["echo"], enabled=False),
    "update agents: echo (examples)": lambda: SERVICE.teach([], [ExampleEdit(agent="echo", added=["2"], removed=[])]),
    "remove agents: echo": lambda: SERVICE.delete(AgentConfig.objects.get(name="echo")),
    "add providers: own": lambda: SERVICE.save(Provider(name="own", base_url="http://127.0.0.1:1/v1")),
    "reorder agents": lambda: apply(*reversed(AGENTS)),
}


@pytest.mark.parametrize("summary", CHANGES)
def test_a_change_is_one_revision_that_can_be_gone_back_from(first, summary):
    before = store.load_config()
    CHANGES[summary]()
    assert [(each.by, each.summary) for each in ConfigRevision.objects.exclude(pk=first.pk)] == [("owner", summary)]
    SERVICE.rollback(first)
    assert store.changes_between(before, store.load_config()) == []
    assert ConfigRevision.objects.first().summary.startswith(f"rollback to revision {first.pk}: ")
    SERVICE.rollback(first)
    assert ConfigRevision.objects.count() == 3


def test_what_export_does_not_print_makes_no_revision_and_is_in_none(first, run):
    apply(*AGENTS)
    SERVICE.issue_key(Key(name="bot"))
    label = Label.objects.create(decision="0" * 32, text="my salary", agent="echo", confidence=0)
    SERVICE.teach([label], [])
    with pytest.raises(ConfigError):
        SERVICE.change_agent("echo", {"stand_in": "nobody"})
    assert ConfigRevision.objects.count() == 1
    SERVICE.change_agent("echo", {"timeout": 5})
    content = json.loads(zlib.decompress(ConfigRevision.objects.first().content))
    assert content == yaml.safe_load(run("export")) | {"groups": [{"name": "everyone"}]}  # which is unset
    SERVICE.rollback(first)
    assert (Key.objects.count(), Label.objects.count()) == (1, 1)


def test_a_hub_from_before_the_history_can_go_back_to_what_it_had(db):
    store.apply(Config.parse({"agents": AGENTS}))
    SERVICE.delete(AgentConfig.objects.get(name="echo"))
    deletion, found = ConfigRevision.objects.all()
    assert (found.by, deletion.summary) == ("unknown", "remove agents: echo")
    SERVICE.rollback(found)
    assert AgentConfig.objects.get(name="echo").examples == ["one"]


def test_a_change_in_the_database_is_not_put_down_to_the_next_person(first):
    AgentConfig.objects.filter(name="echo").update(timeout=1)
    SERVICE.set_enabled(["billing"], enabled=False)
    assert [(each.by, "timeout" in each.diff) for each in ConfigRevision.objects.all()[:2]] == [
        ("owner", False),
        ("unknown", True),
    ]


async def test_a_decision_records_the_revision_that_served_it(start_hub):
    hub = await start_hub(python("echo"))
    await database.run(ConfigRevision.objects.all().delete)
    await hub.services.config.load()  # as after an upgrade
    before = await logged(await ask(hub))
    await configure(python("echo", timeout=5))
    await hub.services.sync()
    after = await logged(await ask(hub))
    after.withhold_text()
    assert [after.revision, before.revision] == [each.pk for each in await rows(ConfigRevision.objects)]


def test_the_diff_shows_values_lines_and_entries(first):
    prompt = AGENTS[1]["prompt"].replace("Sign off.", "Sign.")
    examples = [f"example {number}" for number in range(60)]
    lines = apply(python("echo", examples=examples), llm("billing", prompt=prompt, breaker={"failures": 2})).diff
    for line in ('- "one"', '+ "example 49"', "+ and 10 more", "- Sign off.", "+ Sign.", "failures: 5 -> 2"):
        assert f"    {line}\n" in lines + "\n"


def test_the_oldest_revisions_lose_only_their_content(first, monkeypatch):
    monkeypatch.setattr(revisions, "MAX_CONTENT_BYTES", 1)
    SERVICE.change_agent("echo", {"timeout": 5})
    newest, oldest = ConfigRevision.objects.all()
    assert (revisions.config_of(newest).agents[0].timeout, oldest.diff) == (5, first.diff)
    with pytest.raises(Conflict, match="too old"):
        SERVICE.rollback(oldest)


def test_the_commands_list_revisions_and_go_back_even_past_an_mcp_server(first, run):
    apply(*AGENTS, mcp_servers=[{"name": "files", "command": ["true"]}])
    listed = json.loads(run("history", "--json"))
    assert [list(each) for each in listed] == [["id", "by", "at", "summary"]] * 2
    assert listed[0]["summary"] == "add mcp_servers: files"
    assert '+ command: ["true"]' in run("history")
    assert "files" not in run("history", first.pk)
    assert run("rollback", first.pk) == "remove mcp_servers: files\n"
    assert (McpServer.objects.count(), ConfigRevision.objects.first().by) == (0, "terminal")
    assert run("rollback", first.pk) == "No changes.\n"
    with pytest.raises(CommandError, match="no revision"):
        run("rollback", 10**30)


def test_a_revision_that_would_not_work_now_is_refused(first, run):
    AgentConfig.objects.filter(name="echo").update(target="gone")
    revisions.catch_up()
    broken = revisions.newest_number()
    SERVICE.rollback(first)
    with pytest.raises(CommandError, match="Python agent named"):
        run("rollback", broken)
    assert AgentConfig.objects.get(name="echo").target == "echo"


def test_diff_fails_on_drift_and_changes_nothing(first, run, tmp_path, capsys):
    path = tmp_path / "hub.yaml"
    path.write_text(run("export"))
    assert run("diff", path) == "No changes.\n"
    apply(AGENTS[0] | {"enabled": False}, AGENTS[1], llm("extra"))
    with pytest.raises(SystemExit, match="1"):
        run("diff", path)
    printed = capsys.readouterr().out
    assert "remove agents: extra\n" in printed
    assert "update agents: echo\n  enabled: false -> true\n" in printed
    assert ConfigRevision.objects.count() == 2
