"""Follows docs/guides/people-and-approvals.md, with its own file, commands and message."""

import re

from playwright.sync_api import expect

from tests.browser.conftest import type_message
from tests.support.links import printed_link
from tests.support.manual import Guide


def signed_in(browser, link):
    page = browser.new_context().new_page()
    page.goto(link)
    page.get_by_role("button", name="Sign in").click()
    page.wait_for_url(link.partition("signin/")[0])
    return page


def add_user(admin, url, name, group):
    admin.goto(f"{url}/admin/auth/user/add/")
    admin.get_by_label("Username").fill(name)
    admin.get_by_label("Disabled").check()
    admin.get_by_role("button", name="Save", exact=True).click()
    admin.locator("#id_groups_from").get_by_role("option", name=group).dblclick()
    admin.get_by_role("button", name="Save", exact=True).click()
    admin.get_by_role("button", name="Yes").click()
    expect(admin.get_by_text("was changed successfully")).to_be_visible()


def test_people_and_approvals(fresh, encoder, browser):
    del fresh.env["HUB_ENCODER"]
    guide = Guide("people-and-approvals", fresh)
    fresh.start()
    admin = signed_in(browser, printed_link(fresh))
    guide.follow(1)
    add_user(admin, fresh.url, "support-1", "support")
    add_user(admin, fresh.url, "finance-1", "finance")
    links = re.findall(r"http\S+/signin/\S+", guide.follow(2).replace(":8000", f":{fresh.port}"))
    support, finance = (signed_in(browser, link) for link in links)

    type_message(support, re.search(r"send \*\*(.+?)\*\*", guide.section(3))[1])
    expect(support.locator(".approval")).to_contain_text("For someone in finance to decide")
    finance.get_by_role("link", name="Approvals").click()
    finance.get_by_role("button", name="Approve").click()
    expect(support.locator(".approval")).to_contain_text("approved by finance-1: succeeded")
    assert fresh.query("select amount from starter_refund") == [(249,)]
    for page in (admin, support, finance):
        page.context.close()
