"""How one hub bears many streams, many agents, a long log and a long run, and what a second worker adds.

benchmarks/README.md has the command and the method.
"""

import argparse
import asyncio
import json
import resource
import statistics
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from benchmarks.load import servers
from benchmarks.load.client import Run, messages, send
from benchmarks.load.long_log import lengthen
from benchmarks.load.servers import NAMED, Hub, Server

ROUNDS = 5


@dataclass
class Bench:
    folder: Path
    mock: Server
    examples: Path
    texts: Iterator[str]
    cluster: dict[str, str]

    def hub(self, name: str, idle_agents: int = 0, **env: str) -> Hub:
        return Hub(self.folder / name, self.mock, self.examples, idle_agents, **env)

    async def streams(self) -> Any:
        """1,000 replies at once, each of 50 chunks half a second apart."""
        with self.hub("streams").serving() as hub:
            idle = hub.megabytes()
            sending = asyncio.create_task(send([hub], self.texts, 1000, at_once=1000, stream=True, pause=0.5))
            samples = []
            while not (await asyncio.wait([sending], timeout=0.5))[0]:
                samples.append((hub.megabytes(), hub.process.num_threads(), hub.process.num_fds()))
        peaks = dict(zip(("peak_mb", "threads", "open_files"), map(max, zip(*samples, strict=True)), strict=True))
        return {"idle_mb": idle, **peaks, "errors": sending.result().errors}

    async def agents(self) -> Any:
        with self.hub("ten").serving() as ten, self.hub("hundred", idle_agents=90).serving() as hundred:
            return {model: await self._cpu_ratio([ten], [hundred], model) for model in (NAMED, "auto")}

    async def log(self) -> Any:
        with (long := self.hub("long")).serving() as hub:
            await send([hub], self.texts, 50)
        lengthen(self.folder / "long/hub.sqlite3", 1_000_000)
        with self.hub("empty").serving() as empty, long.serving() as full:
            return await self._cpu_ratio([empty], [full])

    async def memory(self) -> Any:
        sizes, errors = [], 0
        with self.hub("memory").serving() as hub:
            for batch in range(24):
                model = NAMED if batch % 5 else "auto"
                errors += (await send([hub], self.texts, 5000, model=model, stream=bool(batch % 2))).errors
                sizes.append(hub.megabytes())
        return {"mb_after_each_5000": sizes, "errors": errors}

    async def workers(self) -> Any:
        if not self.cluster:
            return "needs --database-url and --redis-url"
        hub = self.hub("workers", 0, **self.cluster)
        with hub.serving() as first, hub.serving() as second, self.hub("sqlite").serving() as alone:
            return {
                "SQLite, then PostgreSQL and Redis": await self._cpu_ratio([alone], [first]),
                "one worker, then two": await self._cpu_ratio([first], [first, second]),
            }

    async def _cpu_ratio(self, base: Sequence[Server], other: Sequence[Server], model: str = NAMED) -> Any:
        """The two take turns. Each figure is the second's over the first's, as the median and range of the rounds."""
        pairs: list[list[Run]] = []
        for _ in range(ROUNDS + 1):
            pairs.append([await send(each, self.texts, 600, model=model) for each in (base, other)])
        figures: dict[str, Any] = {"errors": sum(run.errors for pair in pairs for run in pair)}
        for figure in ("cpu_ms", "per_second"):
            ratios = [round(getattr(second, figure) / getattr(first, figure), 2) for first, second in pairs[1:]]
            figures[figure] = [statistics.median(ratios), min(ratios), max(ratios)]
        return figures


async def main() -> None:
    parts = ("streams", "agents", "log", "memory", "workers")
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds clinc10")
    parser.add_argument("--only", choices=parts, nargs="+", default=parts)
    parser.add_argument("--database-url", help="an empty PostgreSQL database")
    parser.add_argument("--redis-url")
    arguments = parser.parse_args()
    cluster = {"DATABASE_URL": arguments.database_url, "REDIS_URL": arguments.redis_url, "DJANGO_SECRET_KEY": "any"}
    resource.setrlimit(resource.RLIMIT_NOFILE, (4096, resource.getrlimit(resource.RLIMIT_NOFILE)[1]))
    with ExitStack() as stack:
        bench = Bench(
            Path(stack.enter_context(tempfile.TemporaryDirectory())),
            stack.enter_context(servers.upstream()),
            arguments.data / "clinc10/train30.jsonl",
            messages(arguments.data / "clinc10/test.jsonl"),
            cluster if all(cluster.values()) else {},
        )
        for part in arguments.only:
            print(json.dumps({part: await getattr(bench, part)()}), flush=True)


if __name__ == "__main__":
    asyncio.run(main())
