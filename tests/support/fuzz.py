"""Strategies for the parsers' property tests."""

from hypothesis import strategies as st

_PIECES = [
    *"\"'`>:,;.?! \n\t\u201c\u201d\u2018\u2019\u00ab\u00bb\u300c\u300d\u3002\uff1a\uff1f",
    *["```", "\r\n", " and ", ", then ", ". Also ", "don't ", "A17 ", "this ", "please ", "\u53d1\u7968", "\u0301"],
    *["Translate this", "Write a note saying ", "Send me my invoice", "Book a flight to Rome", "find me a hotel"],
    "Revenue rose steadily through the year. " * 14,
]
MESSAGES = st.lists(st.sampled_from(_PIECES), max_size=16).map("".join).filter(str.strip)

_LEAVES = st.sampled_from([None, True, 0, -1, 1.5, 10**30, "", "text", "\x00", "\ud800", [], {}])


def _paths(value, path=()):
    members = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    return [path, *(deeper for key, each in members for deeper in _paths(each, (*path, key)))]


def _replaced(value, path, new):
    if not path:
        return new
    copy = value.copy()
    copy[path[0]] = _replaced(value[path[0]], path[1:], new)
    return copy


@st.composite
def damaged(draw, documents):
    """One of the JSON documents, with up to two of its values replaced by others of any type."""
    document = draw(st.sampled_from(documents))
    for _ in range(draw(st.integers(0, 2))):
        new = draw(_LEAVES | st.lists(_LEAVES, max_size=2) | st.sampled_from(documents))
        document = _replaced(document, draw(st.sampled_from(_paths(document))), new)
    return document
