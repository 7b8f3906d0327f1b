import json

from playwright.sync_api import expect

from tests.support.upstream import say


def test_a_long_message_unfolds_and_a_call_is_copied_as_json(server, provider, visit):
    provider.script("poet", say("Roses."))
    decision = server.chat("word " * 200 + "and the end", agent="poet")["decision"]
    page = visit(server, f"/decisions/{decision}/")
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    transcript = page.locator("#transcript")

    expect(transcript.get_by_text("and the end")).to_be_hidden()
    transcript.get_by_text("1,011 characters").click()
    expect(transcript.get_by_text("and the end")).to_be_visible()

    transcript.get_by_role("button", name="Copy as JSON").click()
    expect(transcript.get_by_role("status")).to_have_text("Copied.")
    copied = json.loads(page.evaluate("navigator.clipboard.readText()"))
    assert [copied] == server.get(f"/api/decisions/{decision}/transcript", "admin").json()["calls"]

    transcript.get_by_role("link", name="Try a change to poet").click()
    expect(page.get_by_role("heading", name="poet", exact=True)).to_be_visible()
