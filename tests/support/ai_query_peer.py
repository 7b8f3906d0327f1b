"""ai-query itself, in its own environment: `serve PORT`, or `call URL KEY ID MESSAGE`."""

import asyncio
import json
import sys

from ai_query import HTTPTransport
from ai_query.agents import Agent, AgentServer


class Counter(Agent):
    turns = 0

    async def stream(self, message, **options):
        self.turns += 1
        yield f"turn {self.turns}"
        yield f": {message}"


async def call(url, key, agent_id, message):
    transport = HTTPTransport(url, headers={"Authorization": f"Bearer {key}"})
    print(
        json.dumps(
            [await transport.chat(agent_id, message), [each async for each in transport.stream(agent_id, message)]]
        )
    )


if sys.argv[1] == "serve":
    AgentServer(Counter).serve("127.0.0.1", int(sys.argv[2]))
else:
    asyncio.run(call(*sys.argv[2:]))
