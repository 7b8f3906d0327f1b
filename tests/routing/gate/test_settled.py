"""What approvers and staff are told of calls that have been settled or refused."""

from datetime import timedelta

import pytest
from django.contrib.auth.models import User
from django.utils import timezone

from agents.models import AgentConfig
from agents.support import database
from routing.errors import Unavailable
from routing.models import Approval, Decision, Key, ToolCall
from routing.policies.approvers import Requirement, describe
from tests.routing.gate import test_approvers
from tests.routing.gate.conftest import CALLER, LARGE, call, stored_access
from tests.routing.gate.test_approvers import MARKER, api, browse, click, login, waiting
from tests.support.hubs import ask, configure, llm, rows
from tests.support.upstream import call_tools, say

hub = test_approvers.hub

CAUSES = {
    "the agent caller is disabled": lambda: AgentConfig.objects.filter(name="caller").update(enabled=False),
    "the agent caller has been deleted": lambda: AgentConfig.objects.filter(name="caller").delete(),
    "pay is not granted to the agent caller": lambda: AgentConfig.objects.filter(name="caller").update(tools=[]),
    "whoever asked no longer has access to the agent caller": lambda: Key.objects.update(agents=["fallback"]),
    "whoever asked no longer has access": lambda: Key.objects.update(revoked=timezone.now()),
}


@pytest.mark.parametrize("cause", CAUSES)
async def test_an_approver_sees_what_they_approved_and_the_true_reason_that_it_did_not_run(hub, paid, cause):
    pk = await waiting(hub, await stored_access())
    await database.run(CAUSES[cause])
    await hub.services.config.reload()
    await click("fiona", pk)
    page = (await browse("fiona", "/approvals/")).text
    assert MARKER in page
    assert f"Approved, but not run: {cause}<" in page
    assert (await api("fiona", f"/{pk}")).json()["error"] == f"approved, but not run: {cause}"
    assert "not run" not in (await browse("watcher", "/approvals/")).text
    assert paid == []


async def test_someone_who_is_no_longer_an_approver_loses_sight_of_the_arguments(hub):
    pk = await waiting(hub)
    await click("fiona", pk, "reject")
    assert (await api("fiona", f"/{pk}")).json()["args"]["to"] == MARKER
    await database.run(User.groups.through.objects.filter(user__username="fiona").delete)
    assert (await api("fiona", f"/{pk}")).json()["args"] is None


async def is_marked(pk):
    return (await api("admin", f"/{pk}")).json()["possible_duplicate"]


async def test_a_call_that_repeats_one_made_in_the_last_day_is_marked(hub):
    await click("fiona", await waiting(hub, conversation="c"), "reject")
    first = await waiting(hub, conversation="c")
    assert not await is_marked(first)
    await click("fiona", first)
    again, other = await waiting(hub, conversation="c"), await waiting(hub, amount=501)
    assert (await is_marked(again), await is_marked(other)) == (True, False)
    assert "the same call was already made on" in (await browse("both", "/approvals/")).text
    await click("fiona", again, "reject")
    await database.run(Approval.objects.filter(pk=first).update, decided=timezone.now() - timedelta(hours=25))
    assert not await is_marked(await waiting(hub))


async def test_the_older_of_two_waiting_calls_is_marked_once_the_newer_is_made(hub):
    older, newer = await waiting(hub), await waiting(hub)
    assert not await is_marked(older)
    await click("fiona", newer)
    assert await is_marked(older)


async def test_a_repeated_confirmation_is_marked_only_for_the_same_asker(hub):
    await configure(policies=[LARGE | {"effect": "confirm"}])
    others = await waiting(hub, await login("root"))
    await click("owner", await waiting(hub))
    repeated = await call(hub, "pay", {"amount": 500, "to": MARKER}, by=await login("owner"))
    assert "Possible duplicate" in repeated.response
    assert (await is_marked(others), await is_marked(await waiting(hub, await login("watcher")))) == (False, False)


async def test_a_made_up_tool_name_shows_only_to_staff_who_may_read_text(hub, upstream):
    await configure(CALLER, llm("model", tools=["find"]))
    await hub.services.config.refresh()
    upstream.script("model", call_tools((MARKER, {}), ("find", {"query": "a"})), say("Done."))
    await ask(hub, agent="model")
    for _ in range(2):  # enough to make the agent unhealthy, which shows a cause
        with pytest.raises(Unavailable):
            await call(hub, MARKER, {})
    decisions = await rows(Decision.objects)
    made_up = await rows(ToolCall.objects.filter(tool=MARKER))
    calls = "/admin/routing/toolcall/"
    paths = [calls, f"{calls}?o=2", "/dashboard/", "/decisions/", "/dashboard/agents/caller/"]
    paths += [f"{calls}{each.pk}/{page}/" for each in made_up for page in ("change", "history")]
    paths += [f"/decisions/{each.id}/" for each in decisions]
    paths += [f"/admin/routing/decision/{each.id}/change/" for each in decisions]
    pages = {path: await browse("watcher", path) for path in paths}
    assert {path: page.status_code for path, page in pages.items() if page.status_code != 200} == {}
    assert [path for path, page in pages.items() if MARKER in page.text] == []
    assert MARKER in (await browse("root", calls)).text
    for name, search, count in (("watcher", MARKER, 0), ("watcher", "find", 1), ("root", MARKER, 3)):
        assert (await browse(name, f"{calls}?q={search}")).context["cl"].result_count == count


@pytest.mark.parametrize(
    ("groups", "words"),
    [
        (["ab", "ba"], "someone in a or b"),
        (["abc", "bc", "d"], "someone in d who is also in b or c"),
        (["ab", "bc"], "someone in a or b who is also in b or c"),
        (["", "ab", "a"], "someone in a who is also staff"),
    ],
)
def test_a_requirement_that_another_implies_goes_unsaid(groups, words):
    assert describe([Requirement(tuple(names)) for names in groups]) == words
