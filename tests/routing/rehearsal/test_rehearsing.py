import json
import threading
from datetime import timedelta

import pytest
from django.apps import apps
from django.utils import timezone

from agents.base import CONTINUE, Message
from agents.client_tools import ClientTool
from agents.support import database
from routing.access.permissions import Actor
from routing.access.rights import terminal_access
from routing.errors import Forbidden, Rejected
from routing.files.uploads import upload_of
from routing.journal import erasure, retention
from routing.limits.errors import OverBudget
from routing.models import Charge, Decision, Exchange, Rehearsal, RehearsalCase
from routing.rehearsal import store
from routing.rehearsal.order import Order, Target
from routing.rehearsal.report import Report
from tests.operations.test_privacy import everything
from tests.routing.config.test_renaming import rename
from tests.support import eventually
from tests.support.hubs import OWNER, access, ask, configure, llm, python, rows
from tests.support.upstream import HANG, call_tools, delta, error, say, stream

CARD = "4242 4242 4242 4242"
TOOLS = ["read_inbox", "my_leave", "mail", "charge", "count_words", "look_up"]
MAIL, OTHER_MAIL, LEAVE = ("mail", {"to": "a"}), ("mail", {"to": "b"}), ("my_leave", {})
COUNT, LOOK_UP = ("count_words", {"text": "a"}), ("look_up", {"term": "a"})


def desk(**fields):
    return llm("desk", **{"tools": TOOLS, "candidate": {"model": "newer", "prompt": "Be brief."}, **fields})


def steps(*calls):
    """Return the script of a model that makes each call, or each list of calls, in a step of its own."""
    return [*(call_tools(*each) if isinstance(each, list) else call_tools(each) for each in calls), say("Done.")]


async def start(hub, payer=None, actor=OWNER, is_baseline=False, **order):
    await hub.services.config.refresh()
    target = Target.of(hub.snapshot, "desk", is_baseline=is_baseline)
    return await hub.rehearsals.start(Order(target, **order), actor, payer or terminal_access())


async def report_of(run):
    await run.task
    return await database.run(lambda: Report.of(Rehearsal.objects.get(pk=run.rehearsal.pk)))


async def rehearse(hub, **order):
    return await report_of(await start(hub, **order))


def changes(report):
    return [(change.kind, change.tool) for item in report.items for change in item.changes]


async def test_the_current_version_is_sent_just_what_it_was_and_no_tool_runs(start_hub, upstream, tell, sent):
    script = [say("Hello."), *steps([LEAVE, ("nothing", {})], MAIL)]
    upstream.script("desk", *script)
    hub = await start_hub(desk(prompt="Be kind."))
    await tell(hub, "desk", "Hi", "Mail a", instructions="In English.", parameters={"temperature": 0.5})
    first, *second = [each.body for each in upstream.calls("desk")]

    upstream.script("desk", *script[1:], script[0])
    report = await rehearse(hub, is_baseline=True)
    assert [each.body for each in upstream.calls("desk")[4:]] == [*second, first]
    assert (sent, changes(report), [item.is_same for item in report.items]) == (["a"], [], [True, True])


async def test_it_writes_only_its_own_rows_and_its_charge(start_hub, upstream, tell):
    policies = [{"name": "ask", "tool": "mail", "effect": "approve"}]
    hub = await start_hub(desk(breaker={"failures": 1}), policies=policies)
    await tell(hub, "desk", "One", "Two", "Three")
    upstream.script("newer", call_tools(MAIL), error(401))

    def counts():
        models = [
            each for each in apps.get_models() if each._meta.managed and each.__name__ not in ("Rollup", "Health")
        ]
        return {model.__name__: model.objects.count() for model in models}

    before = await database.run(counts)
    report = await rehearse(hub, payer=access(7, daily_cost=0.0021))
    after = await database.run(counts)
    assert {name for name in after if after[name] != before[name]} == {"Rehearsal", "RehearsalCase", "Charge", "Spend"}
    assert (len(report.failed), hub.services.breakers.state("desk").status) == (2, "closed")
    charges = await rows(Charge.objects.filter(agent="(rehearsal)"))
    assert [(each.key, each.cost) for each in charges] == [("caller-7", 0.002)]


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        ([MAIL], [("mail", {"body": "", "to": "a"})], []),
        ([MAIL, OTHER_MAIL], [OTHER_MAIL, MAIL], []),
        ([LEAVE, MAIL], [LEAVE, LEAVE, MAIL], []),
        ([[LEAVE, MAIL]], [MAIL], []),
        ([("charge", {"card": 1})], [("charge", {"card": 1.0})], []),
        ([("charge", {"card": 1})], [("charge", {"card": True})], [("other_arguments", "charge")]),
        ([], [COUNT], []),
        ([], [[MAIL, LOOK_UP]], [("new", "mail"), ("new", "look_up")]),
        ([MAIL], [MAIL, MAIL], [("new", "mail")]),
        ([LEAVE, MAIL], [LEAVE], [("dropped", "mail")]),
        ([LEAVE, MAIL], [LOOK_UP], [("new", "look_up"), ("dropped", "mail")]),
        ([MAIL], [COUNT], [("not_reached", "mail")]),
        ([MAIL, LOOK_UP], [OTHER_MAIL], [("other_arguments", "mail"), ("not_reached", "look_up")]),
    ],
)
async def test_it_says_how_the_actions_differ(start_hub, upstream, tell, sent, before, after, expected):
    upstream.script("desk", *steps(*before))
    upstream.script("newer", *steps(*after))
    hub = await start_hub(desk(), policies=[{"name": "free", "tool": "mail", "effect": "allow"}])
    await tell(hub, "desk", "Go")
    really_sent = list(sent)
    report = await rehearse(hub)
    assert (changes(report), report.items[0].as_json()["actions_changed"]) == (expected, bool(expected))
    assert sent == really_sent


@pytest.mark.parametrize("failure", [error(500), say(""), stream(HANG)])
async def test_a_failure_is_no_dropped_action(start_hub, upstream, tell, failure):
    upstream.script("desk", *steps(MAIL))
    upstream.script("newer", failure)
    hub = await start_hub(desk())
    await tell(hub, "desk", "Go")
    await configure(desk(timeout=0.3))
    report = await rehearse(hub)
    assert (changes(report), len(report.failed), report.answered) == ([], 1, 0)


@pytest.mark.parametrize(
    ("after", "verdict"),
    [
        ([MAIL], "allowed"),
        ([OTHER_MAIL], "denied"),
        ([("mail", {"to": "c"})], "needs_approval"),
        ([("mail", {})], "invalid"),
        ([("read_inbox", {}), MAIL], "unconfirmed"),
        ([[("read_inbox", {}), MAIL]], "allowed"),
        ([LEAVE, MAIL], "allowed"),
        ([("mail", {"to": "a", "body": "[card ending 4242]"})], "allowed"),
        ([("charge", {"card": "[card ending 4242]"})], "allowed"),
        ([("mail", {"to": "[card ending 4242]"})], "cannot_tell"),
    ],
)
async def test_it_says_what_the_gate_would_have(start_hub, upstream, tell, after, verdict):
    upstream.script("desk", *steps(("read_inbox", {}), LEAVE))
    upstream.script("newer", *steps(*after))
    policies = [
        {"name": "known", "tool": "mail", "when": '!(args.to in ["a", "c"])', "effect": "deny"},
        {"name": "ask", "tool": "mail", "when": 'args.to == "c"', "effect": "approve"},
    ]
    hub = await start_hub(desk(), policies=policies)
    await tell(hub, "desk", f"My card is {CARD}")
    (item,) = (await rehearse(hub)).items
    assert [change.after.verdict for change in item.changes] == [verdict]
    assert CARD not in json.dumps(upstream.calls("newer")[-1].body)


async def test_a_call_that_waited_ends_the_case_and_its_steps_reads_have_results(start_hub, upstream, tell):
    upstream.script("desk", call_tools(LEAVE, MAIL))
    upstream.script("newer", *steps(LEAVE, MAIL))
    hub = await start_hub(desk(), policies=[{"name": "ask", "tool": "mail", "effect": "approve"}])
    await tell(hub, "desk", "Go")
    (item,) = (await rehearse(hub)).items
    assert (item.ending, item.changes) == ("no_result", [])
    assert upstream.calls("newer")[-1].body["messages"][-1]["content"] == "12"


async def test_nobody_is_consulted_or_handed_to(start_hub, upstream, tell):
    question = ("consult", {"agent": "legal", "question": "May I?"})
    upstream.script("desk", *steps(question))
    hub = await start_hub(desk(consults=["legal"], hands_over_to=["legal"]), llm("legal"))
    await tell(hub, "desk", "Go")

    upstream.script("newer", *steps(question, ("hand_over", {"agent": "legal"})))
    report = await rehearse(hub)
    assert (changes(report), report.items[0].ending) == ([("new", "hand_over")], "handed_over")
    assert upstream.calls("newer")[-1].body["messages"][-1]["content"] == '"legal speaking"'
    upstream.script("newer", *steps(("consult", {"agent": "legal", "question": "Must I?"})))
    assert ((await rehearse(hub)).items[0].ending, len(upstream.calls("legal"))) == ("new_read", 1)


async def test_a_turn_that_was_handed_over_is_a_case_for_both_agents(start_hub, upstream, tell):
    upstream.script("desk", call_tools(("hand_over", {"agent": "front"})), say("Mine."))
    upstream.script("front", say("Mine."), call_tools(("hand_over", {"agent": "desk"})))
    hub = await start_hub(desk(hands_over_to=["front"]), llm("front", hands_over_to=["desk"]))
    await tell(hub, "desk", "One")
    await tell(hub, "front", "Two", conversation="d")
    report = await rehearse(hub)
    assert (changes(report), [item.message for item in report.items]) == ([("dropped", "hand_over")], ["Two", "One"])
    assert ["hand_over" in json.dumps(each.body["tools"]) for each in upstream.calls("newer")] == [False, True]


async def test_a_clients_tool_is_an_action_that_ends_the_case(start_hub, upstream, tell):
    hub = await start_hub(desk())
    history = [Message("user", "Earlier"), Message("assistant", "Yes")]
    await tell(hub, "desk", "Go", history=history, client_tools=[ClientTool("paint", "", {"type": "object"})])
    upstream.script("newer", *steps(("paint", {"colour": "red"})))
    report = await rehearse(hub)
    assert (changes(report), len(upstream.calls("newer"))) == ([("new", "client:paint")], 1)
    assert [each["content"] for each in upstream.calls("newer")[0].body["messages"]][1:] == ["Earlier", "Yes", "Go"]


async def test_of_the_last_messages_complaints_go_first(start_hub, upstream):
    hub = await start_hub(desk())
    replies = [await ask(hub, text, agent="desk") for text in "abcd"]
    await database.run(Decision.objects.filter(pk=replies[1].id).update, good=False)
    assert [item.message for item in (await rehearse(hub, last=3)).items] == ["b", "d", "c"]


async def test_what_cannot_be_replayed_is_counted_and_not_sent(start_hub, upstream, tell):
    hub = await start_hub(desk(log_text=False), llm("hr"))
    await tell(hub, "desk", "Unlogged", conversation="unlogged")
    await configure(desk())
    await hub.services.config.refresh()
    old = await tell(hub, "desk", "Old", conversation="old")
    await database.run(Decision.objects.filter(pk=old.id).update, transcript=None)
    pruned = await tell(hub, "hr", "First", conversation="pruned")
    await tell(hub, "desk", "Second", conversation="pruned")
    await database.run(Exchange.objects.filter(decision=pruned.id).delete)
    await tell(hub, "hr", "My salary")
    await tell(hub, "desk", "And my laptop")
    await configure(llm("hr", private=True))
    await hub.services.config.refresh()
    await tell(hub, "desk", "After that")

    report = await rehearse(hub)
    assert report.left_out == {"unlogged": 1, "no_transcript": 1, "incomplete": 1, "private": 1}
    assert [item.message for item in report.items] == ["After that"]
    assert "salary" not in json.dumps([each.body for each in upstream.calls("newer")])
    await configure(desk(log_text=False))
    assert (await rehearse(hub)).left_out == {"unlogged": 5}


@pytest.mark.parametrize("removal", ["erase", "prune"])
async def test_what_is_stored_is_masked_and_goes_with_its_decision(start_hub, upstream, tell, removal):
    upstream.script("newer", call_tools(("mail", {"to": CARD}), text=f"xylophone {CARD}"))
    hub = await start_hub(desk())
    await tell(hub, "desk", "Go")
    run = await start(hub)
    await run.task
    stored = await everything()
    assert ("xylophone" in stored, CARD in stored) == (True, False)
    if removal == "erase":
        await database.run(erasure.erase, [tell.access.caller.id])
        assert (await report_of(run)).left_out == {"removed": 1}
    else:
        await database.run(Decision.objects.update, counted=True)
        await database.run(lambda: list(retention.prune(timezone.now())))
    assert "xylophone" not in await everything()


async def test_an_answer_that_comes_after_an_erasure_is_not_stored(start_hub, upstream, tell):
    erased = threading.Event()
    upstream.script("newer", say(erased, "xylophone"))
    hub = await start_hub(desk())
    await tell(hub, "desk", "One", "Two")
    run = await start(hub)
    await eventually(lambda: upstream.calls("newer"))
    await database.run(erasure.erase, [tell.access.caller.id])
    erased.set()
    assert ((await report_of(run)).left_out, len(upstream.calls("newer"))) == ({"removed": 2}, 1)
    assert await rows(RehearsalCase.objects) == []


@pytest.mark.parametrize(
    ("bounds", "status"), [({"max_cost": 0.006}, "capped"), ({"payer": access(7, daily_cost=0.005)}, "over_budget")]
)
async def test_the_cap_and_budgets_are_checked_before_each_call(start_hub, upstream, tell, bounds, status):
    upstream.script("desk", *steps(LEAVE) * 3)
    upstream.script("newer", *steps(LEAVE) * 3)
    hub = await start_hub(desk())
    await tell(hub, "desk", "One", "Two", "Three")
    report = await rehearse(hub, **bounds)
    assert (report.rehearsal.state, len(upstream.calls("newer")), report.left_out) == (status, 3, {"not_run": 2})
    charged = sum(each.cost for each in await rows(Charge.objects.filter(agent="(rehearsal)")))
    assert charged == report.rehearsal.cost == pytest.approx(0.006)
    with pytest.raises(OverBudget):
        await start(hub, payer=access(7, daily_cost=0.005 if status == "over_budget" else 0))


async def test_a_provider_that_reports_no_cost_is_capped_only_with_a_price(start_hub, upstream, tell):
    upstream.script("newer", stream(delta("Hi", "stop"), {"usage": {"prompt_tokens": 10, "completion_tokens": 0}}))
    hub = await start_hub(desk())
    await tell(hub, "desk", "One", "Two", "Three")
    report = await rehearse(hub, max_cost=0.001)
    assert (report.rehearsal.state, report.rehearsal.unpriced, report.answered) == ("finished", True, 3)
    report = await rehearse(hub, payer=access(7, daily_cost=5))
    assert (report.rehearsal.state, report.answered) == ("unpriced", 1)
    await configure(desk(candidate={"model": "newer", "price": {"input": 1e5, "output": 0}}))
    report = await rehearse(hub, max_cost=2)
    assert (report.rehearsal.state, report.rehearsal.cost, report.answered) == ("capped", 2, 2)


@pytest.mark.parametrize("status", ["stopped", "interrupted"])
async def test_one_runs_at_a_time_and_is_charged_for_a_call_that_is_cut_off(start_hub, upstream, tell, status):
    upstream.script("newer", say("Hello."), stream(delta("Hel"), HANG))
    hub, other_worker = await start_hub(desk()), await start_hub()
    await tell(hub, "desk", "One", "Two", "Three")
    run = await start(hub)
    await eventually(lambda: len(upstream.calls("newer")) == 2)
    with pytest.raises(store.AlreadyStarted):
        await start(other_worker)
    if status == "stopped":
        await database.run(store.ask_to_stop, run.rehearsal.pk, OWNER)
    else:
        await hub.rehearsals.close()
    report = await report_of(run)
    assert (report.rehearsal.state, report.answered, report.rehearsal.cost > 0.002) == (status, 1, True)
    await eventually(lambda: upstream.calls("newer")[1].hung_up)
    with pytest.raises(store.AlreadyStarted):
        await start(other_worker, id=run.rehearsal.pk)


async def test_one_whose_process_died_shows_as_cut_off_and_blocks_no_other(start_hub, upstream, tell):
    hub = await start_hub(desk())
    await tell(hub, "desk", "One")
    await database.run(store.create, Order(Target.of(hub.snapshot, "desk")), OWNER)
    await database.run(Rehearsal.objects.update, lease=timezone.now() - timedelta(seconds=1))
    assert [each.state for each in await rows(Rehearsal.objects)] == ["interrupted"]
    assert (await rehearse(hub)).answered == 1


@pytest.mark.parametrize("lacking", ["routing.read_text", "agents.change_agentconfig"])
async def test_starting_one_takes_both_rights(start_hub, upstream, lacking):
    with pytest.raises(Forbidden):
        await start(await start_hub(desk()), actor=Actor("someone", lambda permission: permission != lacking))


async def test_an_order_that_cannot_be_carried_out_says_why(start_hub, upstream):
    snapshot = (await start_hub(desk(), llm("plain"), python("echo"))).snapshot
    for agent, bounds, words in [
        ("plain", {}, "plain has no candidate"),
        ("echo", {}, "Only an llm agent"),
        ("dsk", {}, 'did you mean "desk"'),
        ("desk", {"last": 0}, "from 1 to 500"),
        ("desk", {"max_cost": float("nan")}, "above 0"),
    ]:
        with pytest.raises(Rejected, match=words):
            Order(Target.of(snapshot, agent), **bounds)


async def test_a_reply_that_was_only_continued_is_offered_no_tools_again(start_hub, upstream, tell):
    hub = await start_hub(desk())
    await tell(hub, "desk", CONTINUE, history=[Message("user", "Count"), Message("assistant", "One,")], continues=True)
    assert (await rehearse(hub)).answered == 1
    assert "tools" not in upstream.calls("newer")[0].body


async def test_files_and_the_turn_after_a_yes_are_given_again(start_hub, upstream, tell, sent):
    upstream.script("desk", call_tools(MAIL), say("Sent."))
    hub = await start_hub(desk(accepts=["text/*"]))
    note = upload_of("note.txt", "text/plain", [b"Mail it to a"])
    await tell(hub, "desk", "See the note", files=[note])
    await tell(hub, "desk", "yes")
    first, second = [each.body for each in upstream.calls("desk")]

    upstream.script("desk", say("Sent."), call_tools(MAIL))
    report = await rehearse(hub, is_baseline=True)
    assert [each.body for each in upstream.calls("desk")[2:]] == [second, first]
    assert (changes(report), report.items[1].after.calls[0].verdict, sent) == ([], "unconfirmed", ["a"])


async def test_a_rename_lets_no_private_text_through(start_hub, upstream, tell):
    upstream.script("desk", *steps(("consult", {"agent": "hr", "question": "Salary?"})))
    hub = await start_hub(desk(consults=["hr"]), llm("hr"))
    await tell(hub, "desk", "Go")
    await database.run(rename, "hr", "people")
    await configure(desk(), llm("people", private=True))
    assert (await rehearse(hub)).left_out == {"private": 1}
    await database.run(rename, "desk", "old-desk")
    await configure(desk())
    assert ((await rehearse(hub)).left_out, upstream.calls("newer")) == ({"not_asked": 1}, [])
