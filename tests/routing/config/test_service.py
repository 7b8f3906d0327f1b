import uuid

import pytest
from django.contrib.auth.models import Permission

from agents.models import AgentConfig, ConfigToken
from routing.access.permissions import Actor
from routing.classify import trainer
from routing.config.schema import Config
from routing.config.service import ConfigService
from routing.errors import Forbidden
from routing.models import ExampleEdit, Key, Label, Lesson
from tests.support import eventually
from tests.support.hubs import SERVICE, access, ask, configure, llm, python
from tests.support.upstream import error

CHANGES = {
    "apply": lambda service: service.apply(Config()),
    "create": lambda service: service.create_agent(AgentConfig.objects.first().spec()),
    "change": lambda service: service.change_agent("echo", {"timeout": 5}),
    "disable": lambda service: service.set_enabled(["echo"], enabled=False),
    "save": lambda service: service.save(AgentConfig.objects.first()),
    "delete": lambda service: service.delete(AgentConfig.objects.first()),
    "issue": lambda service: service.issue_key(Key(name="new")),
    "revoke": lambda service: service.revoke_keys([]),
    "teach": lambda service: service.teach([], []),
    "undo": lambda service: service.undo(Lesson()),
    "force open": lambda service: service.force_open("echo"),
    "reset": lambda service: service.reset_breaker("echo"),
}


@pytest.fixture
def reader(client, django_user_model):
    """Staff who may read text, and nothing more."""
    SERVICE.apply(Config.parse({"agents": [python("echo", examples=["one"])]}))
    user = django_user_model.objects.create(username="reader", is_staff=True)
    user.user_permissions.add(Permission.objects.get(codename="read_text"))
    client.force_login(user)
    return user


@pytest.mark.parametrize("change", CHANGES.values(), ids=CHANGES)
def test_every_change_takes_a_permission(reader, change):
    before = ConfigToken.current()
    for actor in (Actor.of_user(reader), Actor.of_key(access())):
        with pytest.raises(Forbidden):
            change(ConfigService(actor))
    assert ConfigToken.current() == before


def test_reading_text_is_not_enough_to_apply_discard_or_undo_a_colleagues_draft(client, reader):
    def label(author):
        return Label.objects.create(decision=uuid.uuid4(), text="a", agent="echo", author=author, confidence=0)

    lesson = SERVICE.teach([], [ExampleEdit(agent="echo", added=["two"], removed=[])])
    edit = ExampleEdit.objects.create(agent="echo", added=["three"], removed=[])
    for form in ({"edits": edit.pk}, {"labels": label("colleague").pk}):
        for button in ({}, {"discard": ""}):
            assert client.post("/review/replay/", form | button).status_code == 403
    assert client.post(f"/review/undo/{lesson.pk}/").status_code == 403
    assert client.post("/review/replay/", {"labels": label("reader").pk, "discard": ""}).status_code == 302
    assert AgentConfig.objects.get(name="echo").examples == ["one", "two"]
    assert [each.author for each in Label.objects.all()] == ["colleague"]


async def test_an_agent_that_is_out_of_order_gets_another_chance_when_its_set_up_changes(start_hub, upstream):
    upstream.script("a", error(404))
    broken = llm("a", keywords=["hello"], breaker={"failures": 1})
    hub = await start_hub(broken)
    await ask(hub)
    await configure(broken | {"description": "Nothing that would mend it"})
    await hub.services.sync()
    assert (await ask(hub)).outcome == "unavailable"
    await configure(broken | {"model": "good"})
    await hub.services.sync()
    assert (await ask(hub)).response == "good speaking"


async def test_a_retraining_that_fails_is_shown_and_tried_again(start_hub, monkeypatch):
    hub = await start_hub(python("echo", examples=["Repeat after me"]))
    with monkeypatch.context() as patch:
        patch.setattr(trainer, "train", lambda *args, **options: 1 / 0)
        await configure(python("parrot", examples=["Zeppelin timetable"]))
        await eventually(lambda: "ZeroDivisionError" in hub.services.trainer.trouble)
    await eventually(lambda: not hub.services.trainer.trouble)
    assert (await ask(hub, "Zeppelin timetable")).parts[0].agent == "parrot"
