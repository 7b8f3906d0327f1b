"""Markdown from models, as safe HTML. Raw HTML stays text, and images are off: they would call other hosts.

A little Markdown can ask for much work, or much HTML. Text that goes over its budget of either is shown as it is.
"""

from typing import Any

import nh3
from django.utils.html import format_html
from django.utils.safestring import SafeString, mark_safe
from markdown_it import MarkdownIt
from markdown_it.parser_inline import ParserInline
from markdown_it.rules_block import StateBlock
from markdown_it.rules_core import StateCore
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token
from markdown_it.utils import EnvType

# A step is a token, a look at a line, or one move within a line. Prose takes one for about ten characters.
FREE_STEPS = 500
MAX_STEPS = 15_000
LINE_CHARS_PER_STEP = 100
LINES_PER_STEP = 3
# Of all addresses and titles, which a reference repeats wherever it is used.
MAX_LINK_CHARS = 200_000


class _OverBudget(Exception):
    pass


class _Budget:
    def __init__(self, steps: int) -> None:
        self._left = steps

    def spend(self, steps: int = 1) -> None:
        self._left -= steps
        if self._left < 0:
            raise _OverBudget


class _CountedTokens(list[Token]):
    """One rule fills up a table's short rows, or reads a whole run of stars. Only its tokens show that work."""

    def __init__(self, budget: _Budget) -> None:
        self._budget = budget

    def append(self, token: Token) -> None:
        self._budget.spend()
        super().append(token)


def _count_step(state: Any, *_: Any) -> bool:
    state.env["budget"].spend()
    return False


def _count_line(state: StateBlock, line: int, *_: Any) -> bool:
    """Each level of nesting may read the whole line again."""
    state.env["budget"].spend(1 + (state.eMarks[line] - state.bMarks[line]) // LINE_CHARS_PER_STEP)
    return False


class _CountedInline(ParserInline):
    def parse(self, src: str, md: MarkdownIt, env: EnvType, tokens: list[Token]) -> list[Token]:
        tokens += super().parse(src, md, env, _CountedTokens(env["budget"]))
        return tokens

    def skipToken(self, state: StateInline) -> None:
        """Each open bracket looks ahead for its end, past tokens that no rule is asked about again."""
        _count_step(state)
        super().skipToken(state)


_parser = MarkdownIt("js-default", {"breaks": True})
_parser.inline = _CountedInline()
_parser.disable("image")
# Also when a block looks ahead, line by line, for what may end it.
_parser.block.ruler.before("table", "budget", _count_line, {"alt": ["paragraph", "reference", "blockquote", "list"]})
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
    for token in tokens:
        if "style" in token.attrs:  # a table's alignment, in a form that pages do not allow
            token.attrs["align"] = str(token.attrs.pop("style")).removeprefix("text-align:")
    return mark_safe(_cleaner.clean(_parser.renderer.render(tokens, _parser.options, {})))


def _parse(text: str) -> list[Token]:
    budget = _Budget(min(FREE_STEPS + 2 * len(text), MAX_STEPS))
    budget.spend(text.count("\n") // LINES_PER_STEP)  # the parser begins by listing them
    state = StateCore(text, _parser, {"budget": budget})
    state.tokens = _CountedTokens(budget)
    _parser.core.process(state)
    inline = [child for token in state.tokens for child in token.children or ()]
    if sum(len(str(value)) for child in inline for value in child.attrs.values()) > MAX_LINK_CHARS:
        raise _OverBudget
    return state.tokens
