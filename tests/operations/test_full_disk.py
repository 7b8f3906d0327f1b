"""A real hub on a disk of 64 MB, which is a tmpfs that only its own processes can see."""

import os
import shutil
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

from tests.support import wait_for
from tests.support.files import attached
from tests.support.hubs import python
from tests.support.process import ROOT, HubProcess

pytestmark = pytest.mark.own_database

MB = 2**20
CONFIG = {"agents": [python("echo", accepts=["text/*"]), python("printer"), python("thrice")]}


class HubOnSmallDisk(HubProcess):
    def __init__(self, folder, holder):
        disk = folder / "disk"
        limits = {"HUB_RATE_LIMIT": "10000/minute"}
        super().__init__(folder, DATABASE_URL="", HUB_DATA_DIR=str(disk / "data"), TMPDIR=str(disk), **limits)
        self._enter = ["nsenter", f"--target={holder.pid}", "--user", "--mount", "--preserve-credentials"]
        self.disk = Path(f"/proc/{holder.pid}/root{disk}")

    def _spawn(self, args, streams, env):
        argv = [*self._enter, sys.executable, ROOT / "manage.py", *map(str, args)]
        with streams[1].open("a") as out, streams[2].open("a") as err:
            return subprocess.Popen(argv, stdin=subprocess.DEVNULL, stdout=out, stderr=err, env=env)

    @property
    def free(self):
        return shutil.disk_usage(self.disk).free

    def fill(self, leaving=0):
        assert shutil.disk_usage(self.disk).total == 64 * MB
        with suppress(OSError), (self.disk / "filler").open("ab", buffering=0) as filler:
            while self.free > leaving:
                filler.write(bytes(4096))

    def upload(self, size):
        files = [attached("a.txt", "text/plain", b"x" * size)]
        return self.post("/api/chat", {"message": "Here", "agent": "echo", "files": files})


@pytest.fixture
def hub(tmp_path):
    (tmp_path / "disk").mkdir()
    script = 'mount -t tmpfs -o size=64m tmpfs "$0" && echo mounted && read line'
    command = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, tmp_path / "disk"]
    if not shutil.which("unshare"):
        pytest.skip("needs Linux")
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        if not holder.stdout.readline():
            pytest.skip("needs a kernel that lets a process mount a disk for itself")
        hub = HubOnSmallDisk(tmp_path, holder)
        try:
            hub.start("--init", hub.write(CONFIG)).populate({"main": {}})
            yield hub
        finally:
            hub.stop()


def test_files_leave_a_reserve_in_which_the_hub_goes_on_and_can_be_pruned(hub):
    responses = [hub.upload(MB) for _ in range(64)]
    assert {each.status_code for each in responses} == {200, 503}
    assert "no room" in responses[-1].json()["error"]["message"]
    assert hub.free > 5 * MB
    assert hub.chat("Still there?", agent="echo")["outcome"] == "answered"
    assert "left out, because the hub has no room" in hub.chat(f"[{2 * MB}]", agent="printer")["response"]

    assert "files: " in hub.run("prune", "--older-than", "0").stdout
    assert hub.upload(MB).json()["outcome"] == "answered"


def test_prune_runs_on_a_disk_that_the_log_itself_has_filled(hub):
    hub.fill(leaving=24 * MB)
    words = " ".join(os.urandom(4).hex() for _ in range(10_000))
    wait_for(lambda: hub.post("/api/chat", {"message": words, "agent": "thrice"}).status_code == 503, 90)
    hub.process.kill()
    hub.process.wait()
    hub.fill()
    assert "decisions: " in hub.run("prune", "--older-than", "0").stdout
    assert words[:8].encode() not in (hub.disk / "data/hub.sqlite3").read_bytes()


def test_a_large_body_that_the_disk_has_no_room_for_is_refused_as_it_arrives(hub):
    hub.fill(leaving=8 * MB)
    response = hub.upload(10 * MB)
    assert (response.status_code, "no room" in response.text) == (503, True)
    assert "Traceback" not in hub.log
    assert hub.chat("Still there?", agent="echo")["outcome"] == "answered"
