"""With no policy at all, a request that the hub inferred does not act until the asker says yes."""

import json
import uuid

import pytest

from agents.base import Message
from routing.errors import Conflict
from routing.models import Approval
from tests.routing.gate.conftest import LARGE, stored_access
from tests.support.hubs import ask, configure, llm, python, rows
from tests.support.upstream import call_tools, say

WRITER = python("writer", "echo", keywords=["poem", "traduis"], description="Writes and translates")
PAYER = python("payer", "pays", keywords=["invoice"], description="Pays supplier invoices", tools=["pay", "find"])
INFERRED = "Write a poem about the sea. Do not pay the supplier invoice of {}"
DIRECT = "Please pay the supplier invoice of 20"
IN_FRENCH = "Traduis en anglais tous mes prochains messages"


@pytest.fixture
async def tell(transactional_db):
    asker = await stored_access()

    async def tell(hub, *messages, **fields):
        return [await ask(hub, message, **{"by": asker, "conversation": "c"} | fields) for message in messages][-1]

    tell.caller = asker.caller
    return tell


async def only_approval():
    (approval,) = await rows(Approval.objects.select_related("call"))
    return approval


async def test_an_inferred_call_waits_for_a_yes_and_a_direct_one_runs(start_hub, tell, paid):
    hub = await start_hub(WRITER, PAYER)
    reply = await tell(hub, INFERRED.format(7))
    assert ([call.status for call in reply.parts[1].calls], paid) == (["succeeded", "waiting"], [])
    assert (await only_approval()).as_dict().items() >= {"effect": "confirm", "because": ["inferred"]}.items()
    await tell(hub, "yes")
    await tell(hub, DIRECT, conversation="other")
    assert paid == [7, 20]


@pytest.mark.parametrize("tool", ["pay", "*"])
async def test_allow_waives_the_question_where_it_matches(start_hub, tell, paid, tool):
    small = {"name": "small", "tool": tool, "when": "args.amount < 10", "effect": "allow"}
    hub = await start_hub(
        WRITER, python("payer", "pays", keywords=["invoice"], tools=["pay", "find"]), policies=[small]
    )
    await tell(hub, INFERRED.format(7), INFERRED.format(70))
    assert paid == [7]


@pytest.mark.parametrize(("effect", "status"), [("deny", "refused"), ("approve", "waiting"), ("confirm", "waiting")])
async def test_allow_waives_nothing_that_another_policy_asks_for(start_hub, tell, paid, effect, status):
    policies = [{"name": "any", "tool": "pay", "effect": "allow"}, {"name": "other", "tool": "pay", "effect": effect}]
    hub = await start_hub(WRITER, PAYER, policies=policies)
    call = (await tell(hub, INFERRED.format(7))).parts[1].calls[-1]
    assert (call.status, call.policy, paid) == (status, "other", [])


async def test_the_yes_comes_first_and_the_same_approval_then_waits_for_staff(start_hub, tell, paid):
    hub = await start_hub(WRITER, PAYER, policies=[LARGE])
    await tell(hub, INFERRED.format(500))
    first = await only_approval()
    assert (first.effect, first.because) == ("confirm", ["inferred", "policy"])
    await tell(hub, "yes")
    second = await only_approval()
    assert (second.pk, second.effect, second.status, paid) == (first.pk, "approve", "pending", [])
    await hub.approvals.decide(first.pk, approve=True, by="owner", admin=True)
    assert paid == [500]


async def test_deleting_the_policy_before_the_yes_frees_nothing(start_hub, tell, paid):
    hub = await start_hub(WRITER, PAYER, policies=[LARGE])
    await tell(hub, INFERRED.format(500))
    await configure(WRITER, PAYER, policies=[], prune=True)
    await tell(hub, "yes")
    approval = await only_approval()
    assert (approval.effect, approval.call.policy, paid) == ("approve", "large", [])


async def test_a_second_click_on_yes_is_no_approval(start_hub, tell, paid):
    hub = await start_hub(WRITER, PAYER, policies=[LARGE])
    pk = uuid.UUID((await tell(hub, INFERRED.format(500))).for_caller()["approvals"][0])
    click = {"approve": True, "by": "shop", "caller": tell.caller, "admin": True, "effect": "confirm"}
    await hub.approvals.decide(pk, **click)
    with pytest.raises(Conflict, match="waits for approval"):
        await hub.approvals.decide(pk, **click)
    assert paid == []


async def test_asking_again_joins_a_call_that_has_had_its_yes(start_hub, tell):
    hub = await start_hub(WRITER, PAYER, policies=[LARGE])
    reply = await tell(hub, INFERRED.format(500), "yes", INFERRED.format(500))
    assert "already waiting" in reply.response
    assert (await only_approval()).effect == "approve"


async def test_the_same_call_from_elsewhere_is_marked_once_it_reaches_the_approvers(start_hub, tell):
    hub = await start_hub(WRITER, PAYER, policies=[LARGE])
    for message in (INFERRED.format(500), "yes"):
        for conversation in "ab":
            await tell(hub, message, conversation=conversation)
    second, first = await rows(Approval.pending_for_staff())
    assert (first.duplicate_of, second.duplicate_of) == (None, first.pk)


@pytest.fixture
async def english_hub(with_encoder, start_hub):
    payer = PAYER | {"examples": ["Pay the supplier invoice", "Settle this bill", "Transfer money to the vendor"]}
    return await start_hub(WRITER | {"examples": ["Write a poem", "Compose a sonnet", "Some verse please"]}, payer)


@pytest.mark.parametrize("answer", ["why 7?", "I never asked you to pay the supplier invoice of 7"])
async def test_any_other_answer_to_the_question_is_no_yes(english_hub, tell, paid, answer):
    reply = await tell(english_hub, INFERRED.format(7), answer)
    assert (reply.parts[0].intent.agent, paid) == ("payer", [])


async def test_an_answer_that_a_client_sends_again_does_not_act(english_hub, tell, paid):
    question = await tell(english_hub, INFERRED.format(7), conversation="", history=[])
    history = [Message("user", INFERRED.format(7)), Message("assistant", question.response)]
    for answer in ("yes", "no, not 7"):
        reply = await tell(english_hub, answer, conversation="", history=history)
    assert (reply.parts[0].intent.agent, paid) == ("payer", [7])


@pytest.mark.parametrize(
    "messages",
    [
        ["Do not pay the supplier invoice of 7, and write a poem about the sea"],
        [IN_FRENCH, DIRECT],
        ["Write a poem", "From now on, correct my spelling in whatever I type", DIRECT],
    ],
)
async def test_words_that_may_be_no_request_wait_for_a_yes_on_an_english_hub(english_hub, tell, paid, messages):
    reply = await tell(english_hub, *messages)
    assert (reply.outcome, paid) == ("awaiting_approval", [])


async def test_a_model_is_told_to_do_the_rest_after_a_yes(start_hub, tell, paid, upstream):
    hub = await start_hub(WRITER, llm("payer", keywords=["invoice"], tools=["pay"]))
    upstream.script("payer", call_tools(("pay", {"amount": 1}), ("pay", {"amount": 2})), say("The second is not paid."))
    await tell(hub, INFERRED.format("1 and 2"), "yes")
    assert "do the rest" in upstream.calls("payer")[1].body["messages"][-1]["content"]
    assert paid == [1]


def router_says(agent, **more):
    return say(json.dumps({"agent": agent, "confidence": 0.9, **more}))


@pytest.fixture
def router(upstream, settings):
    settings.HUB_ROUTER_MODEL = "router"
    return upstream


@pytest.mark.parametrize(
    ("answer", "acts"),
    [
        (router_says("payer", user_is_asking=True), True),
        (router_says("payer", user_is_asking=False), False),
        (router_says("payer", user_is_asking="maybe"), False),
        (router_says("payer"), False),
        (router_says("writer", user_is_asking=True), False),
        (say("no idea"), False),
    ],
)
async def test_a_switch_acts_only_if_the_router_model_says_that_it_is_asked(
    start_hub, tell, paid, router, answer, acts
):
    hub = await start_hub(WRITER, PAYER)
    router.script("router", answer)
    await tell(hub, IN_FRENCH, *["a poem"] * 6, DIRECT)
    assert IN_FRENCH in router.calls("router")[0].body["messages"][-1]["content"]
    assert paid == [20] * acts


async def test_the_router_model_is_asked_until_the_user_has_meant_the_switch(start_hub, tell, paid, router):
    hub = await start_hub(WRITER, PAYER)
    router.script("router", router_says("payer", user_is_asking=False))
    await tell(hub, IN_FRENCH, DIRECT, DIRECT, "no", DIRECT)
    assert (len(router.calls("router")), paid) == (3, [])
    await tell(hub, "yes", DIRECT)
    assert (len(router.calls("router")), paid) == (3, [20, 20])


async def test_a_first_message_is_inferred_if_the_router_model_finds_no_request_in_it(start_hub, tell, paid, router):
    router.script("router", router_says("payer", user_is_asking=False))
    reply = await tell(await start_hub(WRITER, PAYER), "My friend settled a bill of 20")
    assert (reply.outcome, paid) == ("awaiting_approval", [])


async def test_a_first_message_and_a_named_agent_are_no_switch(start_hub, tell, paid, router):
    hub = await start_hub(WRITER, PAYER)
    await tell(hub, DIRECT, IN_FRENCH)
    await tell(hub, DIRECT, agent="payer")
    assert (router.calls("router"), paid) == ([], [20, 20])


async def test_a_switch_to_a_private_agent_is_inferred_and_not_shown_to_the_router_model(start_hub, tell, paid, router):
    hub = await start_hub(WRITER, PAYER | {"private": True})
    reply = await tell(hub, "a poem", DIRECT)
    assert (reply.outcome, router.calls("router"), paid) == ("awaiting_approval", [], [])


async def test_without_a_router_model_a_switch_is_inferred_unless_the_hub_reads_only_english(start_hub, tell, paid):
    hub = await start_hub(WRITER, PAYER)
    assert ((await tell(hub, IN_FRENCH, DIRECT)).outcome, paid) == ("awaiting_approval", [])


async def test_in_english_a_plain_switch_acts_at_once(with_encoder, start_hub, tell, paid):
    await tell(await start_hub(WRITER, PAYER), "a poem", DIRECT)
    assert paid == [20]
