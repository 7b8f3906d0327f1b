"""Runs the servers of docs/frameworks.md from that page's own code blocks."""

import os
import shlex
import signal
import subprocess
from contextlib import contextmanager, suppress
from pathlib import Path

import requests
import yaml

from tests.support import missing, wait_for
from tests.support.manual import blocks, page_text
from tests.support.services import free_port

MODEL = "gpt-4.1"
OFFLINE = {"LANGSMITH_TRACING": "false", "LANGGRAPH_CLI_NO_ANALYTICS": "1", "LANGGRAPH_NO_VERSION_CHECK": "true"}


def installed(variable):
    if not os.environ.get(variable):
        missing(f"{variable}, which `.ci/frameworks` sets")
    return Path(os.environ[variable])


def manual_section(heading):
    return page_text("docs/frameworks.md").split(f"\n## {heading}\n")[1].split("\n## ")[0]


@contextmanager
def serving(section, python, folder, provider):
    """Runs the section's command on a free port. Yields the section's agent, pointed at that port."""
    program, *arguments, documented_port = shlex.split(blocks(section, "sh")[0])
    port = str(free_port())
    (agent,) = yaml.safe_load(blocks(section, "yaml")[0])["agents"]
    agent["url"] = agent["url"].replace(f":{documented_port}", f":{port}")
    env = {"PATH": os.environ["PATH"], "OPENAI_BASE_URL": provider.url, "OPENAI_API_KEY": "unused", **OFFLINE}
    log = folder / "server.log"
    command = [python.parent / program, *arguments, port]
    with log.open("w") as output:
        process = subprocess.Popen(command, cwd=folder, env=env, stdout=output, stderr=output, start_new_session=True)
    try:
        wait_for(lambda: process.poll() is not None or _has_card(agent["url"]), 120)
        assert process.poll() is None, log.read_text()
        yield agent
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)  # `langgraph dev` has children
        process.wait()


def _has_card(url):
    try:
        return requests.get(f"{url}/.well-known/agent-card.json", timeout=5).ok
    except requests.RequestException:
        return False


def last_prompt(upstream):
    """The texts that the framework's model was last given, less its instructions."""
    messages = upstream.calls(MODEL)[-1].body["messages"]
    return [message["content"] for message in messages if message["role"] in ("user", "assistant")]
