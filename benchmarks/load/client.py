"""Sends chat completions, checks every reply, and measures the servers meanwhile."""

import asyncio
import itertools
import json
import random
import re
import time
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, field
from pathlib import Path

import aiohttp

from benchmarks.load.servers import NAMED, Server
from benchmarks.load.upstream import REPLY

DASHBOARDS = 10
_CONTENT = re.compile(rb'"content": ?"([^"]*)"')


def messages(labelled: Path) -> Iterator[str]:
    """Real messages, each with a number that makes it unlike any other."""
    texts = [json.loads(line)["text"] for line in labelled.read_text().splitlines()]
    random.Random(0).shuffle(texts)
    return (f"{text} {number}" for number, text in enumerate(itertools.cycle(texts)))


@dataclass
class Run:
    latencies: list[float] = field(default_factory=list)
    first_tokens: list[float] = field(default_factory=list)
    errors: int = 0
    seconds: float = 0
    cpu_seconds: float = 0

    @property
    def cpu_ms(self) -> float:
        return 1000 * self.cpu_seconds / (len(self.latencies) + self.errors)

    @property
    def per_second(self) -> float:
        return len(self.latencies) / self.seconds


async def send(
    servers: Sequence[Server],
    texts: Iterator[str],
    count: int,
    *,
    at_once: int = 32,
    model: str = NAMED,
    stream: bool = False,
    pause: float = 0,
) -> Run:
    """A closed loop: each of `at_once` clients sends its next message when it has its reply."""
    run, remaining = Run(), itertools.islice(texts, count)

    async def client(server: Server) -> None:
        for text in remaining:
            message = {"role": "user", "content": f"{text} pause={pause}" if pause else text}
            body = {"model": model, "messages": [message], "stream": stream}
            try:
                await _exchange(session, server, body, run)
            except (aiohttp.ClientError, ValueError):
                run.errors += 1

    async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0), raise_for_status=True) as session:
        cpu, started = sum(server.cpu_seconds() for server in servers), time.perf_counter()
        await asyncio.gather(*map(client, itertools.islice(itertools.cycle(servers), at_once)))
        run.seconds = time.perf_counter() - started
        await asyncio.sleep(1.2)  # what a server puts off, such as counting decisions, is its cost too
        run.cpu_seconds = sum(server.cpu_seconds() for server in servers) - cpu
    return run


async def _exchange(session: aiohttp.ClientSession, server: Server, body: object, run: Run) -> None:
    started, first_token, received = time.perf_counter(), 0.0, b""
    async with session.post(f"{server.url}/v1/chat/completions", json=body, headers=server.headers) as response:
        async for data in response.content.iter_any():
            received += data
            if not first_token and b"word0" in received:
                first_token = time.perf_counter() - started
    latency = time.perf_counter() - started
    if not b"".join(_CONTENT.findall(received)).startswith(REPLY.encode()):
        raise ValueError("a wrong reply")
    run.latencies.append(latency)
    run.first_tokens.append(first_token)


async def sign_in(session: aiohttp.ClientSession, hub: Server) -> None:
    """Opens the hub's sign-in link, and presses its button."""
    async with session.get(hub.sign_in, raise_for_status=True) as page:
        form = {"csrfmiddlewaretoken": page.cookies["hub_csrf"].value}
    async with session.post(hub.sign_in, data=form, raise_for_status=True):
        pass


@asynccontextmanager
async def dashboards(hub: Server) -> AsyncIterator[None]:
    """Keeps staff's websockets open, and reads all that they are sent."""

    async def read(socket: aiohttp.ClientWebSocketResponse) -> None:
        async for _ in socket:
            pass

    async with aiohttp.ClientSession(cookie_jar=aiohttp.CookieJar(unsafe=True)) as session, AsyncExitStack() as stack:
        await sign_in(session, hub)
        readers = []
        for _ in range(DASHBOARDS):
            socket = await stack.enter_async_context(session.ws_connect(f"{hub.url}/ws/dashboard/", origin=hub.url))
            readers.append(asyncio.create_task(read(socket)))
        yield
        if any(reader.done() for reader in readers):
            raise SystemExit("A dashboard was cut off, so the hub did less work than it should have")
