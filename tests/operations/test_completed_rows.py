"""Rows that an earlier release stored with less in them behave like new ones after the upgrade, on both databases."""

import json
import sqlite3
from contextlib import closing

import pytest

from tests.operations.test_stored_data import RELEASES, hub_in
from tests.support.services import postgres

pytestmark = pytest.mark.own_database

WAITING = "01a2af2d-11e8-7bc4-af31-a5706177754d"  # pay, with an amount of 500 and the default payee
FREE_TOKENS = {"input_tokens": 3, "output_tokens": 4, "cost": 0}
ATTEMPT = {"agent": "poet", "result": "answered", "usage": FREE_TOKENS}
COUNTS = {"requests": 2, "tokens": 7, "cost": 0}
CARD = {"url": "", "description": "From its card", "examples": []}


def store_as_the_first_release_did(hub):
    hub.query("""update routing_key set agents = '["deleted"]' where name = 'bot'""")
    hub.query("""update routing_allowance set agents = '["echo", "deleted"]'""")
    hub.query(f"update agents_agentconfig set advert = '{json.dumps(CARD)}' where name = 'recall'")
    hub.query("update routing_approval set expires = '2999-01-01 00:00:00'")
    hub.query(f"update routing_decision set parts = '{json.dumps([{'agent': 'poet', 'attempts': [ATTEMPT]}])}'")
    hub.query(f"update routing_rollup set counts = '{json.dumps(COUNTS | {'agents': {'poet': COUNTS}})}'")


@pytest.fixture(scope="module", params=["sqlite", "postgresql"])
def upgraded(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("upgraded")
    hub = hub_in(folder / "released")
    hub.data.mkdir()
    with closing(sqlite3.connect(hub.data / "hub.sqlite3")) as connection:
        connection.executescript(RELEASES[0].read_text())
    if request.param == "postgresql":
        # The dump is SQLite's, so its rows are moved first, and then put back as they were before this migration.
        hub.run("migrate")
        hub.run("dumpdata", "--output", folder / "hub.jsonl", "--format", "jsonl")
        hub = hub_in(folder / "moved", DATABASE_URL=postgres().new_database())
        hub.run("loaddata", folder / "hub.jsonl")
        hub.run("migrate", "routing", "0019")
        hub.run("migrate", "agents", "0016")
        hub.query("update routing_approval set digest = '', approvers = '[]'")
        hub.query("update routing_key set all_agents = true")
    store_as_the_first_release_did(hub)
    hub.run("migrate")
    yield hub.start()
    hub.stop()


def test_a_key_whose_only_agent_was_deleted_reaches_none(upgraded):
    assert upgraded.query("select cast(agents as text), all_agents from routing_key where name = 'bot'") == [
        ("[]", False)
    ]


def test_a_deleted_agent_is_not_exported_with_a_group(upgraded):
    exported = upgraded.run("export").stdout
    assert "support" in exported
    assert "deleted" not in exported


def test_a_card_that_names_no_types_of_file_accepts_none(upgraded):
    [(card,)] = upgraded.query("select cast(advert as text) from agents_agentconfig where name = 'recall'")
    assert json.loads(card) == CARD | {"accepts": []}


def test_tokens_that_were_stored_with_no_cost_are_unpriced(upgraded):
    decisions = upgraded.get("/api/decisions", "admin").json()["items"]
    assert {decision["unpriced"] for decision in decisions} == {True}
    status = upgraded.get("/api/status", "admin").json()
    poet = next(agent for agent in status["agents"] if agent["name"] == "poet")
    assert (status["unpriced_requests"], poet["unpriced_requests"]) == (2, 2)


def test_a_waiting_call_is_found_by_the_same_call_and_is_for_staff_to_decide(upgraded):
    upgraded.chat('["pay", {"amount": 500.0}]', agent="caller")
    pending = upgraded.get("/api/approvals?status=pending", "admin").json()["items"]
    assert [approval["possible_duplicate"] for approval in pending] == [True, False]
    assert upgraded.post(f"/api/approvals/{WAITING}/approve", {}, "main").status_code == 403
    assert upgraded.post(f"/api/approvals/{WAITING}/approve", {}, "admin").status_code == 200
