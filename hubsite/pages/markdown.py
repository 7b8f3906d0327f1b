"""Markdown from models, as safe HTML. Raw HTML stays text, and images are off: they would call other hosts.

A little Markdown can ask for much work, or much HTML. Text that goes over its budget of either is shown as it is.
"""

from typing import Any

import nh3
from django.utils.html import format_html
from django.utils.safestring import SafeString, mark_safe
from markdown_it import MarkdownIt
from markdown_it.parser_inline import ParserInline
from markdown_it.rules_core import StateCore
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token

# A step is a block's token, or one move of the parser within a line. Prose takes one for about ten characters.
FREE_STEPS = 500
MAX_STEPS = 12_000
# Of all addresses and titles, which a reference repeats wherever it is used.
MAX_LINK_CHARS = 200_000


class _OverBudget(Exception):
    pass


class _Budget:
    def __init__(self, steps: int) -> None:
        self._left = steps

    def spend(self) -> None:
        self._left -= 1
        if self._left < 0:
            raise _OverBudget


class _CountedTokens(list[Token]):
    """A table fills its short rows up within one rule, where only its tokens show the work."""

    def __init__(self, budget: _Budget) -> None:
        self._budget = budget

    def append(self, token: Token) -> None:
        self._budget.spend()
        super().append(token)


def _count_step(state: Any, *_: Any) -> bool:
    state.env["budget"].spend()
    return False


class _CountedInline(ParserInline):
    """Each open bracket looks ahead for its end, past tokens that no rule is asked about again."""

    def skipToken(self, state: StateInline) -> None:
        _count_step(state)
        super().skipToken(state)


_parser = MarkdownIt("js-default", {"breaks": True})
_parser.inline = _CountedInline()
_parser.disable("image")
_parser.block.ruler.before("table", "budget", _count_step)
_parser.inline.ruler.before("text", "budget", _count_step)
_cleaner = nh3.Cleaner(
    url_schemes={"http", "https", "mailto"},
    link_rel="noopener noreferrer nofollow",
    set_tag_attribute_values={"a": {"target": "_blank"}},
)


def render(text: str) -> SafeString:
    try:
        tokens = _parse(text)
    except _OverBudget:
        return format_html('<div class="plain">{}</div>', text)
    return mark_safe(_cleaner.clean(_parser.renderer.render(tokens, _parser.options, {})))


def _parse(text: str) -> list[Token]:
    budget = _Budget(min(FREE_STEPS + 2 * len(text), MAX_STEPS))
    state = StateCore(text, _parser, {"budget": budget})
    state.tokens = _CountedTokens(budget)
    _parser.core.process(state)
    inline = [child for token in state.tokens for child in token.children or ()]
    if sum(len(str(value)) for child in inline for value in child.attrs.values()) > MAX_LINK_CHARS:
        raise _OverBudget
    return state.tokens
