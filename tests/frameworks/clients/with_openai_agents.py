from cases import Forecast, run_cases, weather

from agents import Agent, Runner, function_tool  # openai-agents, and not the hub's package


async def converse(messages, *, typed, streamed):
    agent = Agent(name="client", model="auto", tools=[function_tool(weather)], output_type=Forecast if typed else None)
    history = []
    for text in messages:
        history.append({"role": "user", "content": text})
        if streamed:
            result = Runner.run_streamed(agent, history)
            events = [event.data.type async for event in result.stream_events() if event.type == "raw_response_event"]
            assert "response.output_text.delta" in events
        else:
            result = await Runner.run(agent, history)
        history = result.to_input_list()
        yield result.final_output


run_cases(converse)
