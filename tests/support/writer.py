"""Scripts for the model that drafts examples."""

import json

from tests.support.upstream import say


def wrote(*examples, near_misses=()):
    return say(json.dumps({"examples": examples, "near_misses": near_misses}))


def by_agent(**scripts):
    """Requests for several agents arrive in any order, so each has its own responses. The last one repeats."""

    async def respond(request):
        script = scripts[asked_for(await request.json())]
        return await (script.pop(0) if len(script) > 1 else script[0])(request)

    return respond


def asked_for(body):
    return json.loads(body["messages"][-1]["content"])["write_for"]
