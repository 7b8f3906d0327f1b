"""Whatever an agent says or calls has the marks of all that it was given."""

import ast
import asyncio
import json

from hypothesis import given
from hypothesis import strategies as st

from agents.marks import Marks
from agents.support import database
from routing.marks import showing, storing
from routing.models import Approval, Decision, DecisionWords, Exchange, StoredFile
from tests.routing.gate.conftest import stored_access
from tests.support import eventually, plugin
from tests.support.hubs import ask, llm, python, rows
from tests.support.process import ROOT
from tests.support.upstream import error

marks = st.builds(Marks, st.none() | st.sets(st.sampled_from("abc")).map(sorted).map(tuple), st.booleans())


@given(marks, marks, st.sampled_from("abc"))
def test_a_join_allows_only_what_both_allow(one, other, agent):
    joined = one.join(other)
    assert joined == other.join(one)
    assert showing.may_see(agent, joined) == (showing.may_see(agent, one) and showing.may_see(agent, other))
    assert storing.may_store(joined) == (storing.may_store(one) and storing.may_store(other))


def is_read_of_marks(node):
    if not isinstance(node, ast.Attribute):
        return False
    return node.attr in ("audience", "logged") or (node.attr == "sources" and "marks" in ast.unparse(node.value))


def test_marks_are_read_only_where_text_is_shown_stored_or_acted_on():
    readers = set()
    for path in (path for folder in ("agents", "routing", "hubsite") for path in (ROOT / folder).rglob("*.py")):
        for node in ast.walk(ast.parse(path.read_text())):
            if is_read_of_marks(node):
                readers.add(str(path.relative_to(ROOT)))
    assert readers == {"agents/marks.py", *(f"routing/marks/{name}.py" for name in ("showing", "storing", "outside"))}


async def stored_text():
    tables = [await rows(model.objects.values()) for model in (Decision, DecisionWords, Exchange, StoredFile)]
    return str(tables).lower()


async def test_a_stand_in_that_waited_behind_an_unlogged_turn_is_unlogged(start_hub, upstream):
    upstream.script("model", error(500))
    hub = await start_hub(
        python("discreet", "blocks", log_text=False), llm("model", stand_in="recall"), python("recall")
    )
    plugin.released.clear()
    first = asyncio.create_task(ask(hub, "zebramarker", agent="discreet", conversation="c"))
    await eventually(lambda: hub.services.instances.live())
    second = asyncio.create_task(ask(hub, "hello", agent="model", conversation="c"))
    await eventually(lambda: upstream.calls("model"))
    plugin.released.set()
    await first
    assert "zebramarker" in (await second).response
    assert "zebramarker" not in await stored_text()


async def test_a_call_stays_unlogged_while_it_waits_for_a_person(start_hub):
    agents = python("discreet", "echo", log_text=False), python("caller", tools=["slow_note"])
    hub = await start_hub(*agents, policies=[{"name": "held", "tool": "slow_note", "effect": "approve"}])
    asked = {"conversation": "c", "by": await stored_access()}
    await ask(hub, "zebramarker", agent="discreet", **asked)
    waiting = await ask(hub, json.dumps(["slow_note", {"text": "zebramarker"}]), agent="caller", **asked)

    restarted = await start_hub()  # it remembers none of the conversation's text
    plugin.released.set()
    await restarted.approvals.decide(waiting.for_caller()["approvals"][0], approve=True, by="owner", admin=True)
    approval = await eventually(Approval.objects.exclude(reply="").first)
    assert "zebramarker" in approval.reply
    assert "zebramarker" not in await stored_text()
    assert await database.run(Decision.objects.count) == 3
