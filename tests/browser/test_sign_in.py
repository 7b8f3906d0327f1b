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
