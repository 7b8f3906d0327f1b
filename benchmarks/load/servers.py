"""Starts each server under test on loopback, pointed at the mock provider."""

import json
import os
import socket
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

import psutil

ROOT = Path(__file__).parents[2]
NAMED = "named"
# The mock reports no cost, and a key with a budget may call no agent whose cost is unknown.
LLM = {"kind": "llm", "price": {"input": 0.1, "output": 0.4}}


@dataclass(frozen=True)
class Server:
    url: str
    process: psutil.Process
    headers: Mapping[str, str] = field(default_factory=dict)
    # Where a browser would sign in, for the dashboards.
    sign_in: str = ""

    def cpu_seconds(self) -> float:
        return sum(sum(each.cpu_times()[:2]) for each in (self.process, *self.process.children(recursive=True)))

    def megabytes(self) -> int:
        return sum(each.memory_info().rss for each in (self.process, *self.process.children(recursive=True))) >> 20


@contextmanager
def _serving(command: Sequence[str | Path], env: Mapping[str, str] | None = None) -> Iterator[Server]:
    """`{port}` in the command stands for a free one."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    arguments = [str(part).replace("{port}", str(port)) for part in command]
    with subprocess.Popen(arguments, env={**os.environ, **(env or {})}, stdout=subprocess.DEVNULL, cwd=ROOT) as process:
        try:
            while not any(each.status == "LISTEN" for each in psutil.Process(process.pid).net_connections()):
                if process.poll() is not None:
                    raise SystemExit(f"{arguments[0]} did not start")
                time.sleep(0.1)
            yield Server(f"http://127.0.0.1:{port}", psutil.Process(process.pid))
        finally:
            process.terminate()


@contextmanager
def upstream() -> Iterator[Server]:
    with _serving([sys.executable, "-m", "benchmarks.load.upstream", "{port}"]) as server:
        yield server


class Hub:
    """A hub with a key, a rate limit, a concurrency limit, a budget and span export. Every agent calls the mock."""

    def __init__(self, folder: Path, mock: Server, examples: Path, idle_agents: int = 0, **env: str) -> None:
        """`idle_agents` makes up the number of agents, each with one description and no examples."""
        self.env = {
            "HUB_DATA_DIR": str(folder),
            "HUB_LLM_BASE_URL": f"{mock.url}/v1",
            "HUB_AGENT_MODEL": "mock",
            "HUB_ROUTER_MODEL": "none",
            "HUB_LOG_LEVEL": "WARNING",
            "OTEL_EXPORTER_OTLP_ENDPOINT": mock.url,
            "PYTHON_DOTENV_DISABLED": "1",
            **env,
        }
        texts: dict[str, list[str]] = defaultdict(list, {"fallback": []})
        for row in map(json.loads, examples.read_text().splitlines()):
            texts[row["label"]].append(row["text"])
        agents = [{"name": name, **LLM, "examples": each} for name, each in texts.items()]
        agents += [{"name": f"idle-{n}", **LLM, "description": f"Topic {n}"} for n in range(idle_agents)]
        folder.mkdir(exist_ok=True)
        config = folder / "hub.json"
        config.write_text(json.dumps({"agents": [*agents, {"name": NAMED, **LLM, "routed": False}]}))
        self.run("apply", str(config), "--prune")
        limits = ["--rate", "1000000/minute", "--concurrency", "5000", "--daily-cost", "1000"]
        self._key = self.run("keys", "create", f"benchmark-{time.time_ns()}", *limits)

    def run(self, *arguments: str) -> str:
        command = [sys.executable, "manage.py", *arguments]
        done = subprocess.run(command, env=os.environ | self.env, cwd=ROOT, capture_output=True, text=True)
        if done.returncode:
            raise SystemExit(done.stderr)
        return done.stdout.strip()

    @contextmanager
    def serving(self) -> Iterator[Server]:
        with _serving([sys.executable, "manage.py", "serve", "--port", "{port}"], self.env) as server:
            link = self.run("signin", "--port", server.url.rpartition(":")[2])
            yield replace(server, headers={"Authorization": f"Bearer {self._key}"}, sign_in=link)


@contextmanager
def litellm(program: Path, folder: Path, mock: Server) -> Iterator[Server]:
    """With a master key and no database."""
    parameters = {"model": "openai/mock", "api_base": f"{mock.url}/v1", "api_key": "none"}
    config, key = folder / "litellm.yaml", f"sk-{os.urandom(16).hex()}"
    config.write_text(json.dumps({"model_list": [{"model_name": NAMED, "litellm_params": parameters}]}))
    offline = ("LITELLM_LOCAL_MODEL_COST_MAP", "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS", "LITELLM_LOCAL_BLOG_POSTS")
    env = dict.fromkeys(offline, "True") | {"LITELLM_TELEMETRY": "False", "LITELLM_MASTER_KEY": key}
    with _serving([program, "--config", config, "--host", "127.0.0.1", "--port", "{port}"], env) as server:
        yield replace(server, headers={"Authorization": f"Bearer {key}"})


@contextmanager
def portkey(script: Path, mock: Server) -> Iterator[Server]:
    if any(name != "lo" and state.isup for name, state in psutil.net_if_stats().items()):
        raise SystemExit(
            "Portkey listens on every interface. Run this inside `unshare -n`, as benchmarks/README.md does."
        )
    headers = {
        "x-portkey-provider": "openai",
        "x-portkey-custom-host": f"{mock.url}/v1",
        "Authorization": "Bearer none",
    }
    with _serving(["node", script, "--headless", "--port={port}"]) as server:
        yield replace(server, headers=headers)
