"""A real A2A agent, on the official SDK: `python a2a_server.py streamed|whole PORT`."""

import asyncio
import logging
import sys

import uvicorn
from a2a import helpers, types
from a2a.server.agent_execution import AgentExecutor
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.routes import create_agent_card_routes, create_jsonrpc_routes
from a2a.server.tasks import InMemoryTaskStore, TaskUpdater
from starlette.applications import Starlette

seen, cancelled = {}, []


class Translator(AgentExecutor):
    async def execute(self, context, queue):
        text = context.get_user_input()
        seen[context.context_id] = seen.get(context.context_id, 0) + 1
        if text == "count":
            report = f"{seen[context.context_id]} in this context, {len(cancelled)} cancelled"
            await queue.enqueue_event(helpers.new_text_message(report, context_id=context.context_id))
            return
        task = context.current_task or helpers.new_task_from_user_message(context.message)
        if not context.current_task or mode == "streamed":
            await queue.enqueue_event(task)
        updater = TaskUpdater(queue, task.id, task.context_id)

        def note(words):
            return updater.new_agent_message([helpers.new_text_part(words)])

        if context.current_task:
            await updater.start_work(note("thinking"))
            await updater.add_artifact([helpers.new_text_part("Translated ")], "a")
            await updater.add_artifact([helpers.new_text_part(f"into {text}")], "a", append=True)
            await updater.complete()
        elif sent := [part for part in context.message.parts if part.raw]:
            chart = types.Part(raw=sent[0].raw[::-1], filename=f"chart of {sent[0].filename}", media_type="image/png")
            await updater.add_artifact([helpers.new_text_part(f"Read a {sent[0].media_type}"), chart], "a")
            await updater.complete(updater.new_agent_message([chart]))
        elif text == "hang":
            await updater.add_artifact([helpers.new_text_part("Begun")], "a")
            await asyncio.sleep(3600)
        elif text in ("fail", "reject"):
            await (updater.failed if text == "fail" else updater.reject)(note("remote detail"))
        else:
            await updater.requires_input(note("Into which language?"))

    async def cancel(self, context, queue):
        cancelled.append(context.task_id)
        await TaskUpdater(queue, context.task_id, context.context_id).cancel()


if __name__ == "__main__":
    logging.disable()
    mode, port = sys.argv[1:]
    card = types.AgentCard(
        name="Translator",
        description="Translates text between languages",
        version="1",
        default_input_modes=["text", "text/plain", "application/pdf"],
        supported_interfaces=[
            types.AgentInterface(url=f"http://127.0.0.1:{port}/rpc", protocol_binding="JSONRPC", protocol_version="1.0")
        ],
        capabilities=types.AgentCapabilities(streaming=mode == "streamed"),
        skills=[types.AgentSkill(id="t", name="t", examples=["Translate my letter", "How do you say cat in Dutch?"])],
    )
    handler = DefaultRequestHandler(Translator(), InMemoryTaskStore(), card)
    app = Starlette(routes=[*create_agent_card_routes(card), *create_jsonrpc_routes(handler, "/rpc")])
    uvicorn.run(app, host="127.0.0.1", port=int(port), log_level="critical")
