import json

import pytest
from django.utils import timezone

from agents.base import Message
from agents.client_tools import ClientResult, ClientTool
from agents.support import database
from routing.files.uploads import decode_upload
from routing.journal import erasure, retention
from routing.models import Content, Decision, Exchange
from routing.transcripts.model_calls import model_calls
from tests.support.hubs import access, ask, configure, llm, logged, rows
from tests.support.upstream import call_tools, error, say

CARD = "4242 4242 4242 4242"
ASSISTANT = llm("assistant", prompt="Be kind.", tools=["read_inbox", "my_leave", "mail"], parameters={"temperature": 0})


async def transcript(hub, reply):
    return await model_calls(await logged(reply), hub.services.file_loader)


def as_received(call):
    """Return a transcript's call in the form that `sent` gives."""
    messages = [{"role": "system", "content": call["system"]}] * bool(call["system"]) + call["messages"]
    said = [
        (each["role"], each["content"], [(c["id"], c["name"], c["arguments"]) for c in each.get("tool_calls", [])])
        for each in messages
    ]
    return call["model"], said, [tool["name"] for tool in call["tools"]]


def sent_as(received):
    said = []
    for each in received.body["messages"]:
        calls = [
            (c["id"], c["function"]["name"], json.loads(c["function"]["arguments"])) for c in each.get("tool_calls", [])
        ]
        said.append((each["role"], each.get("content") or "", calls))
    return received.body["model"], said, [tool["function"]["name"] for tool in received.body.get("tools", [])]


async def assert_faithful(hub, upstream, replies, model="assistant"):
    shown = [call for reply in replies for call in await transcript(hub, reply) if call["model"] == model]
    assert shown
    assert list(map(as_received, shown)) == list(map(sent_as, upstream.calls(model)))
    return shown


@pytest.mark.parametrize("is_stateless", [False, True])
async def test_each_call_reads_as_it_was_made_whatever_came_after(start_hub, upstream, tell, is_stateless):
    upstream.script(
        "assistant",
        say("Hello."),
        call_tools(("read_inbox", {}), ("my_leave", {}), ("nothing", {"a": 1}), text="Looking."),
        call_tools(("mail", {"to": "a"})),
        say("Sent."),
        say("Bye."),
    )
    hub = await start_hub(ASSISTANT)
    replies, history = [], []
    for text in ("Hi", f"Forward it, my card is {CARD}", "yes", "Thanks"):
        replies.append(await tell(hub, "assistant", text, history=list(history) if is_stateless else None))
        history += [Message("user", text), Message("assistant", replies[-1].response)]
    await configure(ASSISTANT | {"prompt": "Be curt.", "tools": []})

    calls = await assert_faithful(hub, upstream, replies)
    assert (calls[0]["parameters"]["temperature"], calls[0]["reply"]["content"], calls[0]["input_tokens"]) == (
        0,
        "Hello.",
        11,
    )
    assert [each.get("untrusted") for each in calls[2]["messages"][-3:]] == [["read_inbox"], None, None]
    assert CARD not in json.dumps(calls) + str(await database.run(list, Content.objects.values()))
    assert all(call["complete"] for call in calls)


async def test_a_clients_instructions_tools_and_results_are_in_it(start_hub, upstream, tell):
    upstream.script("assistant", call_tools(("mail", {"x": 1})), say("Done."))
    hub = await start_hub(llm("assistant"))
    brought = {"instructions": "In French.", "client_tools": [ClientTool("mail", "Sends.", {"type": "object"})]}
    first = await tell(hub, "assistant", "Go", parameters={"seed": 3}, **brought)
    second = await tell(hub, "assistant", "", results=[ClientResult(first.client_calls[0].id, "sent")], **brought)
    calls = await assert_faithful(hub, upstream, [first, second])
    assert (calls[0]["parameters"]["seed"], calls[1]["messages"][-1]["untrusted"]) == (3, ["client"])


async def test_what_was_private_or_did_not_fit_is_marked_as_left_out(start_hub, upstream, tell):
    upstream.script("assistant", say("A."), say("B."), error(400, "maximum context length exceeded"), say("C."))
    hub = await start_hub(ASSISTANT, llm("counsel", private=True))
    replies = [await tell(hub, agent, f"To {agent}") for agent in ("assistant", "counsel", "assistant", "assistant")]
    calls = await assert_faithful(hub, upstream, replies)
    assert calls[1]["left_out"] == [{"before": 2, "messages": 2, "why": "private"}]
    assert (calls[2]["error"], [each["why"] for each in calls[3]["left_out"]]) == ("too_long", ["too_long", "private"])


async def test_a_text_file_is_there_as_the_model_read_it(start_hub, upstream, tell):
    hub = await start_hub(ASSISTANT | {"accepts": ["text/*"]})
    reply = await tell(hub, "assistant", "Read", files=[decode_upload("file", "a.txt", "text/plain", "aGVsbG8=")])
    (message,) = (await transcript(hub, reply))[0]["messages"]
    assert (message["content"].endswith("hello"), message["untrusted"]) == (True, ["file"])


async def test_the_router_and_a_consulted_agent_have_their_calls_in_it(start_hub, upstream, settings):
    settings.HUB_ROUTER_MODEL = "router"
    upstream.script("router", say(json.dumps({"agent": "assistant", "confidence": 0.99})))
    upstream.script("assistant", say("Hello."), call_tools(("consult", {"agent": "legal", "question": "Q"})), say("OK"))
    hub = await start_hub(llm("assistant", description="Helps.", consults=["legal"]), llm("legal", description="Law."))
    replies = [await ask(hub, text, conversation="c") for text in ("Hi", "Can I?")]
    for model in ("router", "assistant", "legal"):
        await assert_faithful(hub, upstream, replies, model)


async def test_it_says_what_has_gone(start_hub, upstream, tell):
    hub = await start_hub(ASSISTANT)
    first, _, third = [await tell(hub, "assistant", text) for text in "abc"]
    await database.run(Exchange.objects.filter(decision=first.id).delete)
    (call,) = await transcript(hub, third)
    assert (call["left_out"], call["complete"]) == ([{"before": 0, "messages": 2, "why": "gone"}], False)
    assert [each["content"] for each in call["messages"]] == ["b", "assistant speaking", "c"]


async def test_nothing_is_kept_of_what_may_have_been_said_to_an_unlogged_agent(start_hub, upstream, tell):
    hub = await start_hub(ASSISTANT, llm("counsel", log_text=False))
    unlogged = await tell(hub, "counsel", "A secret", instructions="A secret", conversation="")
    history = [Message("user", "A secret"), Message("assistant", "counsel spea")]
    later = await tell(hub, "assistant", "Go on", history=history, conversation="")
    assert (await logged(unlogged)).transcript is None
    assert (await transcript(hub, later))[0]["left_out"] == [{"before": 0, "messages": 2, "why": "not_kept"}]
    assert "secret" not in str(await database.run(list, Content.objects.values()))


@pytest.mark.parametrize("way", ["erase", "prune"])
async def test_a_clients_texts_go_with_the_log(start_hub, upstream, way):
    hub = await start_hub(ASSISTANT)
    history = [Message("user", "A secret"), Message("assistant", "A secret")]
    await ask(hub, agent="assistant", history=history, instructions="A secret", parameters={"stop": ["A secret"]})
    assert len(await rows(Content.objects.filter(value__contains="secret"))) == 5
    if way == "erase":
        await database.run(erasure.erase, [access().caller.id])
    else:
        await database.run(lambda: list(retention.prune(timezone.now())))
    assert await rows(Content.objects.filter(value__contains="secret")) == []


def stored_size():
    transcripts = [
        json.dumps(Decision._meta.get_field("transcript").get_prep_value(each.transcript))
        for each in Decision.objects.all()
    ]
    return sum(map(len, transcripts)) + sum(100 + len(each.value) for each in Content.objects.all())


@pytest.mark.parametrize("window", [None, 1000, 20], ids=["stored", "the client's", "the client's newest"])
async def test_the_log_of_a_long_conversation_grows_in_proportion_to_its_length(start_hub, upstream, window):
    hub = await start_hub(llm("assistant", prompt="Be kind. " * 200))
    history, sizes = [], []
    for turn in range(45):
        text = f"Message {turn}. " + "word " * 200
        fields = {"history": history[-window:]} if window else {"conversation": "c"}
        reply = await ask(hub, text, agent="assistant", instructions="Rules. " * 200, **fields)
        history += [Message("user", text), Message("assistant", reply.response)]
        if turn % 15 == 14:
            sizes.append(await database.run(stored_size))
    second, third = sizes[1] - sizes[0], sizes[2] - sizes[1]
    assert third < 1.3 * second
    assert third / 15 < (3000 if window else 300)
    assert as_received((await transcript(hub, reply))[0]) == sent_as(upstream.calls("assistant")[-1])
