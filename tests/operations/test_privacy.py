"""Retention, erasure, unlogged text and the permission to read text."""

import asyncio
import json
from datetime import timedelta
from io import StringIO

import pytest
from django.apps import apps
from django.contrib.auth.models import Permission
from django.core.management import CommandError, call_command
from django.utils import timezone

from agents.support import database
from routing.access.keys import key_access
from routing.learning import lessons
from routing.models import Approval, Conversation, Decision, Exchange, Key, Label, ToolCall
from routing.stats.status import status
from tests.support import eventually, plugin
from tests.support.hubs import DOOR, OWNER, SERVICE, access, ask, llm, logged, python, rows
from tests.support.sockets import feed, open_socket
from tests.support.upstream import call_tools, error, say

SECRET = "xylophone"
PAYER = python("caller", tools=["pay", "find"])
LARGE = {"name": "large", "tool": "pay", "when": "args.amount > 100", "effect": "approve"}


async def command(*args):
    await database.run(call_command, *args, stdout=(out := StringIO()), stderr=StringIO())
    return out.getvalue()


async def everything():
    models = [model for model in apps.get_models() if model._meta.managed]
    return str([await rows(model.objects.values()) for model in models])


def age(days):
    for model in (Decision, Exchange, ToolCall):
        model.objects.update(created=timezone.now() - timedelta(days=days))


async def test_prune_removes_what_is_old_and_keeps_figures_and_open_approvals(start_hub):
    hub = await start_hub(python("echo"), PAYER, policies=[LARGE])
    await ask(hub, SECRET, agent="echo")
    await ask(hub, "first", agent="echo", conversation="goes on")
    for amount in (5, 500):
        await ask(hub, json.dumps(["pay", {"amount": amount}]), agent="caller")
    await database.run(age, 31)
    await ask(hub, "recent", agent="echo", conversation="goes on")

    expected = "decisions: 4, exchanges: 4, tool calls: 1.\n"
    assert await command("prune", "--older-than", "30", "--dry-run") == f"Would remove {expected}"
    assert await command("prune", "--older-than", "30") == f"Removed {expected}"
    assert [each.message for model in (Decision, Exchange) for each in await rows(model.objects)] == ["recent"] * 2
    assert SECRET not in await everything()
    assert (len(await rows(Approval.pending())), (await database.run(status, []))["requests"]) == (1, 5)


@pytest.mark.parametrize("days", ["-1", "nan", "1e9", "30d"])
def test_prune_refuses_what_is_not_a_number_of_days(days):
    with pytest.raises(CommandError, match="not a number of days"):
        call_command("prune", f"--older-than={days}")


async def test_a_running_hub_keeps_to_its_retention(start_hub, settings, monkeypatch):
    monkeypatch.setattr("routing.runtime.periodic.RETENTION_SECONDS", 0.1)
    settings.HUB_RETENTION_DAYS = 7
    hub = await start_hub(python("echo"))
    await ask(hub, "old", agent="echo")
    await database.run(age, 8)
    await ask(hub, "new", agent="echo")
    await eventually(lambda: list(Decision.objects.values_list("message", flat=True)) == ["new"])


async def test_erasing_a_user_leaves_none_of_their_words_and_all_of_anothers(start_hub):
    hub = await start_hub(python("echo", examples=["repeat this"]), PAYER, policies=[LARGE])
    leaver, stayer = (access(delegate=True).on_behalf_of(user) for user in ("leaver", "team:leaver"))
    said = await ask(hub, f"tune my {SECRET} please", by=leaver, conversation="c")
    await ask(hub, json.dumps(["pay", {"amount": 500, "to": SECRET}]), agent="caller", by=leaver)
    label = await database.run(lessons.label, await logged(said), 0, "echo", OWNER)
    await database.run(SERVICE.teach, [label], [])
    await hub.services.config.refresh()
    await hub.services.trainer.settled()
    quoting = await ask(hub, "tune my piano please", by=stayer, conversation="c")
    assert SECRET in str((await logged(quoting)).parts)
    await database.run(Decision.objects.filter(pk=said.id).delete)  # a label outlives its decision

    await command("erase", "leaver", "--dry-run")
    assert await rows(Label.objects)
    assert (
        await command("erase", "leaver")
        == "Erased reviewed labels: 1, decisions: 1, conversations: 2, tool calls: 1.\n"
    )
    assert SECRET not in await everything()
    assert [each.owner for each in await rows(Conversation.objects)] == [stayer.caller.id]
    await eventually(lambda: SECRET not in str(hub.services.trainer.model.examples))


async def test_erasing_can_be_held_to_one_keys_user(start_hub):
    hub, keys = await start_hub(python("echo")), [Key(name=name, delegate=True) for name in ("slack", "web")]
    for key in keys:
        await database.run(key.issue)
        await ask(hub, agent="echo", by=key_access(key).on_behalf_of("same"))
    for vague, message in (((), "2 callers go by"), (("--key", ""), "no key named")):
        with pytest.raises(CommandError, match=message):
            await command("erase", "same", *vague)
    await command("erase", "same", "--key", "slack")
    assert [each.caller for each in await rows(Decision.objects)] == ["web"]
    with pytest.raises(CommandError, match="holds nothing"):
        await command("erase", "same", "--login")


@pytest.mark.parametrize("scope", ["hub", "agent", "stand-in"])
async def test_unlogged_text_is_stored_nowhere_and_still_remembered(
    start_hub, upstream, settings, spans, monkeypatch, caplog, scope
):
    monkeypatch.setenv("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT", "true")
    settings.HUB_LOG_TEXT = scope != "hub"
    upstream.script("first", error(500, f"cannot do {SECRET}"))
    upstream.script("second", call_tools(("find", {"query": SECRET})), say(f"About {SECRET}"))
    first = llm("first", examples=["tell me about it"], stand_in="second", log_text=scope != "agent")
    hub = await start_hub(first, llm("second", tools=["find"], log_text=scope != "stand-in"))

    record = await ask(hub, f"tell me about {SECRET}", conversation="c")
    assert (record.response, (await logged(record)).agent) == (f"About {SECRET}", "second")
    assert [(call.tool, call.status) for call in await rows(ToolCall.objects)] == [("find", "succeeded")]
    assert SECRET not in await everything() + "".join(span.to_json() for span in spans()) + caplog.text

    await ask(hub, "more", agent="second", conversation="c")
    assert f"found {SECRET}" in str(upstream.calls("second")[-1].body["messages"])
    monkeypatch.setattr("routing.conversations.unlogged.MAX_KEPT", 0)
    hub.services.unlogged.evict()
    assert (await ask(hub, "more", agent="second", conversation="c")).outcome == "answered"
    assert upstream.calls("second")[-1].body["messages"][0]["content"].startswith("more")


async def test_other_agents_text_is_logged_unless_it_could_repeat_what_is_not(start_hub):
    hub = await start_hub(python("echo"), python("recall"), python("parrot", log_text=False))
    await ask(hub, SECRET, agent="parrot", conversation="c")
    assert SECRET in (await ask(hub, agent="recall", conversation="c")).response
    assert SECRET not in await everything()
    assert (await logged(await ask(hub, "plain", agent="echo"))).message == "plain"


def test_staff_read_text_only_with_the_permission(server):
    session = server.sign_in("auditor")
    with open_socket(server, "/ws/dashboard/", session) as socket:
        made = server.chat(json.dumps(["find", {"query": SECRET}]), agent="caller")
        shown = next(item for item, _ in feed(socket) if item.get("id") == made["decision"])
    assert (shown["agent"], shown["message"]) == ("caller", "")
    decision, call = made["decision"], made["parts"][0]["calls"][0]["id"]
    pages = [
        *("/decisions/", "/decisions/?format=csv", f"/decisions/{decision}/", "/admin/routing/decision/"),
        *(f"/admin/routing/decision/{decision}/change/", f"/admin/routing/toolcall/{call}/change/"),
    ]
    searches = [f"/decisions/?q={SECRET}", f"/admin/routing/decision/?q={SECRET}"]
    searches += [f"/admin/routing/decision/?message__contains={SECRET}"]
    owner = server.sign_in("owner")
    for path, telling in [*((path, SECRET) for path in pages), *((path, decision) for path in searches)]:
        assert telling in owner.get(server.url + path).text, path
        assert telling not in session.get(server.url + path).text, path
    assert {session.get(server.url + path).status_code for path in pages} == {200}
    assert {session.get(server.url + path).status_code for path in ("/review/", "/review/replay/")} == {403}
    for path in ("/api/decisions", f"/api/decisions/{decision}"):
        assert [SECRET in server.get(path, key).text for key in ("admin", "textless")] == [True, False]
    assert server.post(f"/api/decisions/{decision}/label", {"label": "echo"}, "textless").status_code == 403


def test_the_permission_can_be_given_to_a_user(client, django_user_model):
    Decision.objects.create(id="0" * 32, created=timezone.now(), message=SECRET)
    client.force_login(user := django_user_model.objects.create(username="teammate", is_staff=True))
    assert SECRET not in client.get("/decisions/").text
    user.user_permissions.add(Permission.objects.get(codename="read_text"))
    assert SECRET in client.get("/decisions/").text


async def test_a_request_in_flight_brings_no_erased_text_back(start_hub):
    plugin.released.clear()
    plugin.lifecycle.clear()
    hub = await start_hub(python("lingers", tools=["find"]), python("echo"))
    leaver = access(delegate=True).on_behalf_of("leaver")
    await ask(hub, f"my {SECRET}", agent="echo", by=leaver, conversation="c")
    in_flight = asyncio.create_task(ask(hub, SECRET, agent="lingers", by=leaver, conversation="c"))
    await eventually(lambda: plugin.lifecycle)
    await command("erase", "leaver")
    plugin.released.set()
    assert (await in_flight).response.startswith(SECRET)
    assert SECRET not in await everything()

    await ask(hub, "I am back", agent="echo", by=leaver, conversation="c")
    assert [each.message for each in await rows(Decision.objects)] == ["I am back"]


@pytest.mark.parametrize("needs_approval", [False, True])
async def test_a_tool_call_in_flight_leaves_no_file_of_the_erased(start_hub, caplog, needs_approval):
    plugin.released.clear()
    plugin.lifecycle.clear()
    policy = {"name": "notes", "tool": "slow_note", "effect": "approve"}
    hub = await start_hub(python("caller", tools=["slow_note"]), policies=[policy] if needs_approval else [])
    key = Key(name="front", delegate=True, tools=["slow_note"])
    await database.run(key.issue)
    running = asyncio.create_task(
        hub.call_tool(key_access(key).on_behalf_of("leaver"), "slow_note", {"text": SECRET}, DOOR)
    )
    if needs_approval:
        call, _ = await running
        running = asyncio.create_task(hub.approvals.decide(call.pk, approve=True, by="staff", admin=True))
    await eventually(lambda: plugin.lifecycle)
    await command("erase", "leaver")
    plugin.released.set()
    await running
    assert SECRET not in await everything()
    assert "could not be recorded" not in caplog.text


async def test_an_approver_is_told_that_the_caller_was_erased_while_the_call_ran(start_hub, client):
    plugin.released.clear()
    plugin.lifecycle.clear()
    hub = await start_hub(policies=[{"name": "notes", "tool": "slow_note", "effect": "approve"}])
    front = Key(name="front", delegate=True, tools=["slow_note"])
    await database.run(front.issue)
    headers = {"Authorization": f"Bearer {await database.run(Key(name='staff', admin=True).issue)}"}
    call, _ = await hub.call_tool(key_access(front).on_behalf_of("leaver"), "slow_note", {"text": SECRET}, DOOR)
    url = f"/api/approvals/{call.pk}/approve"
    approving = asyncio.create_task(asyncio.to_thread(client.post, url, headers=headers))
    await eventually(lambda: plugin.lifecycle)
    await command("erase", "leaver")
    plugin.released.set()
    response = await approving
    assert response.status_code == 404
    assert "Your decision was carried out" in response.json()["error"]["message"]


async def test_erasing_succeeds_while_the_person_keeps_chatting(start_hub):
    hub = await start_hub(python("recall"))
    leaver = access(delegate=True, rate="100000/minute").on_behalf_of("leaver")
    await ask(hub, SECRET, agent="recall", by=leaver, conversation="c0")
    erasing = asyncio.create_task(command("erase", "leaver"))

    async def chat(conversation):
        while not erasing.done():
            await ask(hub, "And?", agent="recall", by=leaver, conversation=conversation)

    await asyncio.gather(erasing, *(chat(f"c{number}") for number in range(4)))
    assert SECRET not in await everything()
