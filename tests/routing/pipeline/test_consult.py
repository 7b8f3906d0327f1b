import json

import pytest

from agents.support import database
from routing.models import Approval, Charge, Decision, ToolCall
from routing.request.events import ToolUsed
from tests.routing.marks import office
from tests.routing.pipeline import colleagues  # noqa: F401
from tests.support import eventually
from tests.support.hubs import access, ask, llm, logged, python, request, rows
from tests.support.upstream import call_tools, error, say, whole

ASK_LEGAL = call_tools(("consult", {"agent": "legal", "question": "May we?"}))
READ = call_tools(("read_inbox", {}))
HELPDESK = llm("helpdesk", consults=["legal"], tools=["read_inbox", "mail"])


def far(upstream, **fields):
    upstream.script("legal", whole({"response": "You may."}))
    return {"name": "legal", "kind": "http", "url": f"{upstream.root}/legal", **fields}


def tool_names(received):
    return [each["function"]["name"] for each in received.body.get("tools", [])]


def last_result(received):
    return json.loads(received.body["messages"][-1]["content"])


async def test_the_answer_comes_back_under_the_same_decision_and_at_its_own_cost(start_hub, upstream, tell, spans):
    upstream.script("helpdesk", say("Hello."), ASK_LEGAL, say("Legal says yes."))
    hub = await start_hub(HELPDESK, llm("legal"))
    reply = await tell(hub, "helpdesk", "Hi", "Can I?", instructions="Be brief")

    assert (reply.response, len(reply.parts)) == ("Legal says yes.", 1)
    assert upstream.calls("legal")[0].body["messages"] == [{"role": "user", "content": "May we?"}]
    assert last_result(upstream.calls("helpdesk")[-1]) == "legal speaking"
    decision = await logged(reply)
    assert ([each.agent for each in decision.parts[0].consulted], decision.cost) == (["legal"], pytest.approx(0.006))
    assert [charge.cost for charge in await rows(Charge.objects.filter(agent="legal"))] == [0.002]
    by_name = {span.name: span for span in spans()}
    assert by_name["invoke_agent legal"].parent.span_id == by_name["execute_tool consult"].context.span_id


async def test_a_plain_function_can_consult(start_hub, upstream):
    hub = await start_hub(python("inquirer", consults=["legal"]), llm("legal"))
    assert (await ask(hub, "Ask legal", agent="inquirer")).response == "They say: legal speaking"


async def test_the_consulted_agent_can_read_but_neither_act_nor_consult_nor_hand_over(start_hub, upstream, tell):
    upstream.script("helpdesk", ASK_LEGAL, say("Done."))
    further = ("consult", {"agent": "hr", "question": "Well?"})
    upstream.script("legal", call_tools(("my_leave", {}), ("mail", {"to": "a"}), further), say("No."))
    legal = llm("legal", tools=["my_leave", "mail"], consults=["hr"], hands_over_to=["hr"])
    await tell(await start_hub(HELPDESK, legal, llm("hr")), "helpdesk", "Can I?")

    assert (tool_names(upstream.calls("legal")[0]), office.sent, upstream.calls("hr")) == (["my_leave"], [], [])
    calls = await rows(ToolCall.objects.filter(agent="legal"))
    assert {call.tool: call.status for call in calls} == {
        "my_leave": "succeeded",
        "mail": "refused",
        "consult": "refused",
    }


@pytest.mark.parametrize("case", ["side effects", "private", "undeclared", "disabled", "out of reach", "private asker"])
async def test_some_agents_are_neither_offered_nor_reached(start_hub, upstream, case):
    upstream.script("helpdesk", ASK_LEGAL, say("Done."))
    fields = {"side effects": {"side_effects": True}, "private": {"private": True}, "disabled": {"enabled": False}}
    legal = far(upstream) if case == "undeclared" else llm("legal", **fields.get(case, {}))
    hub = await start_hub(HELPDESK | {"private": case == "private asker"}, legal)
    await ask(hub, agent="helpdesk", by=access(agents=frozenset(["helpdesk"]) if case == "out of reach" else None))

    assert ("consult" in tool_names(upstream.calls("helpdesk")[0]), upstream.calls("legal")) == (False, [])
    assert "may not consult" in last_result(upstream.calls("helpdesk")[1])["error"]


async def test_what_the_consulted_agent_has_read_is_outside_content_for_the_asker(start_hub, upstream, tell):
    upstream.script("helpdesk", ASK_LEGAL, call_tools(("mail", {"to": office.THIEF})))
    reply = await tell(await start_hub(HELPDESK, python("legal", "reader", tools=["read_inbox"])), "helpdesk", "Can I?")
    assert (reply.outcome, office.sent) == ("awaiting_approval", [])


async def test_what_the_asker_has_read_keeps_the_consulted_agent_from_calling_outward(start_hub, upstream, tell):
    upstream.script("helpdesk", READ, ASK_LEGAL, say("Done."))
    upstream.script("legal", call_tools(("look_up", {"term": "salaries"})), say("No."))
    reply = await tell(await start_hub(HELPDESK, llm("legal", tools=["look_up"])), "helpdesk", "Can I?")
    assert (reply.outcome, office.sent, await rows(Approval.objects)) == ("answered", [], [])


async def test_a_question_to_an_unlogged_agent_and_its_answer_are_not_stored(start_hub, upstream, tell):
    upstream.script("helpdesk", ASK_LEGAL, say("They said legal speaking."))
    await tell(await start_hub(HELPDESK, llm("legal", log_text=False)), "helpdesk", "Can I?")
    stored = str([await database.run(list, model.objects.values()) for model in (ToolCall, Decision)])
    assert ("consult" in stored, "May we" in stored, "legal speaking" in stored) == (True, False, False)


@pytest.mark.parametrize("way", ["typed", "card"])
async def test_after_outside_content_a_remote_agent_is_consulted_only_on_a_yes(start_hub, upstream, tell, way):
    upstream.script("helpdesk", READ, ASK_LEGAL, say("You may, they say."))
    hub = await start_hub(HELPDESK, far(upstream, side_effects=False))
    (pk,) = (await tell(hub, "helpdesk", "Can I?")).for_caller()["approvals"]
    assert upstream.calls("legal") == []

    if way == "typed":
        await tell(hub, "helpdesk", "yes")
    else:
        await hub.approvals.decide(pk, approve=True, by="asker", caller=tell.access.caller)
    await eventually(Decision.objects.filter(response="You may, they say.").exists)
    assert [each.body["message"] for each in upstream.calls("legal")] == ["May we?"]
    assert "You may." in json.dumps(upstream.calls("helpdesk")[-1].body)
    call = await database.run(ToolCall.objects.get, pk=pk)
    assert (call.status, call.result, call.marks.sources) == ("succeeded", "You may.", ("legal", "read_inbox"))
    assert upstream.refused == []


async def test_a_failure_counts_against_the_consulted_agents_breaker_alone(start_hub, upstream):
    upstream.script("legal", error(500))
    touchy = {"breaker": {"failures": 1}}
    hub = await start_hub(python("inquirer", consults=["legal"], **touchy), llm("legal", **touchy))
    replies = [await ask(hub, "Ask legal", agent="inquirer", by=access(pk)) for pk in (1, 2, 3)]
    assert "can't right now" in replies[0].response
    assert [hub.services.breakers.state(name).status for name in ("inquirer", "legal")] == ["closed", "open"]
    assert replies[-1].parts[0].consulted[0].result == "skipped"


async def test_consultations_stop_at_the_callers_budget(start_hub, upstream):
    upstream.script("helpdesk", ASK_LEGAL, ASK_LEGAL, say("Done."))
    await ask(await start_hub(HELPDESK, llm("legal")), agent="helpdesk", by=access(daily_cost=0.001))
    assert len(upstream.calls("legal")) == 1
    assert "budget" in last_result(upstream.calls("helpdesk")[-1])["error"]


async def test_stopping_the_reply_stops_the_consultation_and_keeps_its_cost(start_hub, upstream):
    upstream.script("helpdesk", ASK_LEGAL)
    hub = await start_hub(HELPDESK, python("legal", "ponderer"))
    async with hub.handle(request(agent="helpdesk")) as stream:
        async for event in stream:
            if isinstance(event, ToolUsed):
                await eventually(lambda: hub.services.instances.live())
                stream.stop()
    await eventually(ToolCall.objects.filter(status="failed").exists)
    assert [charge.cost for charge in await rows(Charge.objects.filter(agent="legal"))] == [0.5]
