"""A marker goes into every place that text can come from, and the whole database is then searched for it."""

import json

import pytest
from django.apps import apps

from agents.base import Message
from routing.errors import Unavailable
from routing.models import Decision, Exchange
from routing.models.redaction import Redactable, Safe, StoredRecord
from tests.operations.test_privacy import everything
from tests.routing.classify.test_llm_router import choose
from tests.support.hubs import ask, llm, python, rows
from tests.support.upstream import call_tools, delta, error, say, stream, whole

MARKER = "xylophone"


@pytest.fixture(params=["logged", "hub", "agent"])
def log_text(request, settings):
    """The agents' own setting. With everything logged, the marker must be found."""
    settings.HUB_LOG_TEXT = request.param != "hub"
    return request.param != "agent"


async def assert_stored_only_if_logged(settings, log_text):
    assert await rows(Decision.objects)
    assert await rows(Exchange.objects)
    assert (MARKER in await everything()) is (settings.HUB_LOG_TEXT and log_text)


async def test_a_python_agent_and_its_tools(start_hub, settings, log_text):
    agent = python("indiscreet", tools=["find", "blurt"], examples=["refuse it", "crash it"], log_text=log_text)
    hub = await start_hub(agent | {"keywords": ["answer", "silently"]})
    for ending in ("refuse", "refuse silently", "crash", "crash silently", "answer"):
        await ask(hub, f"{ending} {MARKER}")
    await ask(hub, f'refuse it "{MARKER}"')
    await assert_stored_only_if_logged(settings, log_text)


async def test_models_the_router_and_remote_agents(start_hub, upstream, settings, log_text):
    settings.HUB_ROUTER_MODEL, settings.HUB_ROUTER_THRESHOLD = "router", 1
    upstream.script("router", choose("a", reasoning=MARKER), error(401, MARKER))
    upstream.script(
        "a",
        call_tools((MARKER, {MARKER: MARKER}), ("find", MARKER), text=MARKER),
        stream(delta(MARKER, reasoning_content=MARKER), delta(refusal=MARKER)),
        error(401, MARKER),
        say(MARKER, {"error": {"message": MARKER}}),
    )
    upstream.script("far", whole({"error": MARKER}, 404))
    far = {"name": "far", "kind": "http", "url": f"{upstream.root}/far", "log_text": log_text}
    hub = await start_hub(llm("a", description="All", examples=["hello"], tools=["find"], log_text=log_text), far)
    fields = {"history": [Message("user", MARKER)], "instructions": MARKER, "parameters": {"stop": [MARKER]}}
    for _ in range(3):
        await ask(hub, f"hello {MARKER}", **fields)
    with pytest.raises(Unavailable):
        await ask(hub, MARKER, agent="far")
    await assert_stored_only_if_logged(settings, log_text)


def test_a_new_field_is_private_until_it_is_declared_safe():
    class Inner(StoredRecord):
        count: Safe[int] = 0
        note: str = ""

    class Outer(StoredRecord):
        inner: Safe[list[Inner]]
        hidden: list[Inner] = []

    record = Outer(inner=[Inner(count=2, note=MARKER)], hidden=[Inner(count=3)])
    assert json.loads(record.redacted().model_dump_json()) == {"inner": [{"count": 2, "note": ""}], "hidden": []}


@pytest.mark.parametrize("model", [model for model in apps.get_models() if issubclass(model, Redactable)])
def test_what_is_withheld_becomes_a_plain_value(model):
    row = model()
    row.withhold_text()
    withheld = [field for field in model._meta.concrete_fields if field.name not in model.safe_fields]
    plain = ("", None, [], "Unlogged conversation")
    assert [field.name for field in withheld if getattr(row, field.attname) not in plain] == []
