"""A router model that goes by the words of the message, and a hub that learns from it without the usual pauses."""

import asyncio
import json

from agents.support import database
from routing.models import LearnedExample
from tests.support.upstream import say


def teacher(confidence=0.9, **agents_by_word):
    async def respond(request):
        body = await request.json()
        message = json.loads(body["messages"][-1]["content"])["message"].lower()
        offered = body["response_format"]["json_schema"]["schema"]["properties"]["agent"]["enum"]
        chosen = [agent for word, agent in agents_by_word.items() if word in message and agent in offered]
        answer = {"reasoning": "It suits.", "agent": [*chosen, "fallback"][0], "confidence": confidence}
        return await say(json.dumps(answer))(request)

    return respond


async def caught_up(hub):
    """Waits until every verdict has been weighed, and the model that serves has all that was learned."""
    services = hub.services
    async with asyncio.timeout(20):
        await services.background.wait(20)
        while await database.run(LearnedExample.objects.filter(status="waiting").exists):
            await asyncio.sleep(0.02)
        await services.config.refresh()
        while not services.trainer.is_trained_on(hub.snapshot.examples):
            await asyncio.sleep(0.02)
