"""The hub beside LiteLLM's proxy and Portkey's gateway, in one run against one mock provider.

benchmarks/README.md has the command and the method.
"""

import argparse
import asyncio
import json
import statistics
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.load import servers
from benchmarks.load.client import Run, dashboards, messages, send
from benchmarks.load.servers import NAMED, Server

ROUNDS = 3
SECONDS = 5
ALONE = 200
MODES: dict[str, dict[str, Any]] = {
    "unstreamed": {},
    "streamed": {"stream": True},
    "streamed, 10 ms apart": {"stream": True, "pause": 0.01},
}


async def compare(targets: dict[str, tuple[Server, str]], mock: Server, texts: Iterator[str], mode: str) -> Any:
    """The targets take turns, so that a noisy spell does not fall on one of them."""
    options, loaded = MODES[mode], {name: list[Run]() for name in targets}
    counts = {}
    for name, (server, model) in targets.items():
        warm_up = await send([server], texts, 128, model=model, **options)
        counts[name] = max(128, int(warm_up.per_second * SECONDS))
    for _ in range(ROUNDS):
        for name, (server, model) in targets.items():
            loaded[name].append(await send([server], texts, counts[name], model=model, **options))
    table = {name: _under_load(runs) | {"mb": targets[name][0].megabytes()} for name, runs in loaded.items()}
    if "pause" not in options:
        direct = await send([mock], texts, ALONE, at_once=1, **options)
        for name, (server, model) in targets.items():
            table[name] |= _added(await send([server], texts, ALONE, at_once=1, model=model, **options), direct)
    for peer in targets.keys() & {"litellm", "portkey"}:
        for name in targets.keys() - {"litellm", "portkey"} if not table[peer]["errors"] else ():
            ratios = [theirs.cpu_ms / ours.cpu_ms for theirs, ours in zip(loaded[peer], loaded[name], strict=True)]
            table[name][f"{peer}_cpu_over_this"] = sorted(round(ratio, 2) for ratio in ratios)
    return table


def _under_load(runs: list[Run]) -> dict[str, Any]:
    return {
        "cpu_ms": round(statistics.median(run.cpu_ms for run in runs), 2),
        "per_second": round(statistics.median(run.per_second for run in runs)),
        "errors": sum(run.errors for run in runs),
    }


def _added(run: Run, direct: Run) -> dict[str, float]:
    def more(through: list[float], straight: list[float], percent: int) -> float:
        return round(1000 * float(np.percentile(through, percent) - np.percentile(straight, percent)), 1)

    if run.errors:
        return {}
    return {
        "added_p50_ms": more(run.latencies, direct.latencies, 50),
        "added_p99_ms": more(run.latencies, direct.latencies, 99),
        "added_first_token_ms": more(run.first_tokens, direct.first_tokens, 50),
    }


async def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds clinc10")
    parser.add_argument("--litellm", type=Path, help="the litellm program")
    parser.add_argument("--portkey", type=Path, help="the gateway's build/start-server.js")
    arguments = parser.parse_args()
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        mock, targets = stack.enter_context(servers.upstream()), {}
        if arguments.portkey:
            targets["portkey"] = (stack.enter_context(servers.portkey(arguments.portkey, mock)), NAMED)
        if arguments.litellm:
            targets["litellm"] = (stack.enter_context(servers.litellm(arguments.litellm, folder, mock)), NAMED)
        hub = stack.enter_context(servers.Hub(folder, mock, arguments.data / "clinc10/train30.jsonl").serving())
        targets |= {"hub, named": (hub, NAMED), "hub, routed": (hub, "auto")}
        texts = messages(arguments.data / "clinc10/test.jsonl")
        async with dashboards(hub):
            for mode in MODES:
                for name, row in (await compare(targets, mock, texts, mode)).items():
                    print(json.dumps({"mode": mode, "server": name, **row}), flush=True)


if __name__ == "__main__":
    asyncio.run(main())
