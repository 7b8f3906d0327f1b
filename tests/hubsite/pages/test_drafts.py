import html
import re
import threading
import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.contrib.auth.models import Permission, User
from django.db import connection
from django.test import Client

from agents.models import AgentConfig
from routing.config.schema import Config
from routing.learning import lessons
from routing.models import ExampleEdit, Label
from tests.support import wait_for
from tests.support.hubs import SERVICE, llm
from tests.support.upstream import error, say
from tests.support.writer import by_agent, wrote

EDITOR = "/review/examples/billing/"
DRAFT = "/review/examples/billing/draft/"
REPLAY = "/review/replay/"


@pytest.fixture(autouse=True)
def committee(transactional_db, upstream, settings):
    settings.HUB_AGENT_MODEL = "writer"
    upstream.script("writer", by_agent(billing=[wrote("Pay now")], fallback=[wrote("Zeppelin")]))
    SERVICE.apply(Config.parse({"agents": [llm("billing", description="Invoices", examples=["one", "two"])]}))


def staff(name, permissions=("read_text", "change_agentconfig")):
    user = User.objects.create(username=name, is_staff=True)
    user.user_permissions.set(Permission.objects.filter(codename__in=permissions))
    client = Client()
    client.force_login(user)
    return client


@pytest.fixture
def owner():
    return staff("owner")


@pytest.fixture
def teammate():
    return staff("teammate")


def shown_in(response):
    return html.unescape(re.search(r'name="initial-examples"(?: value="([^"]*)")?', response.text)[1] or "")


def open_editor(client, path=EDITOR, **fields):
    """Returns a function that saves the form, however much later."""
    shown = shown_in(client.get(path))
    return lambda *lines: client.post(path, {"initial-examples": shown, "examples": "\r\n".join(lines), **fields})


def drafts():
    return list(ExampleEdit.objects.filter(lesson=None).values_list("author", "added", "removed"))


def applied():
    SERVICE.teach(*lessons.drafts())
    return AgentConfig.objects.get(name="billing").examples


def test_edits_that_overlap_all_survive_each_with_its_author(owner, teammate):
    first, second = open_editor(owner), open_editor(teammate)
    first("one", "two", "owner's")
    owner.post(DRAFT)
    SERVICE.change_agent("billing", {"examples": ["one", "two", "live"]})
    second("two", "teammate's")
    assert (drafts()[0], drafts()[-1]) == (("owner", ["owner's"], []), ("teammate", ["teammate's"], ["one"]))
    assert applied() == ["two", "live", "owner's", "Pay now", "teammate's"]


def test_a_form_that_was_refused_remembers_what_it_first_showed(owner, teammate):
    save = open_editor(owner)
    open_editor(teammate)("one", "two", "teammate's")
    assert shown_in(save("x" * 3000)).splitlines() == ["one", "two"]


def test_saving_twice_or_editing_again_keeps_one_draft(owner):
    save = open_editor(owner)
    save("one", "new")
    save("one", "new")
    open_editor(owner)("one", "new", "newer")
    assert drafts() == [("owner", ["new", "newer"], ["two"])]
    open_editor(owner)("one", "two")
    assert drafts() == []


def test_a_later_edit_does_not_bring_back_what_a_colleague_took_out(owner, teammate):
    open_editor(owner)("one", "two", "disputed")
    open_editor(teammate)("one", "two")
    open_editor(owner)("one", "two", "other")
    assert applied() == ["one", "two", "other"]


def test_a_model_written_line_can_be_taken_out_and_its_draft_stays_marked(owner):
    owner.post(DRAFT)
    ExampleEdit.objects.filter(agent="fallback").delete()
    open_editor(owner)("one", "two")
    assert list(ExampleEdit.objects.values_list("model_written", flat=True)) == [True, False]
    assert applied() == ["one", "two"]


def test_the_admin_keeps_examples_that_changed_while_its_form_was_open(owner, teammate):
    path = f"/admin/agents/agentconfig/{AgentConfig.objects.get(name='billing').pk}/change/"
    fields = {"kind": "llm", "position": 0, "timeout": 60, "breaker_failures": 5, "breaker_open_seconds": 30}
    fields["name"] = "billing"
    first, second = open_editor(owner, path, **fields), open_editor(teammate, path, **fields)
    first("owner's", "one", "two")
    second("two", "teammate's")
    assert AgentConfig.objects.get(name="billing").examples == ["owner's", "two", "teammate's"]


def test_your_own_drafts_go_at_once_and_other_peoples_after_a_question(owner):
    edits = [ExampleEdit.objects.create(agent="billing", added=["a"], removed=[], author=by) for by in ("owner", "tom")]
    label = Label.objects.create(decision=uuid.uuid4(), text="a", agent="billing", author="tom", confidence=0)
    asked = owner.post(REPLAY, {"discard": "", "edits": [edit.pk for edit in edits], "labels": label.pk})
    assert "2 drafts by <strong>tom" in asked.text
    assert (drafts(), Label.objects.count()) == ([("tom", ["a"], [])], 1)
    owner.post(REPLAY, {"discard": "", "confirmed": "", "edits": edits[1].pk, "labels": label.pk})
    assert lessons.drafts() == ([], [])


def test_confirming_is_no_substitute_for_the_permission():
    edit = ExampleEdit.objects.create(agent="billing", added=["a"], removed=[], author="owner")
    reader = staff("reader", ["read_text"])
    assert reader.post(REPLAY, {"discard": "", "confirmed": "", "edits": edit.pk}).status_code == 403
    assert len(drafts()) == 1


def test_the_button_is_a_post_by_someone_who_may_change_agents(owner, upstream):
    assert owner.get(DRAFT).status_code == 405
    assert staff("reader", ["read_text"]).post(DRAFT).status_code == 403
    assert upstream.calls("writer") == []


def test_someone_who_may_not_see_the_replay_returns_to_the_agent():
    response = staff("editor", ["change_agentconfig"]).post(DRAFT, follow=True)
    assert "Someone who may read messages can replay" in response.text


def test_a_failure_is_shown_beside_the_button(owner, upstream):
    assert "is not a language" in owner.post(DRAFT, {"languages": "\x00"}, follow=True).text
    upstream.script("writer", error(401, "bad key"))
    assert re.search("Nothing was written for billing: .*bad key", owner.post(DRAFT, follow=True).text)


def test_the_database_is_free_while_the_model_writes_and_two_clicks_leave_one_draft(owner, teammate, upstream):
    finish = threading.Event()
    upstream.script("writer", by_agent(billing=[say(finish, '{"examples": ["Pay now"]}')], fallback=[wrote("Hm")]))

    def click(client):
        try:
            return client.post(DRAFT).url
        finally:
            connection.close()

    with ThreadPoolExecutor() as pool:
        clicks = [pool.submit(click, client) for client in (owner, teammate)]
        wait_for(lambda: len(upstream.calls("writer")) == 4)
        SERVICE.change_agent("billing", {"timeout": 5})
        assert not any(each.done() for each in clicks)
        finish.set()
    assert {each.result() for each in clicks} == {REPLAY, EDITOR}  # the later run had nothing to add
    assert [added for _, added, _ in drafts()] == [["Pay now"], ["Hm"]]
