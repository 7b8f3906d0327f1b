from playwright.sync_api import expect


def test_a_double_click_on_a_links_button_signs_in(server, visit):
    link = server.run("signin", "outsider", "--port", server.port).stdout.strip()
    page = visit(server, link.removeprefix(server.url), username=None)
    expect(page.get_by_role("heading")).to_have_text("Sign in as outsider")
    page.get_by_role("button", name="Sign in").dblclick(delay=20)
    expect(page.get_by_role("textbox", name="Message")).to_be_visible()
