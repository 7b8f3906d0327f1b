import json
import sys
from io import StringIO

import pytest
from django.core.management import call_command

from agents.models import AgentConfig
from routing.config import store
from routing.config.schema import Config
from routing.models import Policy
from tests.routing.admin.test_agents import FORM
from tests.support import plugin
from tests.support.dialects import Dialect, OpenAIReasoning, bad_request
from tests.support.hubs import llm, python
from tests.support.languages import messages_in
from tests.support.process import ROOT
from tests.support.upstream import call_tools, delta, error, say, stream, whole

pytestmark = pytest.mark.django_db(transaction=True)


def doctor(*agents, as_json=True, **sections):
    store.apply(Config.parse({"agents": list(agents), **sections}))
    out, code = StringIO(), 0
    try:
        call_command("doctor", as_json=as_json, stdout=out)
    except SystemExit as ended:
        code = ended.code
    if not as_json:
        return code, out.getvalue()
    return code, {check["name"]: check for check in json.loads(out.getvalue())["checks"]}


def remote(upstream, name, **fields):
    return {"name": name, "kind": "http", "url": f"{upstream.root}/{name}", **fields}


def test_a_sound_hub_passes_with_real_calls_and_no_tool_runs(upstream, settings):
    settings.HUB_ROUTER_MODEL = "router"
    plugin.paid.clear()
    upstream.script("router", OpenAIReasoning())
    upstream.script("a", call_tools(("pay", {"amount": 5})))
    upstream.script("far", whole({"response": "OK"}))
    server = {"name": "sums", "command": [sys.executable, str(ROOT / "tests/support/mcp_server.py")]}
    agents = [llm("a", tools=["pay", "sums.*"]), remote(upstream, "far"), remote(upstream, "acts", side_effects=True)]
    code, checks = doctor(*agents, llm("off", enabled=False), mcp_servers=[server])

    statuses = {name: check["status"] for name, check in checks.items() if not name.startswith("room")}
    working = dict.fromkeys(["a", "far", "(router)", "sums"], "ok")
    assert (code, statuses) == (0, working | {"acts": "unproven", "fallback": "unproven"})
    offered = [tool["function"]["name"] for tool in upstream.calls("a")[0].body["tools"]]
    assert ({"pay", "sums__add"} <= set(offered), plugin.paid, upstream.calls("acts")) == (True, [], [])


def test_each_failure_is_named_with_its_cause_and_its_fix(upstream, settings):
    async def no_tools(request):
        has_tools = "tools" in await request.json()
        return await (bad_request("toolless does not support tools") if has_tools else Dialect())(request)

    settings.HUB_ROUTER_MODEL = "router"
    upstream.script("router", say("I would rather chat"))
    upstream.script("keyless", error(401, "no such key"))
    upstream.script("toolless", no_tools)
    upstream.script("mute", say())
    upstream.script("lost", whole({}, 404))
    agents = [llm("keyless"), llm("toolless", tools=["find"]), llm("mute"), remote(upstream, "lost")]
    code, checks = doctor(*agents, python("broken_start"), mcp_servers=[{"name": "gone", "command": ["/no/such"]}])
    expected = {
        "keyless": ("no such key", "HUB_LLM_API_KEY"),
        "toolless": ("does not support tools", "its model"),
        "mute": ("returned nothing", "chat model"),
        "lost": ("HTTP 404", "ends in /agent"),
        "broken_start": ("no licence", "its code"),
        "(router)": ("no usable answer", "HUB_ROUTER_MODEL"),
        "gone": ("not available", "its command"),
    }
    assert (code, {name for name, check in checks.items() if check["status"] == "failed"}) == (1, expected.keys())
    for name, (cause, fix) in expected.items():
        assert (cause in checks[name]["detail"], fix in checks[name]["fix"]) == (True, True), checks[name]


def test_with_no_model_it_says_what_to_set():
    code, printed = doctor(llm("a"), as_json=False)
    assert (code, printed.splitlines()[0]) == (1, "failed   agent a: OPENROUTER_API_KEY is not set")
    assert "HUB_LLM_BASE_URL" in printed.splitlines()[1]


@pytest.mark.parametrize(
    "responses",
    [
        [stream(delta("Hel"))],
        [stream(delta(reasoning_content="Hmm", finish_reason="length"))],
        [call_tools(("find", {"query": "x"})), bad_request("The reasoning must be passed back")],
    ],
    ids=["a stream that stops", "no tokens left to answer", "a refused second step"],
)
def test_a_model_that_only_begins_well_fails(upstream, responses):
    upstream.script("a", *responses)
    assert doctor(llm("a", tools=["find"]))[1]["a"]["status"] == "failed"


def test_a_parameter_that_had_to_be_dropped_is_a_warning(upstream):
    upstream.script("a", OpenAIReasoning())
    code, checks = doctor(llm("a", parameters={"temperature": 0.2, "max_tokens": 500}))
    assert (code, checks["a"]["status"], "refuses temperature," in checks["a"]["fix"]) == (0, "warning", True)


def test_an_encoder_that_suits_the_examples_is_ok(settings, encoder):
    settings.HUB_ENCODER = encoder.name
    assert doctor(python("echo", examples=messages_in("en")))[1]["(encoder)"]["status"] == "ok"


def test_examples_that_the_encoder_reads_badly_are_a_warning(settings, encoder):
    settings.HUB_ENCODER = encoder.name
    code, printed = doctor(python("echo", examples=messages_in("ru")), as_json=False)
    assert code == 0
    assert "warning  encoder: The encoder is poor at reading 100% of the agents' examples" in printed
    assert "HUB_ENCODER=multilingual" in printed


def test_an_encoder_that_cannot_be_loaded_is_a_warning(settings):
    settings.HUB_ENCODER = "nobody/not-downloaded"
    code, checks = doctor(python("echo"))
    assert (code, checks["(encoder)"]["status"]) == (0, "warning")
    assert "nobody/not-downloaded could not be loaded" in checks["(encoder)"]["detail"]


@pytest.mark.parametrize(
    ("fields", "response", "said"),
    [
        ({"kind": "llm", "model": "billing"}, say("OK"), "billing is working"),
        ({"kind": "llm", "model": "billing"}, say(), "not working: billing returned nothing"),
        ({"kind": "http"}, whole({"response": "OK"}), "billing is working"),
        ({"kind": "http"}, whole({}, 404), "not working: HTTP 404"),
        ({"kind": "http", "side_effects": "true"}, whole({}, 404), "it was sent no message"),
        ({"kind": "python", "target": "echo"}, None, "It was sent no message"),
    ],
)
def test_the_admin_calls_working_only_what_it_saw_work(admin_client, upstream, fields, response, said):
    upstream.script("billing", response)
    form = FORM | {"url": f"{upstream.root}/billing", "_test": "1"} | fields
    page = admin_client.post("/admin/agents/agentconfig/add/", form, follow=True).text
    assert (said in page, "is working" in page) == (True, "is working" in said)
    assert AgentConfig.objects.filter(name="billing").exists()
    listed = admin_client.get("/admin/agents/agentconfig/").text
    assert ("unhealthy: the hub&#x27;s own test message failed" in listed) is ("not working" in said)


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"when": 'agent == "payr"'}, (1, "failed")),
        ({"tool": "gone"}, (1, "failed")),
        ({"approvers": ["gone"]}, (1, "failed")),
        ({"when": '"auditors" in caller.groups'}, (0, "warning")),
    ],
)
def test_a_stored_policy_fails_if_it_cannot_work(fields, expected):
    Policy.objects.create(**{"name": "large", "tool": "pay", "effect": "approve"} | fields)
    code, checks = doctor(python("payer", "caller", tools=["pay"]))
    assert (code, checks["large"]["status"]) == expected
