"""Twenty files of 20 MB are sent at once, beside a bystander.

.venv/bin/python -m benchmarks.uploads DATA
"""

import argparse
import asyncio
import base64
import json
import os
import time
from collections.abc import AsyncIterator
from pathlib import Path

import aiohttp
import numpy as np

from agents.files import MAX_FILE_BYTES
from benchmarks.load.bystander import Scene, latencies_during, scene

UPLOADS = 20
ROUNDS = 3
QUIET_SECONDS = 15
_PIECE_BYTES = 2**18


async def upload(session: aiohttp.ClientSession, stage: Scene, body: bytes) -> None:
    async def pieces() -> AsyncIterator[bytes]:
        for start in range(0, len(body), _PIECE_BYTES):
            yield body[start : start + _PIECE_BYTES]
            await asyncio.sleep(0)  # the bystander shares this loop

    headers = {"Authorization": f"Bearer {stage.key}", "Content-Length": str(len(body))}
    async with session.post(f"{stage.hub.url}/api/chat", data=pieces(), headers=headers) as response:
        reply = await response.json()
    if reply.get("response") != f"{MAX_FILE_BYTES} bytes":
        raise SystemExit(f"The agent did not get the file: {reply}")


async def watch_memory(stage: Scene, seen: list[int]) -> None:
    while True:
        seen.append(stage.hub.process.memory_info().rss >> 20)
        await asyncio.sleep(0.01)


async def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds clinc10")
    file = {"name": "scan.bin", "data": base64.b64encode(os.urandom(MAX_FILE_BYTES)).decode()}
    body = json.dumps({"agent": "echo", "files": [file]}).encode()
    with scene(parser.parse_args().data) as stage:
        async with aiohttp.ClientSession() as session:
            await latencies_during(session, stage.hub, asyncio.sleep(1))
            quiet = await latencies_during(session, stage.hub, asyncio.sleep(QUIET_SECONDS))
            megabytes: list[int] = []
            watching = asyncio.create_task(watch_memory(stage, megabytes))
            beside = []
            started = time.perf_counter()
            for _ in range(ROUNDS):
                uploads = asyncio.gather(*(upload(session, stage, body) for _ in range(UPLOADS)))
                beside += await latencies_during(session, stage.hub, uploads)
            seconds = (time.perf_counter() - started) / ROUNDS
            watching.cancel()
    print(json.dumps({"seconds": round(seconds, 1), "mb_before": megabytes[0], "mb_at_most": max(megabytes)}))
    for percent in (50, 99, 100):
        alone, crowded = (round(1000 * float(np.percentile(each, percent))) for each in (quiet, beside))
        print(json.dumps({"bystander": f"p{percent}", "quiet_ms": alone, "beside_ms": crowded}))


if __name__ == "__main__":
    asyncio.run(main())
