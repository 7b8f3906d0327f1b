"""This filter marks the words that differ between two texts. `hub/changes.css` styles them."""

from collections.abc import Iterable

from django import template
from django.utils.html import escape, format_html
from django.utils.safestring import SafeString

from routing.support.word_changes import Run, word_changes

register = template.Library()


@register.filter
def changed_to(before: str, after: str) -> dict[str, SafeString]:
    """Return both texts as HTML: `before` with `<del>` around what went, and `after` with `<ins>` around what came."""
    old, new = word_changes(before, after)
    return {"before": _marked(old, "del"), "after": _marked(new, "ins")}


def _marked(runs: Iterable[Run], tag: str) -> SafeString:
    html = SafeString()
    for text, is_changed in runs:
        words = text.rstrip()
        if is_changed and words:
            html += format_html("<{0}>{1}</{0}>{2}", tag, words, text[len(words) :])
        else:
            html += escape(text)
    return html
