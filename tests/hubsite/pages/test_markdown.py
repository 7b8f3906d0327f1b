import pytest
from django.utils.html import escape

from hubsite.pages.markdown import render

COSTLY = {
    "a ragged table": "|a" * 256 + "\n" + "|-" * 256 + "\n" + "|a\n" * 255,
    "reference links": f"[a]: http://a/{'a' * 30_000}\n\n" + "[a] " * 2000,
    "open brackets": "[*_" * 30_000,
    "a run of stars": "a" + "*" * 90_000,
    "lists within one long line": "-    " * 19_000,
    "lazy lines in nested quotes": "> " * 50 + "a\n" * 1000,
    "a title that never ends": '[a]: /x "' + "a\n" * 40_000,
}


@pytest.mark.parametrize("text", COSTLY.values(), ids=COSTLY)
def test_markdown_that_asks_for_too_much_is_shown_whole_as_text(text):
    assert render(text + "<b>") == f'<div class="plain">{escape(text)}&lt;b&gt;</div>'


def test_a_long_report_is_still_rendered():
    section = "## Sales\n\nThey **rose** in [May](https://example.com), for reasons that we give below.\n\n"
    table = "| Month | Sales | Change |\n|---|---|---|\n" + "| May | 120 | 4% |\n" * 12
    html = render(f"{section}{table}\n" * 30)
    assert (html.count("<table>"), html.count("<strong>")) == (30, 30)
