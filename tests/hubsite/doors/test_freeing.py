"""A request holds its body, its files and its secrets. It must not wait for the garbage collector to let them go."""

import pytest

from tests.hubsite.doors.test_doors import DOORS
from tests.support import wait_for
from tests.support.hubs import llm, python
from tests.support.process import HubProcess
from tests.support.upstream import say

CONFIG = {"agents": [python("census", routed=False), llm("poet", examples=["Write a poem", "Compose a sonnet"])]}


@pytest.fixture(scope="module")
def hub(tmp_path_factory, provider):
    hub = HubProcess(tmp_path_factory.mktemp("freeing"), HUB_LLM_BASE_URL=provider.url, HUB_RATE_LIMIT="10000/minute")
    try:
        hub.start("--init", hub.write(CONFIG)).populate({"main": {}})
        yield hub
    finally:
        hub.stop()


@pytest.mark.parametrize("door", DOORS)
def test_a_request_is_freed_once_it_is_answered(hub, provider, door):
    kind, how = DOORS[door]
    provider.script("poet", say("Roses", 0.01, " are red"))
    hub.chat("begin", agent="census")
    assert kind(hub, how == "streamed").send("poet", "Write a poem").text == "Roses are red"
    assert wait_for(lambda: hub.chat("count", agent="census")["response"] == "0", seconds=10)
