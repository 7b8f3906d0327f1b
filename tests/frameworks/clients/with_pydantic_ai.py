from cases import Forecast, run_cases, weather
from pydantic_ai import Agent


async def converse(messages, *, typed, streamed):
    agent = Agent("openai:auto", tools=[weather], output_type=Forecast if typed else str)
    history = []
    for text in messages:
        if streamed:
            # `run_stream` would take the words before a call for the answer, whoever the provider is.
            async with agent.run_stream_events(text, message_history=history) as events:
                result = [event async for event in events][-1].result
        else:
            result = await agent.run(text, message_history=history)
        history = result.all_messages()
        yield result.output


run_cases(converse)
