import json
import re
import socket

import pytest

from tests.support.hubs import llm, python
from tests.support.links import follow_link, printed_link
from tests.support.process import ROOT


def test_a_first_run_needs_no_second_step_and_warns_of_a_missing_encoder(fresh):
    fresh.env["HUB_ENCODER"] = "nobody/not-downloaded"
    fresh.start()
    browser = follow_link(printed_link(fresh))
    assert "What do you need?" in browser.get(fresh.url).text
    assert "changepassword admin" in fresh.log
    assert "n-grams only" in fresh.log
    assert "n-grams only" in browser.get(f"{fresh.url}/dashboard/").text
    assert browser.get(f"{fresh.url}/static/admin/css/base.css").status_code == 200
    assert "URLconf" not in browser.get(f"{fresh.url}/nowhere").text
    assert (fresh.data / "secret-key").stat().st_mode & 0o077 == 0

    fresh.stop()
    fresh.start("--init", fresh.write({"agents": [python("echo")]}))
    assert "differs from this hub" in fresh.log
    assert "/signin/" not in fresh.log  # a log gets no live link once the admin has signed in
    assert browser.get(f"{fresh.url}/dashboard/", allow_redirects=False).status_code == 200
    assert "Starter agents are still in this hub: research, writer" in fresh.run("apply", "hub.yaml").stderr
    fresh.keys = {"main": fresh.run("keys", "create", "main").stdout.strip()}
    assert fresh.chat("hi", agent="echo")["response"] == "echo: hi"


def test_a_port_in_use_is_named_and_changes_nothing(fresh):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        done = fresh.run("serve", "--port", taken.getsockname()[1], check=False)
    assert done.returncode == 1
    assert "already in use" in done.stderr
    assert not fresh.data.exists()


@pytest.mark.parametrize(
    ("args", "env", "message"),
    [
        (["apply", "absent.yaml"], {}, "absent.yaml: No such file"),
        (["apply", "hub.yaml"], {}, 'hub.yaml: agents[0].stand_in: no agent named "x"'),
        (["serve", "--port", 0, "--init", "hub.yaml"], {}, "hub.yaml: agents[0].stand_in"),
        (["keys", "create", "a\udcff"], {}, "argument 3 is not UTF-8"),
        (["ask", " "], {}, "message: is empty"),
        (["status"], {"HUB_RATE_LIMIT": "lots"}, 'HUB_RATE_LIMIT: "lots" is not a rate'),
        (["status"], {"HUB_PLUGINS": "absent"}, 'HUB_PLUGINS: cannot import "absent"'),
        (["status"], {"HUB_DATA_DIR": "hub.yaml/data"}, "HUB_DATA_DIR: cannot use"),
        (["serve", "--port", 0], {"OTEL_TRACES_EXPORTER": "zipkin"}, 'did you mean "zipkin_json"'),
    ],
)
def test_bad_input_gets_a_message_and_changes_nothing(fresh, args, env, message):
    fresh.write({"agents": [llm("a", stand_in="x")]})
    done = fresh.run(*args, check=False, **env)
    assert (done.returncode, done.stdout) == (1, "")
    assert message in done.stderr
    assert not fresh.data.exists()


def test_a_clash_with_openai_agents_is_named(fresh):
    (fresh.folder / "openai_agents-1.0.dist-info").mkdir()
    fresh.write("Name: openai-agents\nVersion: 1.0\n", "openai_agents-1.0.dist-info/METADATA")
    assert "environment of its own" in fresh.run("serve", "--port", 0, check=False).stderr


def test_a_dry_run_makes_not_even_the_folder(fresh):
    assert "add agents: a" in fresh.run("apply", fresh.write({"agents": [llm("a")]}), "--dry-run").stdout
    assert not fresh.data.exists()


def test_dot_env_is_read_as_windows_saves_it(fresh):
    del fresh.env["HUB_DATA_DIR"]
    (fresh.folder / ".env").write_bytes('HUB_DATA_DIR = "my data"  # here\r\nHUB_RATE_LIMIT=\r\n'.encode("utf-8-sig"))
    fresh.run("migrate")
    assert (fresh.folder / "my data" / "secret-key").exists()


def test_the_terminal_shows_routing_answers_and_metrics(fresh):
    fresh.run("apply", fresh.write({"agents": [python("echo", keywords=["echo"]), python("unstorable")]}))
    lines = fresh.run("chat", stdin="echo one\nhello\nstatus\n").stdout.splitlines()
    assert re.match(r"→ echo · 100% · keyword · \d+ ms", lines[0])
    assert lines[1] == "echo: echo one"
    assert lines[3].startswith("Hello!")
    assert any(re.match(r"echo\s+untried\s+1\s", line) for line in lines)
    assert fresh.run("ask", "-", "--agent", "unstorable", stdin="hi").stdout == "a\ufffdb\ufffdc[2J\n"
    status = json.loads(fresh.run("status", "--json").stdout)
    assert (status["requests"], status["agents"][0]["breaker"]) == (3, "closed")


def test_the_keyword_example_runs_as_its_docstring_says(fresh):
    example = ROOT / "examples" / "keywords"
    fresh.env |= {"HUB_PLUGINS": "committee", "PYTHONPATH": f"{ROOT}:{example}"}
    fresh.start("--init", example / "hub.yaml").populate({"main": {}})
    expected = {
        "Turn off the lights in the kitchen.": "home_control",
        "What is the speed of light?": "knowledge",
        "Write me a haiku about robots.": "creative",
        "Do something random.": "fallback",
        "Any cheap flights?": "fallback",
    }
    assert {message: fresh.chat(message)["agent"] for message in expected} == expected
