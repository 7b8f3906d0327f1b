import pytest

from tests.frameworks.manual_servers import MODEL, installed, last_prompt, manual_section, serving
from tests.support.hubs import ask, attempts, llm, python
from tests.support.manual import blocks
from tests.support.upstream import error, say


@pytest.fixture(scope="module")
def travel(tmp_path_factory, provider):
    interpreter = installed("LANGGRAPH_PYTHON")
    section = manual_section("LangGraph")
    folder = tmp_path_factory.mktemp("travel")
    (folder / "travel.py").write_text(blocks(section, "python")[0])
    (folder / "langgraph.json").write_text(blocks(section, "json")[0])
    with serving(section, interpreter, folder, provider) as agent:
        yield agent


async def test_the_answer_is_shown_once(start_hub, upstream, travel):
    upstream.script(MODEL, say("It is ", "sunny."))
    record = await ask(await start_hub(travel), agent="travel")
    assert record.parts[0].pieces == ["It is sunny."]
    assert len(upstream.calls(MODEL)) == 1


async def test_the_model_remembers_its_own_turns_and_hears_of_others_once(start_hub, upstream, travel):
    upstream.script(MODEL, say("One."), say("Two."), say("Three."))
    upstream.script("orders", say("It left Leeds."))
    hub = await start_hub(travel, llm("orders"))
    for agent, text in [("travel", "first"), ("orders", "Where is B22?"), ("travel", "second"), ("travel", "third")]:
        await ask(hub, text, agent=agent, conversation="c")
    prompt = last_prompt(upstream)
    assert prompt[:2] + prompt[3:] == ["first", "One.", "Two.", "third"]
    assert "> User: Where is B22?\n> Agent orders: It left Leeds.\n" in prompt[2]
    assert prompt[2].endswith("second")


async def test_a_failure_of_the_model_goes_to_the_stand_in(start_hub, upstream, travel):
    upstream.script(MODEL, error(400))
    record = await ask(await start_hub(travel | {"stand_in": "echo"}, python("echo")), agent="travel")
    assert attempts(record) == [("travel", "upstream"), ("echo", "answered")]


ASKING_GRAPH = """
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import interrupt

def buy(state):
    answer = interrupt({"question": "Buy the ticket?", "price_in_euros": 90})
    return {"messages": [("ai", f"You said: {answer}")]}

graph = StateGraph(MessagesState).add_node(buy).add_edge(START, "buy").compile()
"""


async def test_an_interrupt_is_asked_in_words_and_answered_after_another_subject(start_hub, tmp_path, provider):
    section = manual_section("LangGraph")
    (tmp_path / "travel.py").write_text(ASKING_GRAPH)
    (tmp_path / "langgraph.json").write_text(blocks(section, "json")[0])
    with serving(section, installed("LANGGRAPH_PYTHON"), tmp_path, provider) as travel:
        hub = await start_hub(travel, python("echo", keywords=["password"]))
        question = await ask(hub, "A train to Paris", agent="travel", conversation="c")
        elsewhere = await ask(hub, "My password has expired", conversation="c")
        answer = await ask(hub, "yes please", conversation="c")
    assert question.response == "Buy the ticket?\n\n- price in euros: 90"
    assert elsewhere.response.startswith("travel is still waiting")
    assert answer.response == "You said: yes please"
