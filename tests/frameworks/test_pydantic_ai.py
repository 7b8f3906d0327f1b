import pytest

from tests.frameworks.manual_servers import MODEL, installed, last_prompt, manual_section, serving
from tests.support.hubs import ask, attempts, llm, python
from tests.support.manual import blocks
from tests.support.upstream import error, say


@pytest.fixture(scope="module")
def weather(tmp_path_factory, provider):
    interpreter = installed("PYDANTIC_AI_PYTHON")
    section = manual_section("Pydantic AI")
    folder = tmp_path_factory.mktemp("weather")
    (folder / "weather.py").write_text(blocks(section, "python")[0])
    with serving(section, interpreter, folder, provider) as agent:
        yield agent


async def test_the_answer_is_shown_once(start_hub, upstream, weather):
    upstream.script(MODEL, say("It is ", "sunny."))
    record = await ask(await start_hub(weather), agent="weather")
    assert record.parts[0].pieces == ["It is ", "sunny."]
    assert len(upstream.calls(MODEL)) == 1


async def test_the_model_remembers_its_own_turns_and_hears_of_others_once(start_hub, upstream, weather):
    upstream.script(MODEL, say("One."), say("Two."), say("Three."))
    upstream.script("orders", say("It left Leeds."))
    hub = await start_hub(weather, llm("orders"))
    for agent, text in [("weather", "first"), ("orders", "Where is B22?"), ("weather", "second"), ("weather", "third")]:
        await ask(hub, text, agent=agent, conversation="c")
    prompt = last_prompt(upstream)
    assert prompt[:2] + prompt[3:] == ["first", "One.", "Two.", "third"]
    assert "> User: Where is B22?\n> Agent orders: It left Leeds.\n" in prompt[2]
    assert prompt[2].endswith("second")


async def test_a_failure_of_the_model_goes_to_the_stand_in(start_hub, upstream, weather):
    upstream.script(MODEL, error(400))
    record = await ask(await start_hub(weather | {"stand_in": "echo"}, python("echo")), agent="weather")
    assert attempts(record) == [("weather", "upstream"), ("echo", "answered")]
