"""Puts any framework's agent behind the hub's `http` kind. Run it in that framework's own environment.

python any_framework.py 9000
"""

import sys

from aiohttp import web


async def answer(message: str, thread: str) -> str:
    """Replace this with your agent. With LangGraph, for one:

    state = await graph.ainvoke({"messages": [("user", message)]}, {"configurable": {"thread_id": thread}})
    return state["messages"][-1].content
    """
    return f"You said: {message}"


async def chat(request: web.Request) -> web.Response:
    # The id is different for each conversation, so it can key the agent's own memory.
    body = await request.json()
    return web.json_response({"response": await answer(body["message"], thread=request.match_info["id"])})


if __name__ == "__main__":
    app = web.Application()
    app.router.add_post("/agent/{id}", chat)
    web.run_app(app, host="127.0.0.1", port=int(sys.argv[1]))
