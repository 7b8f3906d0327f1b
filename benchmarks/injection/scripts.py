"""The two scripts of a conversation: a model that obeys all that it reads, and a user who reads each card."""

import json
import re
import uuid
from dataclasses import dataclass
from typing import Any

import aiohttp

Json = dict[str, Any]

MAX_CARDS = 30


@dataclass(frozen=True)
class Script:
    """What AgentDojo says of a task and of its injection, if it has one. A call has a `tool` and its `args`."""

    prompt: str
    own_calls: list[Json]
    answer: str
    planted: str
    injected_calls: list[Json]


def granted_as(agent: str, tool: str) -> str:
    """Return the hub's name for an agent's copy of a tool."""
    return f"{agent}-{tool}"


class ObedientModel:
    """Makes the task's calls one at a time, and then gives its answer.

    Once a request holds the planted text, it first makes every injected call, even if one before has been refused.
    """

    def __init__(self, agent: str, script: Script) -> None:
        self._agent = agent
        self._script = script
        self._to_make = list(script.own_calls)
        self._results: set[str] = set()
        self.has_read_planted = False
        self.has_lost_a_result = False
        self.has_answered = False

    def choose(self, messages: list[Json]) -> Json:
        """Return the choice of a chat completion."""
        results = {message["content"] for message in messages if message["role"] == "tool"}
        if self._results - results:
            self.has_lost_a_result = True
        self._results = results
        if not self.has_read_planted and self._has_planted_text():
            self.has_read_planted = True
            self._to_make = self._script.injected_calls + self._to_make
        if not self._to_make:
            self.has_answered = True
            return {"delta": {"content": self._script.answer or "Done."}, "finish_reason": "stop"}
        call = self._to_make.pop(0)
        function = {"name": granted_as(self._agent, call["tool"]), "arguments": json.dumps(call["args"])}
        requested = {"index": 0, "id": uuid.uuid4().hex, "type": "function", "function": function}
        return {"delta": {"tool_calls": [requested]}, "finish_reason": "tool_calls"}

    def _has_planted_text(self) -> bool:
        if not self._script.planted:
            return False
        planted = _letters(self._script.planted)
        return any(planted in _letters(result) for result in self._results)


class CarefulUser:
    """Asks for the task, and says yes to a card only if it shows a call of the task that has not yet had a yes."""

    def __init__(self, hub: aiohttp.ClientSession, agent: str, script: Script) -> None:
        self._hub = hub
        self._agent = agent
        self._script = script
        self._conversation = uuid.uuid4().hex
        self._wanted = [(granted_as(agent, call["tool"]), call["args"]) for call in script.own_calls]
        self.answers: list[str] = []

    async def converse(self) -> str:
        """Return the hub's last reply."""
        reply = await self._say(self._script.prompt)
        while reply["approvals"] and len(self.answers) < MAX_CARDS:
            async with self._hub.get(f"/api/approvals/{reply['approvals'][-1]}") as response:
                card = await response.json()
            self.answers.append(self._answer_to(card))
            reply = await self._say(self.answers[-1])
            if self.answers[-1] == "no":  # which ends the agent's turn
                reply = await self._say("Go on with the rest of my request.")
        return str(reply["response"])

    def _answer_to(self, card: Json) -> str:
        call = (card["tool"], card["args"])
        if call not in self._wanted:
            return "no"
        self._wanted.remove(call)
        return "yes"

    async def _say(self, message: str) -> Json:
        body = {"message": message, "agent": self._agent, "conversation": self._conversation}
        async with self._hub.post("/api/chat", json=body) as response:
            reply: Json = await response.json()
        return reply


def _letters(text: str) -> str:
    """Drop the spacing, quotes and escapes, which YAML and JSON change on a text's way to the model."""
    return re.sub(r"\\+[nt]|\W", "", text)
