"""Follows the guides with their own files and commands. tests/browser has the tutorial, and the one on approvals."""

import re
import subprocess
import sys

import pytest

from tests.support import wait_for
from tests.support.links import follow_link, printed_link
from tests.support.manual import Guide
from tests.support.services import free_port, is_listening
from tests.support.upstream import call_tools, error, say

MODEL = "gpt-4.1"


@pytest.fixture
def model_guide(fresh, provider):
    """The first step of "Connect a model" has been taken, with the scripted provider."""
    provider.reset()
    places = {"https://api.openai.com/v1": provider.url, "https://api.anthropic.com/v1": provider.url}
    guide = Guide("connect-a-model", fresh, places)
    guide.follow(1)
    fresh.env["HUB_ROUTER_MODEL"] = "none"  # the script has the agents' lines only
    yield guide
    assert provider.refused == []


def test_connect_a_model(model_guide, fresh, provider):
    assert f"{MODEL} speaking" in model_guide.follow(2)
    model_guide.add_line(3, after="prompt: You answer billing questions. Be brief.")
    model_guide.follow(3)
    provider.script(MODEL, error(500))
    assert fresh.run("ask", "Why was I charged twice?").stdout == "claude-sonnet-4-5 speaking\n"


def test_own_agents_and_tools(model_guide, fresh, provider):
    port = free_port()
    guide = Guide("own-agents-and-tools", fresh, {"9000": port})
    fresh.env["HUB_ROUTER_MODEL"] = "none"
    reset, search = call_tools(("reset_password", {})), call_tools(("wiki__search", {"query": "VPN"}))
    provider.script(MODEL, reset, say("Done."), search, reset)
    printed = guide.follow(1, 2, 3)
    assert "A link is on its way to" in provider.calls(MODEL)[1].body["messages"][-1]["content"]
    assert "expired password" in provider.calls(MODEL)[3].body["messages"][-1]["content"]
    assert printed.count("reset_password") >= 2
    statuses = fresh.query("select status from routing_toolcall where tool = 'reset_password'")
    assert sorted(statuses) == [("succeeded",), ("waiting",)]

    guide.save(4)
    with subprocess.Popen([sys.executable, "hr.py"], cwd=fresh.folder, stdout=subprocess.DEVNULL) as hr:
        try:
            wait_for(lambda: is_listening(port), 60)
            guide.run(4)
            guide.add_line(5, after="tools: [reset_password, wiki.search]")
            fresh.run("apply", "hub.yaml")
            provider.script(MODEL, call_tools(("hand_over", {"agent": "hr"})))
            handed_over = fresh.run("ask", "--agent", "helpdesk", "When is payday?")
            assert "HR has your message: When is payday?" in handed_over.stdout
        finally:
            hr.kill()


def test_clients(fresh, encoder):
    del fresh.env["HUB_ENCODER"]
    guide = Guide("clients", fresh)
    guide.places = {"http://127.0.0.1:8000": fresh.start().url}
    printed = guide.follow(1, 2, 3)
    assert "laptop stand" in printed
    assert "user-17" in follow_link(printed_link(fresh)).get(f"{fresh.url}/approvals/").text

    fresh.keys = {"bot": fresh.env["BOT_KEY"], "admin": fresh.run("keys", "create", "admin", "--admin").stdout.strip()}
    approval = "/api/approvals/" + re.search(r'"approvals": ?\["(.*?)"', printed)[1]
    fresh.post(f"{approval}/approve", key="admin").raise_for_status()
    wait_for(lambda: "249" in fresh.get(approval, "bot", headers={"X-Hub-User": "user-17"}).json()["reply"])


def test_change_an_agent(model_guide, fresh, provider):
    guide = Guide("change-an-agent", fresh)
    guide.follow(2, 3)
    prompts = [each.body["messages"][0]["content"] for each in provider.calls(MODEL)]
    assert ["Ask before" in prompt for prompt in prompts] == [False, True, False]
    guide.add_line(4, after="prompt: You answer questions about IT. Ask before you close a ticket.")
    fresh.run("apply", "hub.yaml")
    guide.follow(5)
    promoted = (fresh.folder / "hub.yaml").read_text()
    assert "Ask before" in promoted
    assert "candidate" not in promoted


@pytest.mark.own_database
def test_run_it_in_production(fresh, encoder):
    guide = Guide("run-in-production", fresh, {"/var/lib/agent-hub": fresh.folder / "kept"})
    del fresh.env["HUB_DATA_DIR"], fresh.env["HUB_ENCODER"]
    fresh.env.pop("DATABASE_URL", None)
    fresh.write({"agents": [{"name": "fallback", "kind": "python"}]})
    guide.follow(1)
    fresh.port = guide.places["8001"] = free_port()
    fresh.launch()
    wait_for(lambda: is_listening(fresh.port), 90)
    guide.follow(3, 4, 5)
    assert (fresh.folder / "hub-backup.sqlite3").stat().st_size > 0
    assert (fresh.folder / "kept/secret-key").exists()
