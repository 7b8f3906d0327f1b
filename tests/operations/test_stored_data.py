"""What an earlier release stored, opened, backed up and moved.

`tests/released` has a populated hub of each release that changed the schema, as SQLite dumps it, and its hub.yaml.
From the third on it is the dump of a backup, which holds people's files too.
Those files are never changed.
"""

import json
import os
import shutil
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import UTC, datetime, timedelta
from uuid import UUID

import pytest

from tests.support.process import ROOT, HubProcess
from tests.support.services import postgres

pytestmark = pytest.mark.own_database

RELEASES = sorted((ROOT / "tests/released").glob("*.sql"), key=lambda path: int(path.stem))


def of_releases(*numbers):
    return pytest.mark.parametrize("release", [RELEASES[number - 1] for number in numbers], ids=lambda path: path.stem)


def hub_in(folder, **env):
    folder.mkdir()
    hub = HubProcess(folder, **{"DATABASE_URL": "", "HUB_SECRET_LOCAL": "x", "HUB_RATE_LIMIT": "9999/minute", **env})
    hub.keys = {name: f"test-key-{name}" for name in ("main", "admin", "bot", "revoked")}
    return hub


def contents(hub):
    with closing(sqlite3.connect(hub.data / "hub.sqlite3")) as connection:
        connection.row_factory = sqlite3.Row
        tables = [row[0] for row in connection.execute("select name from sqlite_master where type = 'table'")]
        return {name: [dict(row) for row in connection.execute(f"select * from {name}")] for name in tables}


@pytest.fixture
def released(release, tmp_path):
    hub = hub_in(tmp_path / "released")
    hub.data.mkdir()
    with closing(sqlite3.connect(hub.data / "hub.sqlite3")) as connection:
        connection.executescript(release.read_text())
    hub.config = release.with_suffix(".yaml")
    yield hub
    hub.stop()


def assert_in_use(hub):
    assert "Grüße, 世界 🦜" in json.loads(hub.chat("and?", agent="recall", conversation="kept")["response"])[0][1]
    assert hub.get("/api/agents", "revoked").status_code == 401
    assert {each["name"]: each["breaker"] for each in hub.get("/api/status", "admin").json()["agents"]}[
        "billing"
    ] == "open"
    staff = hub.sign_in("teammate")
    for decision in hub.get("/api/decisions", "admin").json()["items"]:
        assert staff.get(f"{hub.url}/decisions/{decision['id']}/").status_code == 200
    assert "Write a poem about rain" in staff.get(f"{hub.url}/decisions/").text
    assert [staff.get(hub.url + path).status_code for path in ("/review/", "/approvals/", "/dashboard/")] == [200] * 3


def assert_candidates_are_in_use(hub):
    """From the fourth release on, a hub has transcripts, a rehearsal and a stopped candidate."""
    owner = hub.sign_in("owner")
    decisions = {each["message"]: each["id"] for each in hub.get("/api/decisions", "admin").json()["items"]}
    for message, sent in (
        ("A rhyme for my laptop", "You write verse."),  # to the agent that it was handed over to
        ("May I copy this program?", "May we copy it?"),  # to the one that was consulted
        ("My card is [card ending 1111]", "You answer questions about IT."),
        ("What does it cost?", "Be kind."),  # a client's instructions
    ):
        assert sent in hub.get(f"/api/decisions/{decisions[message]}/transcript", "admin").text
        assert sent in owner.get(f"{hub.url}/decisions/{decisions[message]}/").text
    ((rehearsal,),) = hub.query("select id from routing_rehearsal")
    report = f"/rehearsals/{UUID(str(rehearsal))}/"
    assert "Briefly" in owner.get(hub.url + report).text
    assert report in owner.get(f"{hub.url}/dashboard/agents/desk/").text
    ((reason,),) = hub.query("select reason from routing_candidatestop")
    stopped = owner.get(f"{hub.url}/dashboard/agents/legal/").text
    assert reason in stopped
    assert "Resume" in stopped


def assert_rows_are_kept(before, after):
    for table, rows in before.items():
        kept = [{column: row[column] for column in rows[0]} for row in after[table]]
        assert table == "sqlite_sequence" or [row for row in rows if row not in kept] == [], table


def assert_files_download(hub, before):
    for file in before.get("routing_storedfile", ()):
        if file["owner"] == "key:1:":
            assert hub.get(f"/api/files/{UUID(file['id'])}").content.decode() == "Grüße"


def without_marks(record):
    return {
        name: value for name, value in record.items() if name not in ("marks", "private", "private_to", "open_world")
    }


@of_releases(3)
def test_old_rows_get_their_marks_the_cautious_way(released):
    released.run("migrate")
    exchanges = [json.loads(parts) for (parts,) in released.query("select parts from routing_exchange")]
    parts = [part for exchange in exchanges for part in exchange]
    (private,) = [part["marks"] for part in parts if part["agent"] == "hr"]
    assert (private["audience"], "file" in private["sources"]) == (["hr"], True)
    calls = [(call, part) for part in parts for call in part["calls"] if call["status"] == "succeeded"]
    assert calls
    assert [call for call, part in calls if call["tool"] not in part["marks"]["sources"]] == []
    assert any("marks" not in part for part in parts)


@of_releases(1, 2, 3)
def test_a_released_hub_opens_whole(released):
    before = contents(released)
    assert all(before.values())  # every table has something to lose
    released.run("migrate")
    after = contents(released)
    # A default `everyone` is unset, in old revisions too. test_upgraded_access.py holds that nobody loses by it.
    everyone = [row["id"] for row in before["auth_group"] if row["name"] == "everyone"]
    before["routing_allowance"] = [row for row in before["routing_allowance"] if row["group_id"] not in everyone]
    for row in before.get("routing_configrevision", ()):
        del row["content"]
    for row in before["agents_agentconfig"]:  # false was the default, and becomes undeclared
        row["side_effects"] = row["side_effects"] or None
    for table, column in (
        ("routing_decision", "parts"),
        ("routing_exchange", "parts"),
        ("agents_mcpserver", "listing"),
    ):
        for row in (*before[table], *after[table]):
            row[column] = [without_marks(each) for each in json.loads(row[column])]
    for row in before["routing_approval"]:  # no approvers meant staff
        if row.get("approvers") == "[]" and row["effect"] == "approve":
            row["approvers"] = "[[]]"
    for row in before["routing_rollup"]:  # stand-ins were counted under another name
        row["counts"] = json.loads(row["counts"].replace('"handovers"', '"stand_ins"'))
    for row in after["routing_rollup"]:
        row["counts"] = json.loads(row["counts"])
    before["agents_configtoken"] = before.pop("agents_revision")
    for row in before["django_content_type"]:
        row["model"] = "configtoken" if row["model"] == "revision" else row["model"]
    for row in before["auth_permission"]:
        if row["codename"].endswith("_revision"):
            row["codename"] = row["codename"].replace("revision", "configtoken")
            row["name"] = row["name"].replace("revision", "config token")
    assert_rows_are_kept(before, after)
    assert released.query("select owner from routing_label") == [("key:1:",)]
    without_everyone = released.config.read_text().replace("  - name: everyone\n    agents: all\n", "")
    assert released.run("apply", released.write(without_everyone), "--prune", "--dry-run").stdout == "No changes.\n"
    assert_in_use(released.start())
    assert_files_download(released, before)


@of_releases(*range(4, len(RELEASES) + 1))
def test_a_later_released_hub_opens_with_every_row_unchanged(released):
    before = contents(released)
    assert all(before.values())  # every table has something to lose
    released.run("migrate")
    assert_rows_are_kept(before, contents(released))
    assert released.run("apply", released.config, "--prune", "--dry-run").stdout == "No changes.\n"
    assert_in_use(released.start())
    assert_candidates_are_in_use(released)
    assert_files_download(released, before)


ACCESS_NOW = """
import json
from django.contrib.auth.models import User
from routing.access.allowances import login_access, visitor_access
from routing.access.keys import key_access
from routing.models import Key
held = {f"key {key}": key_access(key) for key in Key.objects.all()} | {"visitor": visitor_access("v")}
held |= {user.username: login_access(user) for user in User.objects.all()}
print(json.dumps({
    name: [each.agents and sorted(each.agents), sorted(each.tools), str(each.rate), each.concurrency, each.daily_cost]
    for name, each in held.items()
}, default=list))
"""


@pytest.mark.parametrize("release", RELEASES[1:2], ids=["before allowances were explicit"])
def test_each_key_and_user_of_a_released_hub_has_the_access_that_they_had(released):
    """What is expected is what the release's own `key_access` and `login_access` give for these rows."""
    released.query("""update routing_key set agents = '["echo", "deleted"]' where name = 'bot'""")
    for pk, name, agents in ((2, "everyone", '["poet"]'), (3, "unlimited", "[]")):
        released.query("insert into auth_group values (?, ?)", pk, name)
        released.query("insert into routing_allowance (agents, rate, group_id) values (?, '', ?)", agents, pk)
    for name, groups in (("poets", [2]), ("both", [1, 2]), ("wide", [1, 3]), ("support", [1]), ("alone", [])):
        columns = "username, password, is_superuser, is_staff, is_active, first_name, last_name, email, date_joined"
        released.query(f"insert into auth_user ({columns}) values (?, '', 0, 0, 1, '', '', '', '2026-01-01')", name)
        for group in groups:
            joining = "insert into auth_user_groups (user_id, group_id) select id, ? from auth_user where username = ?"
            released.query(joining, group, name)
    released.run("migrate")
    access = json.loads(released.run("shell", "--no-imports", "-c", ACCESS_NOW).stdout)
    default = "9999/minute"
    expected = {
        "key main": [None, [], "100/minute", 3, 5.0],
        "key admin": [None, [], default, None, None],
        "key bot": [["echo"], ["pay"], default, None, None],
        "visitor": [[], [], "10/minute", None, None],
        "poets": [["poet"], [], default, None, None],
        "both": [["echo", "poet"], [], default, None, None],
        "wide": [None, [], default, None, None],
        "support": [["echo"], [], "5/minute", None, None],
        "alone": [None, [], default, None, None],
    }
    assert {name: access[name] for name in expected} == expected


@of_releases(3, 4)
def test_a_backup_of_a_busy_hub_restores(released, tmp_path):
    released.start()
    with ThreadPoolExecutor() as pool:
        seen = released.chat("echo before", "admin")["decision"]
        backup = pool.submit(released.run, "backup", tmp_path / "backup")
        while not backup.done():
            released.chat("echo meanwhile", "admin")
        backup.result()
    assert (tmp_path / "backup").stat().st_mode & 0o077 == 0
    released.process.kill()  # which leaves its -wal and -shm files
    released.process.wait()

    for leftover in released.data.glob("hub.sqlite3*"):
        leftover.unlink()
    shutil.copy(tmp_path / "backup", released.data / "hub.sqlite3")
    assert released.query("pragma integrity_check") == [("ok",)]
    assert released.query("select count(*) from routing_decision") == released.query(
        "select count(*) from routing_exchange"
    )
    assert released.start().get(f"/api/decisions/{seen}", "admin").json()["response"] == "echo: echo before"
    assert "echo again" in released.chat("and?", agent="recall", conversation="kept")["response"]


@pytest.mark.parametrize("release", RELEASES[:1], ids=["not yet migrated"])
def test_a_backup_changes_nothing_and_overwrites_only_a_backup(released):
    before, notes = contents(released), released.write("notes", "notes.txt")
    os.mkfifo(pipe := released.folder / "pipe")
    refused = {notes: "is not a backup", released.data / "hub.sqlite3": "own database", pipe: "not a regular file"}
    for target, message in refused.items():
        assert message in released.run("backup", target, check=False).stderr
    (released.folder / "link").symlink_to(earlier := released.write("", "earlier"))
    released.run("backup", "link")
    assert earlier.read_bytes().startswith(b"SQLite")
    assert (contents(released), notes.read_text()) == (before, "notes")


def comparable(value):
    """The same value as SQLite and PostgreSQL give it."""
    if isinstance(value, str) and value[:2] == "20" and value[10:11] == " ":
        value = datetime.fromisoformat(value).replace(tzinfo=UTC)
    if isinstance(value, datetime):
        return value - timedelta(microseconds=value.microsecond % 1000)
    if isinstance(value, str) and value[:1] in ("[", "{"):
        value = json.loads(value)
    if isinstance(value, list):  # a move writes out a field that the release did not have
        return json.loads(json.dumps(value), object_hook=lambda each: {k: each[k] for k in each.keys() - {"unpriced"}})
    return value.hex if isinstance(value, UUID) else value


COMPARED_BY_VALUE = [
    *("routing_decision", "routing_exchange", "routing_key", "routing_label", "routing_embedding", "routing_rollup"),
    *("routing_content", "routing_rehearsal", "routing_rehearsalcase", "routing_candidatestop", "routing_observation"),
    *("routing_keyevent", "routing_turntoken", "routing_unpricedmodel", "agents_accountrecord"),
]


@of_releases(3, 4)
def test_a_hub_moves_from_sqlite_to_postgresql_whole(release, released, tmp_path):
    released.run("status")  # which migrates, and takes the files out of a backup
    released.query("delete from starter_order where id = 'A17'")
    released.query("update routing_conversation set owner = 'key:9:' where name != 'kept'")  # a key since deleted
    released.run("dumpdata", "--output", tmp_path / "hub.jsonl", "--format", "jsonl")
    moved = hub_in(tmp_path / "moved", DATABASE_URL=postgres().new_database())
    moved.run("loaddata", tmp_path / "hub.jsonl")

    for table in contents(released).keys() - {"sqlite_sequence"}:
        if table.startswith("routing_wordindex"):  # each database has its own kind of index
            continue
        assert moved.query(f"select count(*) from {table}") == released.query(f"select count(*) from {table}"), table
    for table in COMPARED_BY_VALUE:
        names = released.query("select name from pragma_table_info(?) order by pk desc", table)
        columns = ", ".join(f'"{name}"' for (name,) in names)
        old, new = (hub.query(f"select {columns} from {table} order by 1") for hub in (released, moved))
        for moved_row, row in zip(new, old, strict=True):
            for moved_value, value in zip(moved_row, row, strict=True):
                assert comparable(moved_value) == comparable(value), table
    moved.run("keys", "create", "new")
    assert moved.query("select id from routing_key where name = 'new'") == [(10,)]
    assert "already in use" in moved.run("loaddata", tmp_path / "hub.jsonl", check=False).stderr
    assert (tmp_path / "hub.jsonl").stat().st_mode & 0o077 == 0
    try:
        assert_in_use(moved.start())
        assert "would also need REDIS_URL and DJANGO_SECRET_KEY" in moved.log
        if int(release.stem) >= 4:
            assert_candidates_are_in_use(moved)
    finally:
        moved.stop()


@of_releases(3)
def test_a_released_hubs_revisions_open_and_its_prompts_lose_their_carriage_returns(released):
    released.query("update agents_agentconfig set prompt = ? where name = 'billing'", "One.\r\nTwo.")
    stored = [number for (number,) in released.query("select id from routing_configrevision order by id")]
    released.run("migrate")
    assert released.query("select prompt from agents_agentconfig where name = 'billing'") == [("One.\nTwo.",)]
    released.start()
    owner = released.sign_in("owner")
    for number in stored:
        page = f"{released.url}/admin/routing/configrevision/{number}"
        assert "add agents: " in owner.get(f"{page}/change/").text
        assert f"Undo revision {number}?" in owner.get(f"{page}/undo/").text
