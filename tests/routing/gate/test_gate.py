import asyncio
import json

import pytest

from routing.config.schema import ConfigError
from routing.models import ToolCall
from routing.request.events import ToolUsed
from tests.routing.gate.conftest import CALLER, LARGE, call
from tests.support import eventually
from tests.support.hubs import DOOR, access, ask, attempts, configure, python, request, rows


def policy(when, effect="deny", tool="pay"):
    return {"name": effect, "tool": tool, "when": when, "effect": effect}


async def direct(hub, tool, args):
    return (await hub.call_tool(access(tools=frozenset(CALLER["tools"])), tool, args, DOOR))[0]


async def test_every_attempt_is_an_audit_row_and_a_span(start_hub, spans, paid):
    hub = await start_hub(python("script", tools=["find", "pay"]), policies=[LARGE])
    record = await ask(hub, agent="script")
    assert record.response.splitlines()[:4] == [
        'find: "found a"',
        "pay: BadArguments: argument \"amount\": '1' is not of type 'number'",
        "pay: ApprovalPending",
        "stall: Denied: stall is not granted to the agent script",
    ]
    audit = await rows(ToolCall.objects.filter(decision=record.id).order_by("created"))
    assert [(row.verdict, row.status) for row in audit] == [
        ("allowed", "succeeded"),
        ("invalid", "refused"),
        ("needs_approval", "waiting"),
        ("not_granted", "refused"),
    ]
    parent = next(span for span in spans() if span.name == "invoke_agent script").context.span_id
    tool_spans = [span for span in spans() if span.name.startswith("execute_tool")]
    assert [(span.parent.span_id, span.status.is_ok) for span in tool_spans] == [
        (parent, ok) for ok in (True, False) * 2
    ]
    assert (record.outcome, paid) == ("awaiting_approval", [])


async def test_the_grant_is_checked_before_the_arguments_and_those_before_the_policy(start_hub):
    hub = await start_hub(policies=[policy("")])
    assert (await hub.call_tool(access(), "pay", {"nonsense": 1}, DOOR))[0].verdict == "not_granted"
    assert (await direct(hub, "pay", {"nonsense": float("nan")})).verdict == "invalid"
    assert (await direct(hub, "pay", {"amount": 1})).verdict == "denied"
    assert (await direct(hub, "nope", {})).verdict == "unknown_tool"


@pytest.mark.parametrize(
    ("when", "verdict"),
    [
        ("args.amount > 100", "allowed"),
        ("args.amount * 2.0 >= 200.0", "denied"),
        ('args.to == "supplier"', "denied"),
        ('caller.name == "caller-1" && caller.user == "" && agent == "caller"', "denied"),
        ('agent.startsWith("x") || args["amount"] < 0 || "args.nothing" == ""', "allowed"),
        ("[1, 2].exists(n, n > 5)", "allowed"),
    ],
)
async def test_a_policy_sees_the_arguments_the_agent_and_the_caller(start_hub, when, verdict):
    record = await call(await start_hub(CALLER, policies=[policy(when)]), "pay", {"amount": 100})
    assert (record.parts[0].calls[0].verdict, record.parts[0].calls[0].detail) == (verdict, "")


@pytest.mark.parametrize("when", ["args.to > 5", "args.amount", "nothing(args.amount)"])
async def test_a_policy_that_errors_denies_even_if_it_would_only_ask(start_hub, when, paid):
    made = await direct(await start_hub(policies=[policy(when, "approve")]), "pay", {"amount": 1})
    assert (made.verdict, "could not be evaluated" in made.error, paid) == ("denied", True, [])


async def test_deny_beats_approve_and_is_a_refusal_that_spares_the_breaker(start_hub):
    hub = await start_hub(CALLER | {"breaker": {"failures": 1}}, policies=[policy("", "approve"), policy("")])
    record = await call(hub, "pay", {"amount": 1})
    assert (record.outcome, record.response) == ("refused", "I can't do that: the policy deny denies this call.")
    assert hub.services.breakers.state("caller").status == "closed"


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        (policy("args.amount >"), r"policies\[0\].when: column \d+: Syntax error"),
        (policy("args.amont > 1"), 'no argument "amont" .did you mean "amount"'),
        (policy("args['amont'] > 1"), 'no argument "amont"'),
        (policy("has(args.amont)"), 'no argument "amont"'),
        (policy("amount > 1"), "use args.amount"),
        (policy("caller.nam == ''"), 'caller has no field "nam"'),
        (policy("agent.name == ''"), "agent is the name itself"),
        (policy("", tool="pai"), 'no tool named "pai"'),
        (policy("", effect="permit"), "effect: must be 'deny', 'approve', 'confirm' or 'allow'"),
    ],
)
async def test_a_rule_that_could_never_work_is_refused_when_saved(transactional_db, bad, message):
    with pytest.raises(ConfigError, match=message):
        await configure(policies=[bad])


def test_the_admin_holds_policies_and_grants_to_the_same_rules(admin_client):
    form = policy("args.amont > 1")
    assert "did you mean" in admin_client.post("/admin/routing/policy/add/", form).text
    assert admin_client.post("/admin/routing/policy/add/", form | {"when": "args.amount > 1"}).status_code == 302
    assert "Pay someone." in admin_client.get("/admin/routing/tool/").text
    assert admin_client.get("/admin/agents/mcpserver/add/").status_code == 403


async def test_how_a_tool_can_end(start_hub):
    hub = await start_hub()
    declined, raised, huge, odd = [
        await direct(hub, "misbehave", {"how": how}) for how in ("decline", "raise", "huge", "odd")
    ]
    assert (declined.status, declined.error) == ("declined", "Not today.")
    assert (raised.status, "internal" in raised.error, raised.detail) == ("failed", False, "internal detail")
    assert (len(huge.result) < 50_100, huge.result.endswith("characters in all]")) == (True, True)
    assert odd.result == ["nan", "a\ufffd", "p", [1]]
    assert (await direct(hub, "stall", {})).status == "unknown"


async def test_time_in_a_tool_is_not_the_agents_silence(start_hub, tmp_path):
    hub = await start_hub(CALLER | {"timeout": 1})
    assert (await call(hub, "pay_slowly", {"ledger": str(tmp_path / "l"), "seconds": 1.5})).response == '"paid"'


async def test_after_a_side_effect_there_is_no_stand_in_but_after_a_read_there_is(start_hub):
    hub = await start_hub(CALLER | {"stand_in": "echo"}, python("echo"))
    record = await call(hub, "stall", {})
    assert (record.outcome, attempts(record)) == ("failed", [("caller", "crash")])
    assert (await call(hub, "misbehave", {"how": "raise"})).outcome == "rerouted"


async def test_a_call_that_has_begun_is_finished_and_recorded_when_the_caller_leaves(start_hub, tmp_path):
    hub, ledger = await start_hub(CALLER), tmp_path / "ledger"
    async with hub.handle(
        request(json.dumps(["pay_slowly", {"ledger": str(ledger), "seconds": 1.5}]), agent="caller")
    ) as stream:
        async for event in stream:
            if isinstance(event, ToolUsed):
                await eventually(ledger.exists)
                assert [row.status for row in await rows(ToolCall.objects)] == ["running"]
                break
    await asyncio.wait_for(hub.services.background.wait(5), 6)
    assert [row.status for row in await rows(ToolCall.objects)] == ["succeeded"]


async def test_a_plain_function_calls_tools_too(start_hub):
    hub = await start_hub(CALLER | {"target": "plain_caller"}, policies=[LARGE])
    records = [await call(hub, "pay", {"amount": amount}) for amount in (5, 500)]
    assert [record.outcome for record in records] == ["answered", "awaiting_approval"]
    assert json.loads(records[0].response)["paid"] == 5
