"""A hub with `plugin.py` loaded, and a caller who sends it ordinary messages while another sends odd ones."""

import asyncio
import json
import time
from collections.abc import Awaitable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import aiohttp

from benchmarks.load import servers
from benchmarks.load.servers import LLM, NAMED, Server

PAUSE_SECONDS = 0.02
_AGENTS = [
    {"name": "stall", "kind": "python", "routed": False},
    {"name": "echo", "kind": "python", "routed": False, "accepts": ["*/*"]},
    {"name": "patterned", "kind": "python", "target": "echo", "routed": False, "pattern": "(a|aa)+"},
    {"name": "keyworded", **LLM, "keywords": [f"code{number}" for number in range(5000)]},
    # With one of these, more of a history is routed.
    {"name": "discreet", **LLM, "private": True, "keywords": ["payslip"]},
]


@dataclass(frozen=True)
class Scene:
    # Its own key is the bystander's.
    hub: Server
    # For the other caller: a key with room and tools, and one that has had its one request of the day.
    key: str
    spent_key: str


@contextmanager
def scene(data: Path) -> Iterator[Scene]:
    with TemporaryDirectory() as folder, servers.upstream() as mock:
        env = {"HUB_PLUGINS": "benchmarks.load.plugin", "HUB_RATE_LIMIT": "100000/minute", "HUB_LOG_LEVEL": "ERROR"}
        hub = servers.Hub(Path(folder), mock, data / "clinc10/train30.jsonl", 0, **env)
        more = Path(folder, "more.json")
        more.write_text(json.dumps({"agents": _AGENTS}))
        hub.run("apply", str(more))
        key = hub.run("keys", "create", "odd", "--tools", "total,rows,distinct,coded")
        spent_key = hub.run("keys", "create", "spent", "--rate", "1/day")
        with hub.serving() as server:
            yield Scene(server, key, spent_key)


async def ask(session: aiohttp.ClientSession, hub: Server, agent: str) -> str:
    body = {"message": "Hello there", "agent": agent}
    async with session.post(f"{hub.url}/api/chat", json=body, headers=hub.headers, raise_for_status=True) as response:
        return str((await response.json())["response"])


async def latencies_during(session: aiohttp.ClientSession, hub: Server, work: Awaitable[object]) -> list[float]:
    working = asyncio.ensure_future(work)
    latencies = []
    while not working.done():
        started = time.perf_counter()
        await ask(session, hub, NAMED)
        latencies.append(time.perf_counter() - started)
        await asyncio.sleep(PAUSE_SECONDS)
    await working
    return latencies
