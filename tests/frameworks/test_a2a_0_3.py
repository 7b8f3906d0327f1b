import pytest

from tests.frameworks.manual_servers import installed
from tests.support.hubs import ask, attempts, python
from tests.support.process import ROOT, listening


@pytest.fixture(scope="module", params=["streamed", "whole"])
def booker(request):
    interpreter = installed("A2A_0_3_PYTHON")
    with listening(interpreter, ROOT / "tests/frameworks/a2a_0_3_server.py", request.param) as url:
        yield {"name": "booker", "kind": "a2a", "url": url, "stand_in": "echo"}


async def test_a_task_goes_on_over_two_turns_and_repeats_nothing(start_hub, booker):
    hub = await start_hub(booker, python("echo"))
    records = [await ask(hub, text, agent="booker", conversation="c") for text in ("A table, please", "Friday")]
    assert [record.response for record in records] == ["There is a table.\n\nFor when?", "Booked for Friday"]


async def test_a_failed_task_goes_to_the_stand_in(start_hub, booker):
    record = await ask(await start_hub(booker, python("echo")), "fail", agent="booker")
    assert attempts(record) == [("booker", "upstream"), ("echo", "answered")]
    assert "FAILED" in record.parts[0].attempts[0].detail
