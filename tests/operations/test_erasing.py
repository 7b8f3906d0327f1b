"""What `erase` and `prune` leave on the disk, when they finish and when they are stopped."""

import asyncio
import io
import json
import random
import sqlite3
import subprocess
import threading
import uuid
from contextlib import closing, contextmanager

import numpy as np
import pytest
from django.core.management import CommandError, call_command
from django.db import connection, transaction
from django.utils import timezone

from agents.support import database
from routing.classify import trainer
from routing.learning import lessons
from routing.models import Decision, Embedding, Person
from tests.operations.test_privacy import SECRET, command, everything
from tests.support import eventually, wait_for
from tests.support.hubs import OWNER, SERVICE, access, ask, logged, python, rows
from tests.support.process import HubProcess

LEAVER = {"X-Hub-User": "leaver"}
COMMANDS = [("erase", "leaver"), ("prune", "--older-than", "0")]
# The command is killed as it is about to send its first statement with these words in it.
KILLED_AT = """
import os, signal
from django.core.management import call_command
from django.db import connection

def die(execute, sql, *more):
    if {words!r} in sql:
        os.kill(os.getpid(), signal.SIGKILL)
    return execute(sql, *more)

with connection.execute_wrapper(die):
    call_command(*{command!r})
"""


def started(folder, **env):
    hub = HubProcess(folder, **env)
    agents = [python("echo"), python("caller", tools=["find"])]
    hub.start("--init", hub.write({"agents": agents})).populate({"main": {"delegate": True}})
    hub.post("/api/chat", {"message": SECRET, "agent": "echo"}, headers=LEAVER | {"Idempotency-Key": "once"})
    return hub


@pytest.fixture
def hub(tmp_path):
    hub = started(tmp_path)
    yield hub
    hub.stop()


@pytest.fixture
def sqlite_hub(tmp_path):
    hub = started(tmp_path, DATABASE_URL="")
    assert holding_the_text(hub.data)
    yield hub
    hub.stop()


def holding_the_text(folder):
    # The index of words leaves out the start that a word shares with the one before.
    return [path.name for path in folder.rglob("*") if path.is_file() and SECRET[2:].encode() in path.read_bytes()]


def kill_at(hub, words, *command):
    done = hub.run("shell", "--no-imports", "-c", KILLED_AT.format(words=words, command=command), check=False)
    assert done.returncode == -9, done


@contextmanager
def being_read(path):
    with closing(sqlite3.connect(path, check_same_thread=False)) as reader:
        reader.execute("begin")
        reader.execute("select count(*) from routing_decision").fetchall()
        yield reader


@pytest.mark.parametrize("words", ['DELETE FROM "routing_decision"', 'UPDATE "routing_charge"'])
def test_an_erase_that_is_killed_leaves_the_audit_working_and_can_be_run_again(hub, words):
    kill_at(hub, words, "erase", "leaver")
    hub.chat(json.dumps(["find", {"query": "afterwards"}]), agent="caller", user="leaver")
    assert hub.query("select tool, status from routing_toolcall") == [("find", "succeeded")]
    assert hub.query("select count(*) from routing_decision where agent = 'caller'") == [(1,)]
    hub.run("erase", "leaver")
    assert hub.query("select count(*) from routing_decision") == [(0,)]


@pytest.mark.own_database
@pytest.mark.parametrize("arguments", COMMANDS, ids=["erase", "prune"])
def test_no_file_has_the_text_once_the_command_succeeds(sqlite_hub, arguments):
    with being_read(sqlite_hub.data / "hub.sqlite3") as reader:
        finishing = threading.Timer(8, reader.rollback)  # which is longer than SQLite itself waits
        finishing.start()
        sqlite_hub.run(*arguments)
        left = holding_the_text(sqlite_hub.data)
        finishing.join()
    assert left == []


@pytest.mark.parametrize("arguments", COMMANDS, ids=["erase", "prune"])
async def test_the_command_fails_while_a_reader_keeps_the_text_alive(start_hub, monkeypatch, arguments):
    if connection.vendor != "sqlite":
        pytest.skip("only SQLite has this log")
    monkeypatch.setattr("routing.journal.scrub.WAIT_SECONDS", 0.3)
    hub = await start_hub(python("echo"))
    await ask(hub, SECRET, agent="echo", by=access(delegate=True).on_behalf_of("leaver"))
    with being_read(connection.settings_dict["NAME"]), pytest.raises(CommandError, match="another program is reading"):
        await command(*arguments)
    assert (await command(*arguments)).endswith(" nothing.\n")


@pytest.mark.own_database
@pytest.mark.parametrize("arguments", COMMANDS, ids=["erase", "prune"])
def test_a_running_hub_clears_the_index_and_the_log_after_a_command_that_was_killed(sqlite_hub, arguments):
    kill_at(sqlite_hub, "'merge'", *arguments)
    wait_for(lambda: not holding_the_text(sqlite_hub.data))


@pytest.mark.own_database
def test_an_erase_that_was_killed_at_its_end_is_finished_by_the_next_and_not_backed_up(sqlite_hub, tmp_path):
    sqlite_hub.stop()
    kill_at(sqlite_hub, "'merge'", "erase", "leaver")
    (tmp_path / "backups").mkdir()
    sqlite_hub.run("backup", tmp_path / "backups/hub")
    assert holding_the_text(tmp_path / "backups") == []
    assert sqlite_hub.run("erase", "leaver").stdout == "Erased nothing.\n"
    assert holding_the_text(sqlite_hub.data) == []
    assert "holds nothing" in sqlite_hub.run("erase", "leaver", check=False).stderr


def test_a_stored_reply_is_erased_though_nothing_else_is_left(hub):
    for table in ("decisionwords", "decision", "exchange", "conversation"):
        hub.query(f"delete from routing_{table}")
    hub.run("erase", "leaver")
    assert SECRET not in str(hub.query("select * from routing_idempotencyrecord"))


async def test_a_router_that_has_yet_to_retrain_quotes_no_erased_message(start_hub, monkeypatch):
    hub = await start_hub(python("echo", examples=["repeat this"]))
    said = await ask(hub, f"tune my {SECRET} please", by=access(delegate=True).on_behalf_of("leaver"))
    label = await database.run(lessons.label, await logged(said), 0, "echo", OWNER)
    await database.run(SERVICE.teach, [label], [])
    await hub.services.config.refresh()
    await hub.services.trainer.settled()

    may_train, train = threading.Event(), trainer.train
    monkeypatch.setattr(trainer, "train", lambda *args, **more: may_train.wait(20) and train(*args, **more))
    await command("erase", "leaver")
    await ask(hub, "tune my piano please")
    may_train.set()
    assert SECRET not in await everything()


async def test_erasing_more_than_a_batch_counts_each_row_once(start_hub, monkeypatch):
    monkeypatch.setattr("routing.journal.retention.BATCH", 2)
    hub = await start_hub(python("echo"))
    leaver = access(delegate=True).on_behalf_of("leaver")
    await asyncio.gather(*(ask(hub, agent="echo", by=leaver) for _ in range(5)))
    assert await command("erase", "leaver") == "Erased decisions: 5, conversations: 5.\n"
    await eventually(lambda: not Decision.objects.exists())


async def test_an_earlier_encoders_vector_goes_with_its_example(transactional_db):
    vector = np.ones(3, np.float32)
    await database.run(Embedding.replace, "earlier", {"kept": vector, "removed": vector})
    await database.run(Embedding.replace, "current", {"kept": vector})
    assert sorted(each.encoder for each in await rows(Embedding.objects)) == ["current", "earlier"]


def test_no_fragment_of_an_erased_row_is_left_in_the_gaps_of_a_page(transactional_db):
    """Each erasure moves the others' rows between pages."""
    if connection.vendor != "sqlite":
        pytest.skip("only SQLite's files are the hub's own")
    chance = random.Random(1)
    with transaction.atomic():
        for _ in range(3000):
            user = f"user{chance.randrange(6)}"
            message = f"said-by-{user} " * chance.choice([2, 5, 20, 100, 600])
            owner = f"key:1:{user}"
            pk = uuid.UUID(int=chance.getrandbits(128))
            Decision.objects.create(id=pk, created=timezone.now(), owner=owner, message=message)
    for number in range(5):
        call_command("erase", f"user{number}", stdout=io.StringIO())
    # Closing the file in this process would drop SQLite's locks on it.
    found = subprocess.check_output(["grep", "-ao", "said-by-user[0-9]", connection.settings_dict["NAME"]])
    assert set(found.split()) == {b"said-by-user5"}


def test_erasing_a_login_erases_its_twin_and_no_namesake(transactional_db, django_user_model):
    for name, provider_id in (("tove", "one"), ("tove-2", "one"), ("tove-3", "another")):
        user = django_user_model.objects.create(username=name)
        identity = {"issuer": "https://id.example.com", "subject": name, "provider_id": provider_id}
        Person.objects.update_or_create(user=user, defaults=identity | {"is_twin": name == "tove-2"})
        Decision.objects.create(id=uuid.uuid4(), created=timezone.now(), owner=f"login:{user.pk}:", caller=name)
    call_command("erase", "tove", stdout=io.StringIO())
    assert [each.caller for each in Decision.objects.all()] == ["tove-3"]
