"""The real server and Chromium: start-up, idle memory, pages over a long log, and the feed under load.

    .venv/bin/python -m benchmarks.console [--decisions 1000000]

Each page is timed on a nearly empty log and again on the long one, in the same run. Needs Linux, for the memory.
"""

import argparse
import asyncio
import json
import os
import re
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import aiohttp
from playwright.sync_api import Page, sync_playwright

from benchmarks import scratch  # noqa: F401  # isort: skip
from django.db import connection

from benchmarks.load.long_log import lengthen
from hubsite.boot import setup
from routing.models import Decision, Key, Rollup
from routing.stats.rollups import DAY, HOUR, MINUTE

PAGES = {
    "/dashboard/": "#feed tr",
    "/dashboard/?period=7d": "#feed tr",
    "/decisions/": "td",
    "/decisions/?outcome=failed": ".empty",
    "/decisions/?q=absent": ".empty",
    "/decisions/?q=poem+rain": "td",
    "/decisions/?q=poem+fan": ".empty",
    "/spend/": "h1",
    "/dashboard/agents/orders/": "h1",
}
MESSAGES = ["Where is B22?", "What is 6 times 7?", "Is the fan on?", "Hello", "Write a poem about rain"]
FEED_RATE, FEED_SECONDS = 200, 10
WATCH_FRAMES = """() => { window.gaps = []; let last = performance.now();
    (function frame(now) { gaps.push(now - last); last = now; requestAnimationFrame(frame) })(last) }"""


@contextmanager
def serving() -> Iterator[tuple[str, str, dict[str, float]]]:
    started, command = time.perf_counter(), [sys.executable, "manage.py", "serve", "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as server:
        assert server.stdout
        link = next(line.strip() for line in server.stdout if "/signin/" in line)
        seconds = time.perf_counter() - started
        time.sleep(2)
        kilobytes = re.findall(r"VmRSS:\s+(\d+)", Path(f"/proc/{server.pid}/status").read_text())[0]
        try:
            yield (
                link.partition("/signin")[0],
                link,
                {"ready_seconds": round(seconds, 1), "idle_mb": int(kilobytes) // 1024},
            )
        finally:
            server.terminate()


async def send(url: str, key: str, bodies: list[dict[str, str]], rate: float) -> float:
    """Returns the rate that was reached."""
    async with aiohttp.ClientSession(headers={"Authorization": f"Bearer {key}"}, raise_for_status=True) as session:

        async def one(at: int, body: dict[str, str]) -> None:
            await asyncio.sleep(at / rate)
            async with session.post(f"{url}/api/chat", json=body) as response:
                await response.read()

        started = time.perf_counter()
        await asyncio.gather(*(one(at, body) for at, body in enumerate(bodies)))
        return len(bodies) / (time.perf_counter() - started)


def lengthen_log(count: int) -> None:
    """Copies of the real decisions, spread over 30 days, with a rollup in every bucket as those days would leave."""
    lengthen(connection.settings_dict["NAME"], count)
    counts = Rollup.objects.filter(seconds=DAY).values_list("counts", flat=True)[0]
    now = int(time.time())
    buckets = [
        (size, now - now % size - size * back)
        for size, kept in ((MINUTE, 120), (HOUR, 192), (DAY, 30))
        for back in range(kept)
    ]
    Rollup.objects.bulk_create(
        [Rollup(seconds=size, start=start, counts=counts) for size, start in buckets], ignore_conflicts=True
    )


def load_ms(page: Page, url: str) -> dict[str, int]:
    """From the start of navigation until the data is on the page. The median of five."""

    def once(path: str) -> float:
        page.goto(url + path, wait_until="commit")
        ready = page.wait_for_function(
            "selector => document.querySelector(selector) && performance.now()", arg=PAGES[path]
        )
        return float(ready.json_value())

    return {path: round(statistics.median(once(path) for _ in range(5))) for path in PAGES}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--decisions", type=int, default=1_000_000)
    count = parser.parse_args().decisions
    os.environ["HUB_RATE_LIMIT"] = "100000/minute"
    setup.prepare()
    key = Key(name="benchmark").issue()
    with serving():  # the cold start, which stores the examples' vectors
        pass
    with serving() as (url, link, warm), sync_playwright() as playwright, ThreadPoolExecutor() as aside:
        result: dict[str, Any] = {"warm start": warm}
        browser = shutil.which("chromium") or shutil.which("chromium-headless-shell")
        page = playwright.chromium.launch(executable_path=browser).new_page()
        page.set_default_timeout(300_000)  # a search may have to read the whole log from disk
        page.goto(link)
        page.get_by_role("button", name="Sign in").click()
        page.wait_for_url(f"{url}/")
        aside.submit(asyncio.run, send(url, key, [{"message": text} for text in MESSAGES * 50], 50)).result()
        time.sleep(2)
        result["short log, ms"] = short = load_ms(page, url)
        aside.submit(lengthen_log, count).result()
        result["decisions"] = aside.submit(Decision.objects.count).result()
        result["long log, ms"] = long = load_ms(page, url)
        result["ratio"] = {path: round(long[path] / short[path], 1) for path in PAGES}

        page.goto(f"{url}/dashboard/")
        page.evaluate(WATCH_FRAMES)
        bodies = [{"message": f"Hello {n}", "agent": "fallback"} for n in range(FEED_RATE * FEED_SECONDS)]
        rate = aside.submit(asyncio.run, send(url, key, bodies, FEED_RATE)).result()
        gaps = sorted(page.evaluate("gaps"))
        result["feed"] = {
            "per_second": round(rate),
            "frame_ms_p50_p95_max": [round(gaps[int(len(gaps) * q)]) for q in (0.5, 0.95, 0.9999)],
        }
    print(json.dumps(result, indent=2))


if __name__ == "__main__":
    main()
