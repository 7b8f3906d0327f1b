"""semantic-router's side of `benchmarks.routing`, run in an environment of its own around the hub's encoder.

Each line of its input is a JSON list of messages. It answers with a line of their routes, and the time that they took.
"""

import asyncio
import json
import os
import random
import sys
import time
from collections import defaultdict
from pathlib import Path
from types import ModuleType
from typing import Any

# Or importing it would fetch these from the internet.
os.environ.update(
    LITELLM_LOCAL_MODEL_COST_MAP="True",
    LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS="True",
    LITELLM_LOCAL_BLOG_POSTS="True",
    LITELLM_TELEMETRY="False",
)

from semantic_router import Route
from semantic_router.encoders import DenseEncoder
from semantic_router.routers import IndexedRouter

# The encoder needs only `agents.support.text`. The package's `__init__` imports libraries that this environment lacks.
sys.modules["agents"] = ModuleType("agents")
sys.modules["agents"].__path__ = [str(Path(__file__).parents[1] / "agents")]

from routing.classify.encoder import Encoder  # noqa: E402


async def serve(encoder: Encoder, training: list[dict[str, Any]]) -> None:
    class SameEncoder(DenseEncoder):
        def __call__(self, docs: list[Any]) -> list[list[float]]:
            return [encoder.encode(doc).tolist() for doc in docs]

        async def acall(self, docs: list[Any]) -> list[list[float]]:
            return self(docs)

    def build(rows: list[dict[str, Any]], **options: Any) -> Any:
        utterances = defaultdict(list)
        for row in rows:
            utterances[row["label"]].append(row["text"])
        routes = [Route(name=name, utterances=texts) for name, texts in utterances.items()]
        return IndexedRouter(SameEncoder(name="hub"), routes, aggregation="sum", confidence_threshold=0.5, **options)

    # Its best setting of those tried: calibrate on a quarter of the examples, then route with all of them.
    shuffled = random.Random(0).sample(training, len(training))
    held, rest = shuffled[: len(shuffled) // 4], shuffled[len(shuffled) // 4 :]
    calibrating = build(rest)
    await calibrating.afit([row["text"] for row in held], [row["label"] for row in held])
    router = build(training, calibrator=calibrating.calibrator)
    await router.acall("warm up")

    for line in sys.stdin:
        texts = json.loads(line)
        started = time.perf_counter()
        picks = [(await router.acall(text)).name or "fallback" for text in texts]
        print(json.dumps({"picks": picks, "ms": (time.perf_counter() - started) * 1000}), flush=True)


if __name__ == "__main__":
    name, path = sys.argv[1:]
    asyncio.run(serve(Encoder(name), [json.loads(line) for line in Path(path).read_text().splitlines()]))
