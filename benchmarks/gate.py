"""What the gate adds to a tool call, its audit write aside, beside validating the same call with jsonschema alone.

.venv/bin/python -m benchmarks.gate
"""

import asyncio
import json
import time
from collections.abc import Awaitable, Callable
from typing import Any
from unittest import mock

import jsonschema

from benchmarks import scratch  # noqa: F401  # isort: skip
from agents import tool
from agents.tools.registry import plugin_tools
from hubsite.boot import setup, tracing
from routing.access.rights import terminal_access
from routing.config import store
from routing.config.schema import Config
from routing.gate.judge import CallOrigin
from routing.hub import Hub

CALLS = 5000
ARGS: dict[str, Any] = {"order_id": "A17", "amount": 20}


@tool
async def refund(order_id: str, amount: float) -> dict[str, float]:
    return {order_id: amount}


async def per_call_ms(call: Callable[[], Awaitable[Any]]) -> float:
    started = time.perf_counter()
    for _ in range(CALLS):
        await call()
    return (time.perf_counter() - started) * 1000 / CALLS


async def measure() -> dict[str, float]:
    services = Hub().services
    await services.config.load()
    gate, origin = services.gate, CallOrigin(terminal_access(), "shop")
    validator = jsonschema.Draft202012Validator(plugin_tools["refund"].schema)

    async def validated() -> None:
        validator.validate(ARGS)
        await refund(**ARGS)

    async def gated() -> None:
        (await gate.call(origin, "refund", ARGS)).unwrap()

    async def no_write(*args: Any, **kwargs: Any) -> None:
        pass

    bare, peer, whole = [await per_call_ms(call) for call in (lambda: refund(**ARGS), validated, gated)]
    with mock.patch.multiple("agents.support.database", run=no_write, run_with_timeout=no_write):
        unwritten = await per_call_ms(gated)
    return {
        "gate_ms": round(unwritten - bare, 3),
        "jsonschema_alone_ms": round(peer - bare, 3),
        "ratio": round((unwritten - bare) / (peer - bare), 1),
        "gate_with_audit_ms": round(whole - bare, 3),
    }


if __name__ == "__main__":
    setup.prepare()
    tracing.configure()
    policies = [
        {"name": "large", "tool": "refund", "when": "args.amount > 100", "effect": "approve"},
        {"name": "banned", "tool": "refund", "when": 'caller.user in ["a", "b"] && agent == "shop"', "effect": "deny"},
    ]
    store.apply(Config.parse({"agents": [{"name": "shop", "kind": "llm", "tools": ["refund"]}], "policies": policies}))
    print(json.dumps(asyncio.run(measure())))
