"""Back loads a form afresh, and the browser must not lay what the form held before over newer values."""

import pytest
from playwright.sync_api import expect

from tests.support.hubs import llm

EDITOR = "/review/examples/billing/"


@pytest.fixture
def hub(fresh):
    config = {
        "agents": [llm("billing", examples=["one"])],
        "groups": [{"name": "team", "agents": ["billing"], "daily_cost": 9}],
    }
    fresh.start("--init", fresh.write(config)).populate({"admin": {"admin": True}})
    return fresh


def change_form(hub, table, name, column="name"):
    [(pk,)] = hub.query(f"select id from {table} where {column} = ?", name)
    return f"/admin/{table.replace('_', '/')}/{pk}/change/"


def save(page):
    with page.expect_navigation():
        page.get_by_role("button", name="Save", exact=True).click()


def test_back_and_save_in_the_editor_keeps_a_colleagues_line(hub, visit):
    page = visit(hub, EDITOR)
    page.locator("#id_examples").fill("one\nmine")
    with page.expect_navigation():
        page.get_by_role("button", name="Replay").click()
    hub.run("examples", "import", hub.write("text,label\ntheirs,billing\n", "theirs.csv"))

    page.go_back()
    with page.expect_navigation():
        page.get_by_role("button", name="Replay").click()
    page.goto(hub.url + EDITOR)
    expect(page.locator("#id_examples")).to_have_value("one\ntheirs\nmine")


def test_back_and_save_in_an_agents_form_keeps_a_colleagues_line_text_and_switch(hub, visit):
    page = visit(hub, change_form(hub, "agents_agentconfig", "billing"))
    page.locator("#id_examples").fill("one\nmine")
    page.locator("#id_description").fill("Mine")
    page.locator("#id_stand_in").select_option(label="fallback")
    save(page)
    theirs = {"examples": ["one", "mine", "theirs"], "description": "Theirs", "stand_in": "", "enabled": False}
    assert hub.request("PATCH", "/api/agents/billing", theirs, "admin").ok
    exported = hub.run("export").stdout

    page.go_back()
    save(page)
    expect(page.locator(".messagelist")).to_contain_text("was changed successfully")
    assert hub.run("export").stdout == exported


def test_back_and_save_does_not_reactivate_a_user_or_raise_a_groups_budget(hub, visit):
    page = visit(hub, change_form(hub, "auth_user", "teammate", "username"))
    page.locator("#id_first_name").fill("Tea")
    save(page)
    hub.query("update auth_user set is_active = false where username = 'teammate'")
    joining = "select auth_user.id, auth_group.id from auth_user, auth_group where username = ? and name = ?"
    hub.query(f"insert into auth_user_groups (user_id, group_id) {joining}", "teammate", "team")
    page.go_back()
    save(page)
    assert hub.query("select is_active from auth_user where username = 'teammate'") == [(False,)]
    assert hub.query("select count(*) from auth_user_groups") == [(1,)]

    page.goto(hub.url + change_form(hub, "auth_group", "team"))
    page.locator("#id_allowance-0-daily_cost").fill("5")
    save(page)
    hub.query("update routing_allowance set daily_cost = 1 where daily_cost = 5")
    page.go_back()
    expect(page.locator("#id_allowance-0-daily_cost")).to_have_value("1.0")


@pytest.mark.parametrize("in_admin", [False, True], ids=["editor", "admin"])
def test_back_keeps_what_was_typed_only_while_nothing_has_changed(hub, visit, in_admin):
    page = visit(hub, change_form(hub, "agents_agentconfig", "billing") if in_admin else EDITOR)
    page.locator("#id_examples").fill("one\nunsaved")
    for _ in range(2):
        page.goto(f"{hub.url}/review/")
        page.go_back()
        expect(page.locator("#id_examples")).to_have_value("one\nunsaved")

    page.goto(f"{hub.url}/review/")
    assert hub.request("PATCH", "/api/agents/billing", {"examples": ["one", "theirs"]}, "admin").ok
    page.go_back()
    expect(page.locator("#id_examples")).to_have_value("one\ntheirs")
    page.locator("#id_examples").fill("one\ntheirs\nlater")
    page.goto(f"{hub.url}/review/")
    page.go_back()
    expect(page.locator("#id_examples")).to_have_value("one\ntheirs\nlater")


def test_back_and_save_does_not_repeat_a_change_that_a_colleague_took_back(hub, visit):
    page = visit(hub, change_form(hub, "agents_agentconfig", "billing"))
    page.locator("#id_examples").fill("")
    save(page)
    assert hub.request("PATCH", "/api/agents/billing", {"examples": ["one"]}, "admin").ok
    page.go_back()
    save(page)
    assert "- one" in hub.run("export").stdout
