"""Agent SDKs as the hub's clients, given only its URL, a key and the model `auto`.

Each program in `clients/` takes a question and a follow-up. It holds that conversation four times, with a tool of its
own: typed and not, streamed and not. For each it prints a line of JSON with the answers and what its tool was asked.
"""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.frameworks.manual_servers import OFFLINE, installed
from tests.support.upstream import call_tools, say

CLIENTS = Path(__file__).parent / "clients"
# By SDK: the variable that names its interpreter, and its program.
SDKS = {
    "openai-agents": ("OPENAI_AGENTS_PYTHON", "with_openai_agents.py"),
    "pydantic-ai": ("PYDANTIC_AI_PYTHON", "with_pydantic_ai.py"),
    "langchain": ("LANGGRAPH_PYTHON", "with_langchain.py"),
    "ai-sdk": ("AI_SDK_NODE", "with_ai_sdk.mjs"),
}
QUESTION = "Write a poem about the weather in Oslo"
FOLLOW_UP = "Compose a sonnet about it"


async def forecaster(request):
    """Play a model that calls `weather` once, and answers from its result in whichever form it is asked to."""
    body = await request.json()
    others = [tool["function"]["name"] for tool in body["tools"] if tool["function"]["name"] != "weather"]
    is_typed = bool(others or body.get("response_format"))
    results = [message["content"] for message in body["messages"] if message["role"] == "tool"]
    if not results:
        return await call_tools(("weather", {"city": "Oslo"}), text=None if is_typed else "Let me look.")(request)
    forecast = {"city": "Oslo", "sky": results[0]}
    if others:  # the SDK takes its typed output as a call
        return await call_tools((others[0], forecast))(request)
    text = json.dumps(forecast) if is_typed else f"Oslo has {results[0]}."
    return await say(text[:5], text[5:])(request)


@pytest.fixture(scope="module", params=SDKS)
def outcomes(request, served, provider, tmp_path_factory):
    variable, program = SDKS[request.param]
    interpreter = installed(variable)
    # Outside the tree, `agents` can only be openai-agents.
    folder = shutil.copytree(CLIENTS, tmp_path_factory.mktemp("sdk") / "clients")
    if program.endswith(".mjs"):
        (folder / "node_modules").symlink_to(installed("AI_SDK_MODULES"))
    provider.reset()
    provider.script("poet", forecaster)
    env = {"PATH": os.environ["PATH"], "OPENAI_BASE_URL": f"{served.url}/v1", "OPENAI_API_KEY": served.keys["main"]}
    env |= OFFLINE | {"OPENAI_AGENTS_DISABLE_TRACING": "1"}
    command = [interpreter, program, QUESTION, FOLLOW_UP]
    done = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
    lines = [json.loads(line) for line in done.stdout.splitlines()]
    return {(line["typed"], line["streamed"]): line["outcome"] for line in lines}


@pytest.mark.parametrize("streamed", [False, True], ids=["whole", "streamed"])
@pytest.mark.parametrize("typed", [False, True], ids=["text", "typed"])
def test_its_own_tool_runs_once_and_both_turns_are_answered_from_the_result(outcomes, typed, streamed):
    outcome = outcomes[typed, streamed]
    assert "error" not in outcome, outcome["error"]
    answer = {"city": "Oslo", "sky": "sleet"} if typed else "Oslo has sleet."
    assert outcome == {"answers": [answer, answer], "asked_about": ["Oslo"]}
