import json

from playwright.sync_api import expect

from tests.browser.conftest import type_message
from tests.support.hubs import python

CONFIG = {
    "agents": [python("echo", keywords=["echo"]), python("parrot", keywords=["parrot"])],
    "groups": [{"name": "it", "oidc_group": "IT-EU", "agents": ["echo"], "staff": True}],
}


def test_a_person_signs_in_through_the_provider(browser, fresh, sign_in_provider):
    fresh.env |= sign_in_provider.env
    fresh.start("--init", fresh.write(CONFIG))
    sign_in_provider.set_person("u1", preferred_username="dana", groups=["IT-EU"])
    with browser.new_context() as context:
        page = context.new_page()
        page.goto(f"{fresh.url}/dashboard/")
        sign_in_provider.sign_in_page(page, "u1")
        expect(page).to_have_url(f"{fresh.url}/dashboard/")
        expect(page.locator(".account")).to_contain_text("dana")
        page.get_by_role("link", name="Chat", exact=True).click()
        type_message(page, "echo this")
        expect(page.get_by_role("main")).to_contain_text("echo this")
        page.get_by_role("button", name="Sign out").click()
        expect(page.get_by_role("heading")).to_have_text("Sign in")


def test_a_colleague_from_the_provider_approves_a_call_that_the_asker_could_not(browser, fresh, sign_in_provider):
    config = {
        "agents": [python("caller", tools=["pay"])],
        "groups": [
            {"name": "finance", "oidc_group": "Finance", "agents": ["caller"]},
            {"name": "admins", "oidc_group": "Admins", "staff": True},
        ],
        "policies": [{"name": "large", "tool": "pay", "effect": "approve", "approvers": ["finance"]}],
    }
    fresh.env |= sign_in_provider.env
    fresh.start("--init", fresh.write(config))
    sign_in_provider.set_person("u2", preferred_username="asker", groups=["Finance", "Admins"])
    sign_in_provider.set_person("u3", preferred_username="colleague", groups=["Finance"])
    with browser.new_context() as first, browser.new_context() as second:
        asker, colleague = first.new_page(), second.new_page()
        for page, subject in ((asker, "u2"), (colleague, "u3")):
            page.goto(fresh.url)
            sign_in_provider.sign_in_page(page, subject)
        asker.get_by_role("combobox", name="Agent").select_option("caller")
        type_message(asker, json.dumps(["pay", {"amount": 5000}]))
        expect(asker.locator(".approval")).to_contain_text("For someone in finance to decide")
        expect(asker.get_by_role("button", name="Approve")).to_have_count(0)

        expect(colleague.get_by_role("link", name="Dashboard")).to_have_count(0)
        colleague.get_by_role("link", name="Approvals 1 waiting for you").click()
        colleague.get_by_role("button", name="Approve").click()
        expect(asker.locator(".approval")).to_contain_text("approved by colleague: succeeded")
