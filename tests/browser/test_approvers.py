import json

from playwright.sync_api import expect

from tests.browser.conftest import type_message
from tests.support.hubs import python

MARKER = "zebra-marker"
CONFIG = {
    "agents": [python("caller", tools=["pay"])],
    "groups": [{"name": "finance"}],
    "policies": [{"name": "large", "tool": "pay", "effect": "approve", "approvers": ["finance"]}],
}
JOIN_FINANCE = """
insert into auth_user_groups (user_id, group_id) select u.id, g.id from auth_user u, auth_group g
where u.username in ('owner', 'teammate') and g.name = 'finance'
"""


def test_a_colleague_who_is_not_staff_approves_what_a_superuser_asked_for(fresh, visit):
    fresh.start("--init", fresh.write(CONFIG)).populate()
    fresh.query(JOIN_FINANCE)
    asker, colleague = visit(fresh, "/"), visit(fresh, "/", "teammate")
    dashboard, frames = visit(fresh, "/", "auditor"), []
    dashboard.on("websocket", lambda socket: socket.on("framereceived", lambda frame: frames.append(frame)))
    dashboard.get_by_role("link", name="Dashboard").click()
    expect(colleague.locator("#approvals-badge")).to_be_hidden()

    asker.get_by_role("combobox", name="Agent").select_option("caller")
    type_message(asker, json.dumps(["pay", {"amount": 5000, "to": MARKER}]))
    expect(asker.locator(".approval")).to_contain_text("For someone in finance to decide")
    expect(asker.get_by_role("button", name="Approve")).to_have_count(0)
    expect(dashboard.locator("#waiting")).to_contain_text("pay for owner")
    own_inbox = visit(fresh, "/approvals/")
    expect(own_inbox.locator("#pending")).to_contain_text("Asked by owner")
    expect(own_inbox.get_by_role("button", name="Approve")).to_have_count(0)
    expect(own_inbox.locator("#approvals-badge")).to_be_hidden()
    expect(colleague.locator("#approvals-count")).to_have_text("1")

    colleague.get_by_role("link", name="Approvals 1 waiting for you").click()
    expect(colleague.get_by_role("row", name=f"to {MARKER}")).to_be_visible()
    colleague.get_by_role("button", name="Approve").click()
    expect(colleague.locator("main")).to_contain_text("approved by teammate: succeeded")
    expect(colleague.get_by_role("row", name=f"to {MARKER}")).to_be_visible()
    expect(colleague.locator("#approvals-badge")).to_be_hidden()
    expect(asker.locator(".approval")).to_contain_text("approved by teammate: succeeded")
    expect(dashboard.locator("#waiting")).to_be_hidden()
    assert "pay for owner" in "".join(frames)
    assert MARKER not in "".join(frames)
