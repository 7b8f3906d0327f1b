"""Sends odd shapes of every input at one and ten times the size, beside a bystander.

benchmarks/README.md has the command and the method.
"""

import argparse
import asyncio
import json
from pathlib import Path
from typing import Any

import aiohttp
import numpy as np

from benchmarks.load.bystander import Scene, ask, latencies_during, scene
from benchmarks.load.client import sign_in
from benchmarks.load.shapes import SHAPES, SOCKET, Shape

REPEATS = 5
# The machine's speed drifts, so the bystander is also timed alone before each shape, once the last has settled.
SETTLE_SECONDS = 1
QUIET_SECONDS = 1
BESIDE_SECONDS = 2


class OddCaller:
    def __init__(self, session: aiohttp.ClientSession, stage: Scene) -> None:
        self._session = session
        self._stage = stage

    async def send(self, shape: Shape, body: bytes) -> int | str:
        """Returns the status, or for the chat the kind of its last frame."""
        url = self._stage.hub.url
        if shape.path == SOCKET:
            async with self._session.ws_connect(url + SOCKET, origin=url, max_msg_size=0) as socket:
                await socket.send_str(body.decode())
                while (kind := (await socket.receive_json())["type"]) not in ("done", "error"):
                    pass
                return str(kind)
        key = self._stage.spent_key if shape.is_over_limit else self._stage.key
        headers = {"Authorization": f"Bearer {key}", "Content-Type": "application/json"}
        async with self._session.post(url + shape.path, data=body, headers=headers) as response:
            await response.read()
            return response.status

    async def repeat(self, shape: Shape, body: bytes, seconds: float) -> None:
        until = asyncio.get_running_loop().time() + seconds
        while asyncio.get_running_loop().time() < until:
            await self.send(shape, body)


async def measure(session: aiohttp.ClientSession, stage: Scene, shape: Shape) -> tuple[dict[str, Any], list[float]]:
    hub, caller = stage.hub, OddCaller(session, stage)
    row: dict[str, Any] = {}
    for size in (1, 10):
        body = json.dumps(shape.body(size), separators=(",", ":"), ensure_ascii=False).encode()
        row["result"] = await caller.send(shape, body)
        await ask(session, hub, "stall")
        cpu = hub.cpu_seconds()
        for _ in range(REPEATS):
            await caller.send(shape, body)
        row[f"cpu_ms_at_{size}"] = round(1000 * (hub.cpu_seconds() - cpu) / REPEATS)
        row["longest_stall_ms"] = round(1000 * float(await ask(session, hub, "stall")))
    latencies = await latencies_during(session, hub, caller.repeat(shape, body, BESIDE_SECONDS))
    row["bystander_worst_ms"] = round(1000 * max(latencies))
    return row, latencies


async def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds clinc10")
    parser.add_argument("--only", nargs="+", choices=SHAPES, default=list(SHAPES), metavar="SHAPE")
    arguments = parser.parse_args()
    with scene(arguments.data) as stage:
        async with aiohttp.ClientSession(cookie_jar=aiohttp.CookieJar(unsafe=True)) as session:
            await sign_in(session, stage.hub)
            await OddCaller(session, stage).send(Shape("/api/route", str, is_over_limit=True), b'{"message": "Hi"}')
            await ask(session, stage.hub, "stall")
            quiet, beside = [], []
            for name in arguments.only:
                await latencies_during(session, stage.hub, asyncio.sleep(SETTLE_SECONDS))
                quiet += await latencies_during(session, stage.hub, asyncio.sleep(QUIET_SECONDS))
                row, latencies = await measure(session, stage, SHAPES[name])
                beside += latencies
                print(json.dumps({"shape": name, **row}), flush=True)
    for percent in (50, 99):
        alone, crowded = (1000 * float(np.percentile(each, percent)) for each in (quiet, beside))
        figures = {"quiet_ms": round(alone), "beside_ms": round(crowded), "ratio": round(crowded / alone, 1)}
        print(json.dumps({"bystander": f"p{percent}", **figures}))


if __name__ == "__main__":
    asyncio.run(main())
