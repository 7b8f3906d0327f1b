import asyncio
import sys

import pytest

from agents.base import Message
from agents.files import MAX_TOTAL_BYTES, FileInfo
from routing.files.loader import FileLoader
from routing.files.uploads import upload_of
from tests.support import eventually
from tests.support.hubs import ask, configure, python
from tests.support.process import ROOT, listening


@pytest.mark.parametrize("mode", ["streamed", "whole"])
async def test_an_a2a_agent_takes_what_its_card_names_and_returns_a_file_once(start_hub, mode):
    with listening(sys.executable, ROOT / "tests/support/a2a_server.py", mode) as url:
        hub = await start_hub({"name": "analyst", "kind": "a2a", "url": url})
        await eventually(lambda: hub.snapshot.agents["analyst"].accepts == ("application/pdf",))
        data = b"%PDF-" + b"abc" * 2**21
        draft = await ask(hub, "", files=[upload_of("q3.pdf", "", [data])])
    [chart] = draft.returned_files
    assert (draft.response, chart.name) == ("Read a application/pdf", "chart of q3.pdf")
    assert (await hub.services.files.read(chart.info())).data == data[::-1]


async def test_an_mcp_tools_picture_comes_with_the_reply(start_hub):
    server = {"name": "sums", "command": [sys.executable, str(ROOT / "tests/support/mcp_server.py")]}
    hub = await start_hub(mcp_servers=[server])
    await eventually(lambda: "sums.plot" in hub.snapshot.tools)
    await configure(python("caller", tools=["sums.plot"]))
    draft = await ask(hub, '["sums.plot", {}]', agent="caller")
    assert draft.response == '"[File: image.png (image/png)]"'
    assert (await hub.services.files.read(draft.returned_files[0].info())).data == b"\x89PNG\r\n\x1a\nthe plot"


class NoFiles:
    async def read(self, info):
        return None


async def test_one_callers_large_turns_leave_room_for_anothers():
    loader, entered, release = FileLoader(NoFiles()), [], asyncio.Event()

    async def turn(account, size):
        async with loader.loaded([Message("user", "", attached=[FileInfo("1", "a", "a/b", size)])], ["*/*"], account):
            entered.append(account)
            await release.wait()

    callers = [("busy", MAX_TOTAL_BYTES)] * 3 + [
        ("other", MAX_TOTAL_BYTES),
        ("third", MAX_TOTAL_BYTES),
        ("small", 1000),
    ]
    turns = [asyncio.create_task(turn(*caller)) for caller in callers]
    await eventually(lambda: len(entered) >= 4)
    assert entered == ["busy", "busy", "other", "small"]
    release.set()
    await asyncio.gather(*turns)
    assert len(entered) == 6
