import re

from playwright.sync_api import expect

from tests.browser.conftest import type_message
from tests.routing.learning.test_uncovered import CANTEEN, PARKING
from tests.support import wait_for
from tests.support.hubs import python
from tests.support.teacher import teacher


def test_a_thumbs_down_is_labelled_from_the_keyboard_replayed_applied_and_undone(server, visit):
    message = "Compose a <b>fraction</b> from these"

    def intent():
        return server.post("/api/route", {"message": message}).json()["intent"]

    chat = visit(server, "/", "teammate")
    type_message(chat, message)
    expect(chat.locator(".badge")).to_contain_text("poet")
    chat.get_by_role("button", name="Bad answer").click()
    wait_for(lambda: server.query("select 1 from routing_decision where not good"))
    chat.reload()
    expect(chat.get_by_role("button", name="Bad answer")).to_have_attribute("aria-pressed", "true")

    review = visit(server, "/review/")
    first = review.locator(".item").first
    expect(first).to_contain_text(re.compile(f"thumbs down.*{message}", re.DOTALL))
    expect(first).to_be_focused()
    review.keyboard.press(first.locator("[value=maths]").get_attribute("data-key"))
    review.get_by_role("link", name="Replay 1 draft").click()
    expect(review.locator("#summary")).to_contain_text("1 would be fixed, 0 broken")
    assert intent() == "poet"

    review.get_by_role("button", name="Apply").click()
    wait_for(lambda: intent() == "maths")
    review.get_by_label("Text to try").fill(message)
    expect(review.locator("#tried li").first).to_contain_text(re.compile(f"maths.*{message}", re.DOTALL))
    expect(review.locator("#precision")).to_contain_text("0%")

    review.get_by_role("link", name="Undo").click()
    expect(review.locator(".changes")).to_contain_text(re.compile(f"maths.*1 label withdrawn.*{message}", re.DOTALL))
    review.get_by_role("button", name="Undo").click()
    wait_for(lambda: intent() == "poet")


def test_edited_examples_wait_for_their_replay(server, visit):
    page = visit(server, "/review/examples/maths/")
    page.get_by_role("textbox").fill("Only this one")
    page.get_by_role("button", name="Replay").click()
    expect(page.locator("main")).to_contain_text("1 example(s) added, 3 removed")
    page.get_by_role("button", name="Discard all").click()
    expect(page.locator("main")).to_contain_text("There are no drafts")
    assert "Only this one" not in str(server.query("select examples from agents_agentconfig"))


def test_a_subject_that_nobody_covers_becomes_an_agent_and_what_is_learned_can_be_dropped(fresh, provider, visit):
    provider.reset()
    provider.script("router", teacher(zeppelin="travel"))
    fresh.env |= {"HUB_LLM_BASE_URL": provider.url, "HUB_ROUTER_MODEL": "router"}
    config = {"agents": [python("travel", "echo", description="Flights, hotels and trains")]}
    fresh.start("--init", fresh.write(config)).populate({"main": {}})
    zeppelin = "Is the <b>zeppelin</b> late?"
    for message in (zeppelin, *CANTEEN):
        assert fresh.chat(message)["stage"] == "llm"

    def route(message):
        routed = fresh.post("/api/route", {"message": message}).json()
        return routed["intent"], routed["stage"]

    page = visit(fresh, "/review/learned/")
    wait_for(lambda: page.reload() and page.get_by_text(zeppelin).count(), 30)
    wait_for(lambda: fresh.chat(zeppelin)["stage"] == "local")
    page.get_by_label(zeppelin).check()
    page.get_by_role("button", name="Drop the ticked").click()
    expect(page.locator("main")).to_contain_text("Dropped 1.")
    expect(page.locator("#learned")).not_to_contain_text("zeppelin")

    page.goto(f"{fresh.url}/review/")
    expect(page.locator(".item", has_text="canteen")).to_have_count(0)
    page.locator(".subject", has_text="5 messages").get_by_label("Tick all").check()
    page.get_by_role("button", name="Make an agent from these").click()
    page.get_by_label("Name").fill("travel")
    page.get_by_label("Description").fill("Lunch at work")
    page.get_by_role("button", name="Make the agent").click()
    expect(page.get_by_role("alert")).to_contain_text('"travel" exists')
    page.get_by_label("Name").fill("canteen")
    page.get_by_role("button", name="Make the agent").click()
    expect(page.locator("#summary")).to_contain_text("5 would be fixed, 0 broken")
    page.get_by_role("button", name="Apply").click()
    wait_for(lambda: route(CANTEEN[1]) == ("canteen", "local"))

    page.goto(f"{fresh.url}/dashboard/")
    expect(page.locator("#figures")).to_contain_text("LLM calls saved1")
    expect(page.locator("#charts")).to_contain_text("Routed locally")


def test_rows_are_ticked_and_merged_and_only_the_ticked_messages_go_to_an_agent(fresh, visit):
    fresh.start("--init", fresh.write({"agents": [python("office", "echo", keywords=["desk"])]})).populate({"main": {}})
    for message in (*CANTEEN, *PARKING, "Giraffes?"):
        fresh.chat(message)
    page = visit(fresh, "/review/")
    for row in ("5 messages", "2 messages"):
        page.locator(".subject", has_text=row).get_by_label("Tick all").check()
    page.get_by_role("button", name="Merge into one row").click()

    merged = page.locator(".subject", has_text="7 messages")
    merged.get_by_label("Tick all").check()
    merged.locator("summary").click()
    merged.get_by_label(PARKING[1], exact=True).uncheck()
    expect(merged.get_by_label("Tick all")).to_have_js_property("indeterminate", True)
    page.get_by_text("1 like no other").click()
    page.get_by_role("checkbox", name="Giraffes?").check()
    expect(page.locator("#ticked")).to_have_text("7 ticked")
    page.get_by_label("The agent to give these to").select_option("office")
    page.get_by_role("button", name="Give these to an agent").click()
    expect(page.locator(".changes")).to_contain_text(re.compile("office.*7 labels.*Giraffes", re.DOTALL))
    expect(page.locator(".changes")).not_to_contain_text(PARKING[1])
