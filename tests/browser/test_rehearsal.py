import threading

from playwright.sync_api import expect

from tests.support.hubs import llm
from tests.support.upstream import HANG, call_tools, error, say, stream

HOSTILE = "<img src=x onerror=alert(1)>"


def test_a_rehearsal_is_followed_stopped_and_compared_with_its_baseline(fresh, provider, visit):
    provider.reset()
    fresh.env["HUB_LLM_BASE_URL"] = provider.url
    config = {
        "agents": [llm("desk", tools=["book"], candidate={"model": "newer"})],
        "policies": [{"name": "large", "tool": "book", "when": "args.amount > 50", "effect": "approve"}],
    }
    fresh.start("--init", fresh.write(config)).populate({"main": {}})
    ledger = fresh.folder / "ledger"

    def book(order, **more):
        return call_tools(("book", {"ledger": str(ledger), "order": order, **more}))

    page = visit(fresh, "/dashboard/agents/desk/")
    expect(page.get_by_role("region", name="Rehearsals")).to_contain_text("newer at the default provider (127.0.0.1:")
    page.get_by_role("button", name="Rehearse").click()
    expect(page.get_by_text("The log has no message for desk")).to_be_visible()

    booked, hours = say("It is booked."), "We are open from nine to five, on every working day."
    provider.script("desk", say("Old."), say("Bye."), say("Hello."), say(hours), book("A1"), booked, book("B2"), booked)
    messages = ("Long ago", "Goodbye", "Hi", f"When are you open? {HOSTILE}", "Book A1", "Book B2")
    decisions = [fresh.chat(message, agent="desk")["decision"] for message in messages]
    fresh.query("update routing_decision set transcript = null where message = 'Long ago'")
    fresh.post(f"/api/decisions/{decisions[3]}/feedback", {"good": False, "comment": "We close at six."})

    go_on = threading.Event()
    new_hours = f"We are open from nine to six, on every day. {HOSTILE}"
    provider.script("newer", say(new_hours), say(go_on, "I cannot."), book("A1", amount=90), say("Hello."), error(500))
    page.get_by_role("link", name="The agent").click()
    second_tab = visit(fresh, "/dashboard/agents/desk/")
    page.get_by_role("button", name="Rehearse").click()
    expect(page.get_by_role("region", name="Progress")).to_contain_text("1 of 6 messages, $0.0020")
    second_tab.get_by_role("button", name="Rehearse").click()
    expect(second_tab.get_by_text("owner is already rehearsing desk")).to_be_visible()
    assert second_tab.url == page.url
    second_tab.close()
    go_on.set()

    expect(page.locator("h2")).to_have_text(["Actions", "Failures", "Cost and time", "Answers", "Not replayed"])
    expect(page.locator(".change > strong")).to_have_text(["Dropped", "Other arguments"])
    expect(page.locator(".change").last).to_contain_text("The gate would hold it for approval")
    expect(page.locator(".case").first.locator("ins")).to_have_text(["six", HOSTILE])

    provider.script("desk", say(hours), stream(HANG))
    page.get_by_role("button", name="Rehearse the current version").click()
    expect(page.get_by_role("region", name="Progress")).to_contain_text("1 of 5 messages")
    page.get_by_role("button", name="Stop").click()
    baseline = page.get_by_role("region", name="Baseline")
    expect(baseline).to_contain_text("It was stopped before the end.")
    provider.script("desk", say(hours), say("No."), book("A1"), booked, say("Hello."), say("Bye."))
    page.get_by_role("button", name="Rehearse the current version").click()
    expect(baseline).to_contain_text("It has 1 of the candidate's 2 differences in actions too.")
    assert ledger.read_text() == "A1\nB2\n"

    auditor = fresh.sign_in("auditor")
    assert auditor.get(page.url).status_code == 403
    assert "Rehearsals" not in auditor.get(f"{fresh.url}/dashboard/agents/desk/").text

    page.get_by_role("link", name="The agent").click()
    expect(page.get_by_role("region", name="Rehearsals").get_by_role("listitem")).to_have_count(2)
    owner, sent = fresh.sign_in("owner"), len(provider.calls("newer"))
    form = page.locator(".rehearse form").evaluate("form => Object.fromEntries(new FormData(form))")
    config["agents"][0]["candidate"]["provider"] = "other"
    fresh.run("apply", fresh.write(config | {"providers": [{"name": "other", "base_url": provider.url}]}))
    form["csrfmiddlewaretoken"] = owner.cookies["hub_csrf"]
    stale = owner.post(f"{fresh.url}/rehearsals/start/", form)
    assert (stale.status_code, "nothing was sent" in stale.text, len(provider.calls("newer"))) == (409, True, sent)
