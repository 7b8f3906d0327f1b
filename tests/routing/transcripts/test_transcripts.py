import json

import pytest
from django.core import serializers
from django.utils import timezone

from agents.base import Message
from agents.client_tools import ClientResult, ClientTool
from agents.support import database
from routing.files import stored
from routing.files.uploads import decode_upload
from routing.journal import erasure, retention
from routing.models import Content, Decision, Exchange, StoredFile, ToolCall
from routing.transcripts.model_calls import model_calls
from tests.routing.marks import office
from tests.support.files import encoded, png
from tests.support.hubs import SERVICE, access, ask, configure, llm, logged, rows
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


@pytest.mark.parametrize("api", ["chat", "responses", "messages"])
async def test_on_each_wire_the_parameters_are_kept_and_no_text_goes_with_them(start_hub, upstream, tell, api):
    upstream.script("assistant", call_tools(("my_leave", {}), text="Looking."), say("Three days."), say("Bye."))
    parameters = {"max_tokens": 500, "stop": ["END"]} if api != "responses" else {"max_tokens": 500}
    agent = ASSISTANT | {"provider": "own", "unmasked": ["cards"], "accepts": ["image/*"], "parameters": parameters}
    hub = await start_hub(agent, providers=[{"name": "own", "base_url": upstream.url, "api": api}])
    picture = decode_upload("file", "a.png", "image/png", encoded(png()))
    await tell(hub, "assistant", f"A secret {CARD}", files=[picture])
    (call,) = await transcript(hub, await tell(hub, "assistant", "Thanks"))

    assert call["parameters"].items() >= parameters.items()
    assert [each["role"] for each in call["messages"]] == ["user", "assistant", "tool", "assistant", "user"]
    assert call["messages"][1]["tool_calls"][0]["id"] in json.dumps(upstream.calls("assistant")[-1].body)
    assert (call["messages"][0]["content"], call["unmasked"]) == ("A secret [card ending 4242]", ["cards"])
    assert "secret" not in str(await rows(Content.objects.values()))


async def test_a_secret_that_json_would_escape_is_masked_in_a_result(start_hub, upstream, tell):
    office.mailbox[:] = [f"Card:\n{CARD}"]
    upstream.script("assistant", call_tools(("read_inbox", {})), say("Read."))
    hub = await start_hub(ASSISTANT | {"unmasked": ["cards"]})
    calls = await transcript(hub, await tell(hub, "assistant", "Read it"))
    assert CARD in str(upstream.calls("assistant")[-1].body)
    assert "[card ending 4242]" in calls[1]["messages"][-1]["content"]
    assert CARD not in json.dumps(calls)


@pytest.mark.parametrize(
    "args", ["{broken", '{"a": NaN}', '{"a": "\\ud800\\u0000"}', "[" * 900 + "]" * 900, "9" * 5000]
)
async def test_odd_arguments_lose_neither_the_decision_nor_its_transcript(start_hub, upstream, tell, args):
    upstream.script("assistant", call_tools(("my_leave", args), ("a\x00", {}), text="\ud800\x00"), say("Done."))
    hub = await start_hub(ASSISTANT)
    first, second = await transcript(hub, await tell(hub, "assistant", "Go"))
    assert (len(first["reply"]["tool_calls"]), second["reply"]["content"]) == (2, "Done.")
    assert json.dumps([first, second], allow_nan=False, ensure_ascii=False).encode()


async def test_a_stand_in_and_a_hand_over_each_have_their_own_calls(start_hub, upstream, tell):
    upstream.script("first", call_tools(("my_leave", {})), error(500))
    upstream.script("second", call_tools(("my_leave", {})), call_tools(("hand_over", {"agent": "third"})))
    second = llm("second", tools=["my_leave"], hands_over_to=["third"])
    hub = await start_hub(llm("first", tools=["my_leave"], stand_in="second"), second, llm("third"))
    replies = [await tell(hub, "first", "Go"), await tell(hub, "third", "More")]
    for model in ("first", "second", "third"):
        await assert_faithful(hub, upstream, replies, model)
    made = {str(call.pk): call.agent for call in await rows(ToolCall.objects)}
    turns = (await logged(replies[0])).transcript
    assert [made[turn.calls[0].calls[0].row] for turn in turns[:2]] == ["first", "second"]


async def test_a_history_that_was_sent_again_without_its_steps_reads_so(start_hub, upstream, tell):
    upstream.script("assistant", call_tools(("my_leave", {}), text="Looking."), say("A."), error(400), say("B."))
    hub = await start_hub(ASSISTANT)
    calls = await assert_faithful(hub, upstream, [await tell(hub, "assistant", text) for text in "ab"])
    assert calls[2]["messages"] != calls[3]["messages"]


async def test_a_retry_and_the_reply_that_it_replaced_both_read_as_they_were_made(start_hub, upstream, tell):
    hub = await start_hub(ASSISTANT)
    replies = [await tell(hub, "assistant", text) for text in "ab"]
    replies.append(await tell(hub, "assistant", "b", retry_of=replies[-1].id))
    replies.append(await tell(hub, "assistant", "c"))
    await assert_faithful(hub, upstream, replies)


async def test_a_file_that_the_model_refused_is_marked_and_so_is_one_that_has_gone(start_hub, upstream, tell):
    upstream.script("assistant", error(400, "no images"), error(400, "no images"), say("Sorry."))
    hub = await start_hub(llm("assistant", accepts=["image/*"]))
    picture = decode_upload("file", "refused.png", "image/png", encoded(png()))
    reply = await tell(hub, "assistant", "Look", files=[picture])
    refused, taken = await transcript(hub, reply)
    assert [call["messages"][0]["files"][0]["left_out"] for call in (refused, taken)] == [False, True]
    assert taken["messages"][0]["content"].endswith("so it was left out.]")
    await database.run(stored.remove, StoredFile.objects.all())
    assert [(call["files_gone"], call["complete"]) for call in await transcript(hub, reply)] == [(1, False)] * 2


async def test_the_router_is_shown_an_agent_by_the_name_that_it_had_then(start_hub, upstream, settings):
    settings.HUB_ROUTER_MODEL = "router"
    upstream.script("router", say(json.dumps({"agent": "assistant", "confidence": 0.99})))
    hub = await start_hub(llm("assistant", description="Helps."), llm("legal", description="Law."))
    replies = [await ask(hub, text, conversation="c") for text in ("Hi", "Can I?")]
    await database.run(SERVICE.change_agent, "assistant", {"name": "helper"})
    assert "agent assistant" in (await assert_faithful(hub, upstream, replies, "router"))[-1]["messages"][0]["content"]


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


async def test_the_routers_reasoning_is_not_stored_again(start_hub, upstream, settings):
    settings.HUB_ROUTER_MODEL = "router"
    answer = json.dumps({"reasoning": 'It is about the law, so "legal" has it.', "agent": "legal", "confidence": 0.99})
    upstream.script("router", say(answer))
    hub = await start_hub(llm("assistant", description="Helps."), llm("legal", description="Law."))
    reply = await ask(hub, "Can I?")
    assert (await transcript(hub, reply))[0]["reply"]["content"] == answer
    assert "about the law" not in str((await logged(reply)).transcript)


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


async def test_a_dump_brings_transcripts_back(start_hub, upstream, tell):
    upstream.script("assistant", call_tools(("my_leave", {}), ("nothing", {"a": None})), say("Done."))
    hub = await start_hub(ASSISTANT)
    reply = await tell(hub, "assistant", "Go", history=[Message("user", "a"), Message("assistant", "b")])
    before = await transcript(hub, reply)

    def dump_and_load():
        dump = serializers.serialize("json", [*Decision.objects.all(), *Content.objects.all()])
        Content.objects.all().delete()
        Decision.objects.update(transcript=None)
        for each in serializers.deserialize("json", dump):
            each.save()

    await database.run(dump_and_load)
    assert (len(before), await transcript(hub, reply)) == (2, before)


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
        text = f"Message {turn}. " + "word " * 190  # like the instructions, too short to be marked as a paste
        fields = {"history": history[-window:]} if window else {"conversation": "c"}
        reply = await ask(hub, text, agent="assistant", instructions="Rules. " * 140, **fields)
        history += [Message("user", text), Message("assistant", reply.response)]
        if turn % 15 == 14:
            sizes.append(await database.run(stored_size))
    second, third = sizes[1] - sizes[0], sizes[2] - sizes[1]
    assert third < 1.3 * second
    assert third / 15 < (3000 if window else 130)
    assert as_received((await transcript(hub, reply))[0]) == sent_as(upstream.calls("assistant")[-1])
