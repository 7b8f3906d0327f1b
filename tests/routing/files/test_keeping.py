"""Which files are stored, and that none is used in part or left behind."""

import io
import os
import uuid

import pytest

from agents.files import File
from agents.marks import UNMARKED
from agents.support import database
from routing.errors import Unavailable
from routing.files import stored
from routing.files.store import FileOwner
from routing.files.uploads import Upload, upload_of
from routing.models import Exchange, StoredFile
from tests.operations.test_privacy import command
from tests.support.hubs import access, ask, python, rows

MIRROR = python("mirror", accepts=["text/*"])


@pytest.fixture(autouse=True)
def storage(settings, tmp_path):
    settings.MEDIA_ROOT = tmp_path / "files"
    return lambda: [path for path in tmp_path.rglob("*") if path.is_file()]


def note():
    return upload_of("note.txt", "text/plain", [b"the whole note"])


@pytest.mark.parametrize("agent", ["", "echo", "refuses"], ids=["nobody takes it", "not this one", "it says no"])
async def test_the_file_of_a_refused_message_is_not_stored(start_hub, storage, agent):
    hub = await start_hub(python("echo"), python("refuses", accepts=["text/*"], routed=False))
    assert (await ask(hub, "Read this", agent=agent, files=[note()])).outcome == "refused"
    assert (storage(), await rows(StoredFile.objects)) == ([], [])
    [exchange] = await rows(Exchange.objects)
    assert [(file.name, file.id) for file in exchange.files] == [("note.txt", "")]


async def test_a_request_that_ends_in_an_error_stores_no_copy_for_each_retry(start_hub, storage):
    hub = await start_hub(python("crashes", accepts=["text/*"]))
    with pytest.raises(Unavailable):
        await ask(hub, agent="crashes", files=[note()])
    assert storage() == []


async def test_a_file_that_a_crash_cut_short_is_given_to_nobody(start_hub, storage):
    hub = await start_hub(MIRROR, python("echo", accepts=["text/*"]))
    await ask(hub, agent="echo", conversation="c", files=[sent := note()])
    [path] = storage()
    path.write_bytes(b"the who")
    assert (await ask(hub, "And?", agent="mirror", conversation="c")).response == "And? | earlier: "
    assert await hub.services.files.open(sent.id) is None


class FailingDisk(io.BytesIO):
    def read(self, size=-1):
        if self.tell():
            raise OSError(5, "Input/output error")
        return super().read(4)


async def test_a_message_whose_file_cannot_be_written_is_refused_and_leaves_none(start_hub, storage):
    hub = await start_hub(MIRROR)
    broken = Upload(str(uuid.uuid4()), "broken.txt", "text/plain", 8, spool=FailingDisk(b"half way"))
    reply = await ask(hub, agent="mirror", files=[note(), broken])
    assert (reply.outcome, "could not store" in reply.response) == ("refused", True)
    assert (storage(), await rows(StoredFile.objects)) == ([], [])


async def test_a_file_whose_row_is_removed_before_it_is_written_leaves_no_bytes(start_hub, storage):
    class ErasedMeanwhile(io.BytesIO):
        def seek(self, *args):
            stored.remove(StoredFile.objects.all())
            return super().seek(*args)

    hub = await start_hub()
    upload = Upload(str(uuid.uuid4()), "a.txt", "text/plain", 4, spool=ErasedMeanwhile(b"late"))
    await hub.services.files.keep(upload, FileOwner(access().caller.id, "c"), UNMARKED)
    assert storage() == []


async def test_prune_removes_old_bytes_that_have_no_row_and_nothing_else(start_hub, storage, settings):
    hub = await start_hub()
    owner = FileOwner(access().caller.id, "c")
    kept, old, recent = [
        await hub.services.files.keep(File("a", "text/plain", b"a"), owner, UNMARKED) for _ in range(3)
    ]
    await database.run(StoredFile.objects.exclude(pk=kept.id).delete)
    (settings.MEDIA_ROOT / old.id[:2] / "notes").touch()
    for path in storage():
        if path.name != recent.id:
            os.utime(path, (0, 0))
    await command("prune", "--older-than", "30")
    assert {path.name for path in storage()} == {kept.id, recent.id, "notes"}
