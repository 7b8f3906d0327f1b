"""A message that asks for several things is answered in full, whatever its agents make of its files."""

import pytest

from routing.files.uploads import upload_of
from tests.support.files import MP3, png
from tests.support.hubs import ask, python

MESSAGE = "Write a poem about the sea, and then count the rows of this table"
POET = python("poet", "mirror", examples=["Write a poem about the sea", "Compose a sonnet"], accepts=["image/*"])
COUNTER = python("counter", "mirror", examples=["Count the rows of this table", "How many lines?"], accepts=["text/*"])
READER = python("reader", "mirror", examples=["Write down this recording", "Count the speakers"], accepts=["audio/*"])


@pytest.fixture(autouse=True)
def storage(settings, tmp_path):
    settings.MEDIA_ROOT = tmp_path


async def test_each_part_gets_the_files_that_its_agent_takes(start_hub):
    hub = await start_hub(POET, COUNTER)
    draft = await ask(hub, MESSAGE, files=[upload_of("a.csv", "", [b"a,b"]), upload_of("sea.png", "", [png()])])
    given = [(part.agent, [file.name for file in part.files]) for part in draft.parts]
    assert given == [("poet", ["copy of sea.png"]), ("counter", ["copy of a.csv"])]
    assert "can't take" not in draft.response


async def test_a_file_that_no_parts_agent_takes_is_named_and_stops_no_part(start_hub):
    hub = await start_hub(POET, COUNTER, READER)
    draft = await ask(hub, MESSAGE, files=[upload_of("a.mp3", "", [MP3])])
    assert [(part.agent, part.outcome) for part in draft.parts] == [("poet", "answered"), ("counter", "answered")]
    assert draft.response.startswith("`poet` and `counter` can't take `a.mp3` (audio/mpeg), so this reply goes on")
