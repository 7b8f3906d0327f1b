import json
import os
import signal
from pathlib import Path

import pytest

from tests.support import wait_for
from tests.support.hubs import llm
from tests.support.process import HubProcess
from tests.support.upstream import HANG, call_tools, error, say, stream


@pytest.fixture(scope="module")
def logged_hub(tmp_path_factory, provider):
    """Its agent has answered two messages, and booked an order for the later one."""
    hub = HubProcess(tmp_path_factory.mktemp("rehearse"), HUB_LLM_BASE_URL=provider.url)
    hub.booking = {"ledger": str(hub.folder / "ledger"), "order": "A1"}
    agents = [llm("desk", tools=["book"], candidate={"model": "newer"}), llm("plain")]
    hub.run("apply", hub.write({"agents": agents}))
    provider.reset()
    provider.script("desk", say("Hello there."), call_tools(("book", hub.booking)), say("It is booked."))
    for message in ("Hi", "Book A1"):
        hub.run("ask", message, "--agent", "desk")
    return hub


@pytest.fixture
def hub(logged_hub, provider):
    provider.reset()
    yield logged_hub
    assert Path(logged_hub.booking["ledger"]).read_text() == "A1\n"


def test_it_exits_with_0_if_only_words_changed(hub, provider):
    provider.script("newer", call_tools(("book", hub.booking)), say("Booked."))
    done = hub.run("rehearse", "desk", "--last", "1", "--json")
    (item,) = json.loads(done.stdout)["items"]
    calls = [{"tool": "book", "args": hub.booking}]
    sides = [(item[side]["response"], item[side]["calls"], item[side]["cost_usd"]) for side in ("before", "after")]
    assert (sides, item["actions_changed"]) == ([("It is booked.", calls, 0.004), ("Booked.", calls, 0.004)], False)
    assert "to newer at the default provider (127.0.0.1:" in done.stderr
    assert "The cap on cost is $1.00" in done.stderr


def test_it_opens_with_actions_and_exits_with_1_if_one_changed(hub, provider):
    provider.script("newer", call_tools(("book", hub.booking | {"order": "B2"})), say("Hello \x1b[2Jyou."))
    done = hub.run("rehearse", "desk", check=False)
    assert (done.returncode, done.stdout.splitlines()[0]) == (1, "Actions: changed in 1 of 2 replayed messages")
    assert '"order": "B2"}. The gate would allow it.' in done.stdout
    assert ("Hello [-there-]." in done.stdout, "\x1b" in done.stdout) == (True, False)


@pytest.mark.parametrize(("agent", "words"), [("desk", "no message could be answered"), ("plain", "has no candidate")])
def test_it_exits_with_2_and_says_why_if_it_answered_nothing(hub, provider, agent, words):
    provider.script("newer", error(401))
    done = hub.run("rehearse", agent, check=False)
    assert (done.returncode, words in done.stderr) == (2, True), done.stderr


def test_ctrl_c_stops_it_and_leaves_a_report(hub, provider):
    provider.script("desk", call_tools(("book", hub.booking)), say("Booked."), stream(HANG))
    streams = [Path(os.devnull), hub.folder / "out", hub.folder / "err"]
    process = hub._spawn(["rehearse", "desk", "--baseline", "--json"], streams, hub.env)
    try:
        wait_for(lambda: len(provider.calls("desk")) == 3, 60)
        os.kill(process.pid, signal.SIGINT)
        assert process.wait(20) == 2
    finally:
        process.kill()
    report = json.loads(streams[1].read_text())
    assert (report["status"], len(report["items"]), report["not_replayed"]) == ("stopped", 1, {"not_run": 1})
