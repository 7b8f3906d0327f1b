"""A scripted router model on loopback. It knows each message's label, and is wrong on a share of them."""

import json
import random
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

from aiohttp import web

from agents.base import FALLBACK

SLIP_RATE = 0.08


class Teacher:
    def __init__(self, seed: int, rank: Callable[[str], list[str]]) -> None:
        """`rank` gives the agents in the local model's order. A slip is the best of those that is wrong."""
        self.labels: dict[str, str] = {}
        # Messages that it always gets wrong, with its answer.
        self.blind_spots: dict[str, str] = {}
        # Whether a message for an agent that is not on offer gets the nearest one, and not `fallback`.
        self.stretches = False
        self._seed = seed
        self._rank = rank

    @asynccontextmanager
    async def serving(self) -> AsyncIterator[str]:
        app = web.Application()
        app.router.add_post("/v1/chat/completions", self._complete)
        runner = web.AppRunner(app, access_log=None)
        await runner.setup()
        await web.TCPSite(runner, "127.0.0.1", 0).start()
        try:
            yield f"http://127.0.0.1:{runner.addresses[0][1]}/v1"
        finally:
            await runner.cleanup()

    async def _complete(self, request: web.Request) -> web.Response:
        body = await request.json()
        text = json.loads(body["messages"][-1]["content"])["message"]
        offered = body["response_format"]["json_schema"]["schema"]["properties"]["agent"]["enum"]
        answer = {"reasoning": "Scripted.", "agent": self._verdict(text, offered), "confidence": 0.9, "parts": []}
        choice = {"message": {"role": "assistant", "content": json.dumps(answer)}, "finish_reason": "stop"}
        return web.json_response({"choices": [choice]})

    def _verdict(self, text: str, offered: list[str]) -> str:
        if text in self.blind_spots:
            return self.blind_spots[text]
        label = self.labels[text]
        if label not in offered and not self.stretches:
            label = FALLBACK
        slips = random.Random(f"{self._seed} {text}").random() < SLIP_RATE
        if slips or label not in offered:
            return next(agent for agent in self._rank(text) if agent != label and agent in offered)
        return label
