"""A restored hub runs nothing again, and a copy that was cut short leaves nothing behind."""

import json
import shutil
import signal
import subprocess

import pytest

from tests.support import wait_for
from tests.support.files import attached
from tests.support.hubs import python
from tests.support.manual import blocks, page_text
from tests.support.process import HubProcess
from tests.support.services import postgres, program

pytestmark = pytest.mark.own_database

CONFIG = {
    "agents": [python("clerk", tools=["book"]), python("echo", accepts=["text/*"])],
    "policies": [
        {"name": "large", "tool": "book", "when": "args.amount > 100", "effect": "approve"},
        {"name": "small", "tool": "book", "when": "args.amount <= 100", "effect": "confirm"},
    ],
}
# The command gets the signal when its copy is written, and is about to be given its name.
STOPPED = """
import os, signal, sys
from django.core.management import call_command

# As at a terminal. Tests that run under nohup, or in the background, pass these on as ignored.
signal.signal(signal.SIGHUP, signal.SIG_DFL)
signal.signal(signal.SIGINT, signal.default_int_handler)

def stop(event, arguments):
    if event == "os.rename" and str(arguments[1]).endswith("copy.json"):
        os.kill(os.getpid(), {number})

sys.addaudithook(stop)
call_command(*{command!r})
"""


@pytest.fixture
def start(tmp_path):
    hubs = []

    def start(database_url=""):
        hubs.append(hub := HubProcess(tmp_path, DATABASE_URL=database_url))
        hub.start("--init", hub.write(CONFIG)).populate({"main": {}, "admin": {"admin": True}})
        return hub

    yield start
    for hub in hubs:
        hub.stop()


def restore(hub, backup):
    hub.stop()
    for file in hub.data.glob("hub.sqlite3*"):
        file.unlink()
    shutil.copy(backup, hub.data / "hub.sqlite3")
    hub.start()


class WaitingCalls:
    """An approval and a confirmation."""

    def __init__(self, hub):
        self.hub = hub
        self.ledger = hub.folder / "ledger"
        self.approval, self.confirmation = self._ask("large", 500), self._ask("small", 5)

    def _ask(self, order, amount):
        plan = {"args": {"ledger": str(self.ledger), "order": order, "amount": amount}}
        return self.hub.chat(json.dumps(plan), agent="clerk", conversation=order)["approvals"][0]

    def say_yes(self):
        self.hub.chat("yes", conversation="small")
        return self.hub.post(f"/api/approvals/{self.approval}/approve", key="admin").status_code

    def assert_expired(self):
        for pk in (self.approval, self.confirmation):
            shown = self.hub.get(f"/api/approvals/{pk}").json()
            assert (shown["status"], shown["call_status"]) == ("expired", "expired")
            assert "may have run" in shown["error"]
        assert self.say_yes() == 409
        assert self.ledger.read_text() == "small\nlarge\n"
        assert self.hub.query("select count(*) from routing_decision where follows is not null") == [(0,)]


def test_what_waited_in_a_backup_does_not_run_again_after_a_restore(start, tmp_path):
    calls = WaitingCalls(hub := start())
    hub.run("backup", tmp_path / "backup")
    assert calls.say_yes() == 200
    restore(hub, tmp_path / "backup")
    calls.assert_expired()


def test_the_manuals_steps_restore_postgresql_with_nothing_waiting(start, tmp_path):
    back_up, put_back = (each for each in blocks(page_text("docs/production.md"), "sh") if "hub.dump" in each)
    path = f"{program('pg_dump').rpartition('/')[0]}:/usr/bin:/bin"

    def follow(steps):
        subprocess.run(["sh", "-ec", steps], cwd=tmp_path, env=hub.env | {"PATH": path}, check=True)

    calls = WaitingCalls(hub := start(postgres().new_database()))
    follow(back_up)
    assert calls.say_yes() == 200
    hub.stop()
    hub.env["DATABASE_URL"] = postgres().new_database()
    follow(put_back)
    hub.start()
    calls.assert_expired()


@pytest.mark.parametrize("earlier", [[], [b"before"]], ids=["a backup with no files", "with files"])
def test_a_restore_removes_the_files_that_came_after_the_backup(start, tmp_path, earlier):
    hub = start()
    for data in earlier:
        hub.chat("Here", agent="echo", files=[attached("a.txt", "text/plain", data)])
    hub.run("backup", tmp_path / "backup")
    hub.chat("Here", agent="echo", files=[attached("a.txt", "text/plain", b"after")])
    restore(hub, tmp_path / "backup")
    assert [path.read_bytes() for path in hub.data.glob("files/*/*")] == earlier


def stop_copying(hub, command, stop_signal):
    """Returns the folder that it was writing to."""
    folder = hub.folder / "copies"
    folder.mkdir()
    script = STOPPED.format(number=int(stop_signal), command=[*command, str(folder / "copy.json")])
    assert hub.run("shell", "--no-imports", "-c", script, check=False).returncode != 0
    return folder


@pytest.mark.parametrize("command", [["backup"], ["dumpdata", "--output"]], ids=["backup", "dumpdata"])
@pytest.mark.parametrize("stop_signal", [signal.SIGTERM, signal.SIGHUP, signal.SIGINT], ids=lambda each: each.name)
def test_a_copy_that_is_stopped_is_removed(tmp_path, command, stop_signal):
    hub = HubProcess(tmp_path, DATABASE_URL="")
    hub.start().stop()
    assert list(stop_copying(hub, command, stop_signal).iterdir()) == []


@pytest.mark.parametrize("then", ["serve", "prune --older-than 90", "erase leaver", "backup another"])
def test_a_copy_that_is_killed_is_removed_by_whatever_runs_next(start, then):
    hub = start()
    hub.query("insert into routing_idempotencyrecord values ('a', 'a', 'key:1:leaver', datetime(), true, null)")
    hub.stop()
    folder = stop_copying(hub, ["backup"], signal.SIGKILL)
    assert list(folder.iterdir())
    if then == "serve":
        hub.start()
    else:
        hub.run(*then.split())
    wait_for(lambda: not list(folder.iterdir()))
