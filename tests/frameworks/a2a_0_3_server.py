"""An agent on version 0.3 of the official SDK: `python a2a_0_3_server.py streamed|whole PORT`."""

import sys

import uvicorn
from a2a import types, utils
from a2a.server.agent_execution import AgentExecutor
from a2a.server.apps import A2AStarletteApplication
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.tasks import InMemoryTaskStore, TaskUpdater


def parts(text):
    return [types.Part(root=types.TextPart(text=text))]


class Booker(AgentExecutor):
    async def execute(self, context, queue):
        text = context.get_user_input()
        task = context.current_task or utils.new_task(context.message)
        updater = TaskUpdater(queue, task.id, task.context_id)
        if context.current_task:
            await updater.add_artifact(parts("Booked "), "booking")
            await updater.add_artifact(parts(f"for {text}"), "booking", append=True)
            await updater.complete(updater.new_agent_message(parts(f"Booked for {text}")))
            return
        await queue.enqueue_event(task)
        if text == "fail":
            await updater.failed()
            return
        await updater.add_artifact(parts("There is a table."), "offer")
        await updater.requires_input(updater.new_agent_message(parts("For when?")), final=True)

    async def cancel(self, context, queue):
        raise NotImplementedError


if __name__ == "__main__":
    mode, port = sys.argv[1:]
    card = types.AgentCard(
        name="Booker",
        description="Books tables",
        version="1",
        url=f"http://localhost:{port}/",
        capabilities=types.AgentCapabilities(streaming=mode == "streamed"),
        default_input_modes=["text"],
        default_output_modes=["text"],
        skills=[],
    )
    app = A2AStarletteApplication(card, DefaultRequestHandler(Booker(), InMemoryTaskStore())).build()
    uvicorn.run(app, host="127.0.0.1", port=int(port), log_level="critical")
