"""Markdown from models, as safe HTML. Raw HTML stays text, and images are off: they would call other hosts."""

import nh3
from django.utils.html import format_html
from django.utils.safestring import SafeString, mark_safe
from markdown_it import MarkdownIt

# Each "[" makes the parser search for a link, and many thousands of them take it seconds.
MAX_BRACKETS = 3000

_parser = MarkdownIt("js-default", {"breaks": True}).disable("image")
_cleaner = nh3.Cleaner(
    url_schemes={"http", "https", "mailto"},
    link_rel="noopener noreferrer nofollow",
    set_tag_attribute_values={"a": {"target": "_blank"}},
)


def render(text: str) -> SafeString:
    if text.count("[") > MAX_BRACKETS:
        return format_html("<pre>{}</pre>", text)
    return mark_safe(_cleaner.clean(_parser.render(text)))
