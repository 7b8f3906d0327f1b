from cases import Forecast, run_cases, weather
from langchain.agents import create_agent


async def converse(messages, *, typed, streamed):
    agent = create_agent("openai:auto", tools=[weather], response_format=Forecast if typed else None)
    history = []
    for text in messages:
        given = {"messages": [*history, {"role": "user", "content": text}]}
        if streamed:
            # It is the mode `messages` that makes LangChain ask for a stream.
            steps = [each async for each in agent.astream(given, stream_mode=["messages", "values"])]
            state = [value for mode, value in steps if mode == "values"][-1]
        else:
            state = await agent.ainvoke(given)
        history = state["messages"]
        yield state["structured_response"] if typed else history[-1].text


run_cases(converse)
