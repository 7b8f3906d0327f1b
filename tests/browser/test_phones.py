import pytest

from tests.support.upstream import say

LONG_NAME = "a.very.long.name.of.someone.who.works.at.a.subsidiary@subsidiary.example.com"


@pytest.mark.parametrize("path", ["/spend/?by=user", "/decisions/"])
def test_a_table_shows_every_column_on_a_phone(server, provider, visit, path):
    provider.script("alone", say("Paid for"))
    server.chat("alone " + "W" * 200, "sidecar", user=LONG_NAME)
    page = visit(server, path)
    page.set_viewport_size({"width": 390, "height": 700})
    table = page.locator(".table")
    assert LONG_NAME[:20] in table.inner_text()
    assert table.evaluate("table => table.scrollWidth <= table.clientWidth")
