"""Agent SDKs as the hub's clients, given only its URL, a key and the model `auto`.

Each program in `clients/` takes some topics, which here route to an agent on each API. On each topic it holds a
conversation of two turns four times, with a tool of its own: typed and not, streamed and not. For each conversation it
prints a line of JSON with the answers, and what its tool was asked.
"""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.frameworks.manual_servers import OFFLINE, installed
from tests.support.hubs import llm
from tests.support.process import HubProcess
from tests.support.upstream import reply
from tests.support.wires.base import Call, Thought

CLIENTS = Path(__file__).parent / "clients"
# By SDK: the variable that names its interpreter, and its program.
SDKS = {
    "openai-agents": ("OPENAI_AGENTS_PYTHON", "with_openai_agents.py"),
    "pydantic-ai": ("PYDANTIC_AI_PYTHON", "with_pydantic_ai.py"),
    "langchain": ("LANGGRAPH_PYTHON", "with_langchain.py"),
    "ai-sdk": ("AI_SDK_NODE", "with_ai_sdk.mjs"),
}
APIS = ["chat", "responses", "messages"]


async def forecaster(request):
    """Play a model that reasons, calls `weather` once, and answers from its result in the form that it is asked for."""
    body = await request.json()
    names = [tool.get("function", tool)["name"] for tool in body["tools"]]
    for_output = [name for name in names if name != "weather"]
    sent = json.dumps(body)
    forecast = {"city": "Oslo", "sky": "sleet"}
    if "sleet" not in sent:
        words = [] if for_output or "json_schema" in sent else ["Let me look."]
        parts = [*words, Call("weather", {"city": "Oslo"})]
    elif for_output:  # the SDK takes its typed output as a call
        parts = [Call(for_output[0], forecast)]
    elif "json_schema" in sent:
        parts = [json.dumps(forecast)]
    else:
        parts = ["Oslo has sleet."]
    return await reply(Thought("Hmm."), *parts)(request)


@pytest.fixture(scope="module")
def hub(tmp_path_factory, provider):
    providers = [{"name": api, "base_url": provider.url, "api": api} for api in APIS]
    agents = [llm(f"on-{api}", provider=api, keywords=[api]) for api in APIS]
    hub = HubProcess(tmp_path_factory.mktemp("hub"), HUB_RATE_LIMIT="10000/minute")
    try:
        hub.start("--init", hub.write({"providers": providers, "agents": agents})).populate({"main": {}})
        yield hub
    finally:
        hub.stop()


@pytest.fixture(scope="module", params=SDKS)
def outcomes(request, hub, provider, tmp_path_factory):
    variable, program = SDKS[request.param]
    interpreter = installed(variable)
    # Outside the tree, `agents` can only be openai-agents.
    folder = shutil.copytree(CLIENTS, tmp_path_factory.mktemp("sdk") / "clients")
    if program.endswith(".mjs"):
        (folder / "node_modules").symlink_to(installed("AI_SDK_MODULES"))
    provider.reset()
    for api in APIS:
        provider.script(f"on-{api}", forecaster)
    env = {"PATH": os.environ["PATH"], "OPENAI_BASE_URL": f"{hub.url}/v1", "OPENAI_API_KEY": hub.keys["main"]}
    env |= OFFLINE | {"OPENAI_AGENTS_DISABLE_TRACING": "1"}
    command = [interpreter, program, *APIS]
    done = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
    lines = [json.loads(line) for line in done.stdout.splitlines()]
    return {tuple(line["case"]): line["outcome"] for line in lines}


@pytest.mark.parametrize("streamed", [False, True], ids=["whole", "streamed"])
@pytest.mark.parametrize("typed", [False, True], ids=["text", "typed"])
@pytest.mark.parametrize("api", APIS)
def test_its_own_tool_runs_once_and_both_turns_are_answered_from_the_result(outcomes, api, typed, streamed):
    outcome = outcomes[api, typed, streamed]
    assert "error" not in outcome, outcome["error"]
    answer = {"city": "Oslo", "sky": "sleet"} if typed else "Oslo has sleet."
    assert outcome == {"answers": [answer, answer], "asked_about": ["Oslo"]}


def test_the_provider_refuses_nothing_that_the_hub_sends_for_it(outcomes, provider):
    assert provider.refused == []


def test_both_turns_and_their_results_are_logged_as_one_conversation(outcomes, hub):
    requests = hub.query("select count(*) from routing_decision group by conversation")
    assert {count for (count,) in requests} == {3}
