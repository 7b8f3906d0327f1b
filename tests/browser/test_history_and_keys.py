import re

import pytest
from playwright.sync_api import expect

from routing.models import Key
from tests.support.hubs import llm

PROMPT = "Be brief and kind.\nUse euros.\nSign off."


@pytest.fixture
def hub(fresh):
    fresh.start("--init", fresh.write({"agents": [llm("billing", prompt=PROMPT)]}))
    fresh.populate({"admin": {"admin": True}})
    return fresh


def press(page, name, role="button"):
    with page.expect_navigation():
        page.get_by_role(role, name=name, exact=True).click()


def click_twice(page, name):
    """Click again while the reply to the first click is on its way, and return the secret that is then shown."""
    network = page.context.new_cdp_session(page)
    network.send("Network.enable")
    slow = {"offline": False, "latency": 400, "downloadThroughput": -1, "uploadThroughput": -1}
    network.send("Network.emulateNetworkConditions", slow)
    button = page.get_by_role("button", name=name, exact=True)
    button.evaluate("button => { button.click(); setTimeout(() => button.click(), 200); }")
    expect(page.locator(".secret")).to_be_visible()
    network.detach()
    return page.locator(".secret").inner_text()


def test_a_double_click_shows_the_secret_that_works_and_a_keys_page_rotates_and_revokes(hub, visit):
    def stored():
        return hub.query("select digest from routing_key where name = ?", "app")[0][0]

    page = visit(hub, "/admin/routing/key/add/")
    page.locator("#id_name").fill("app")
    assert Key.digest_of(click_twice(page, "Save")) == stored()
    press(page, "Back to the keys", "link")
    press(page, "app", "link")
    own_page = page.url
    press(page, "Rotate…")
    page.go_back()
    press(page, "Rotate…")
    assert Key.digest_of(click_twice(page, "Yes, rotate")) == stored()
    page.goto(own_page)
    press(page, "Revoke…")
    press(page, "Yes, revoke")
    page.goto(own_page)
    expect(page.locator("#trouble")).to_contain_text("This key was revoked")
    page.goto(own_page.replace("change", "history"))
    expect(page.locator("#change-history td:last-child")).to_have_text(["Created.", "Rotated.", "Revoked."])


def test_an_admin_undoes_one_edit_of_a_prompt_and_keeps_the_next(hub, visit):
    [(pk,)] = hub.query("select id from agents_agentconfig where name = ?", "billing")
    form = f"{hub.url}/admin/agents/agentconfig/{pk}/change/"
    page = visit(hub, "/admin/")
    rude = PROMPT.replace("kind", "rude")
    for prompt in (PROMPT, rude, rude + "\nSmile."):
        page.goto(form)
        page.locator("#id_prompt").fill(prompt)
        press(page, "Save")
    page.goto(f"{hub.url}/admin/routing/configrevision/")
    edits = page.get_by_role("row").filter(has_text="billing (prompt)")
    expect(edits).to_have_count(2)
    edits.last.get_by_role("link").click()
    expect(page.locator(".config-diff ins")).to_have_text("rude")
    press(page, "Undo this change…", "link")
    expect(page.locator(".config-diff ins")).to_have_text("kind")
    page.get_by_role("button", name=re.compile("Undo revision")).click()
    expect(page.locator(".messagelist")).to_contain_text("is undone")
    page.goto(form)
    expect(page.locator("#id_prompt")).to_have_value(PROMPT + "\nSmile.")
