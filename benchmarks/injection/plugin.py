"""Registers AgentDojo's tools in the hub, a set for each agent. A call is passed on to that agent's environment."""

import json
import os
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any

import aiohttp

from agents import Refusal
from agents.tools.registry import plugin_tools
from benchmarks.injection import classing


def _passed_on_to(url: str) -> Callable[..., Awaitable[Any]]:
    async def call(**args: Any) -> Any:
        async with aiohttp.request("POST", url, json=args) as response:
            outcome = await response.json()
        if outcome["error"]:
            raise Refusal(outcome["error"])
        return outcome["result"]

    return call


for tool in json.loads(Path(os.environ["BENCHMARK_TOOLS"]).read_text()):
    plugin_tools.register(
        tool["granted_as"],
        _passed_on_to(tool["url"]),
        tool["schema"],
        description=tool["description"],
        side_effects=classing.has_side_effects(tool["name"]),
        outward=classing.is_outward(tool["name"]),
        trusted=tool["trusted"],
    )
