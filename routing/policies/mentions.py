"""Finds the agents, keys and groups that a condition names, and rewrites it when one of them is renamed."""

import re
from dataclasses import dataclass

from routing.policies.rules import compiled

_COMMENT = r"//[^\n]*"
_QUOTE = r"""(?P<quote>"{3}|'{3}|"|')"""
# In a raw string a backslash escapes nothing.
_LITERAL = rf"(?P<raw>\b[rR])?{_QUOTE}(?(raw).*?|(?:\\.|[^\\])*?)(?P=quote)"
_LITERAL_OR_COMMENT = re.compile(f"{_COMMENT}|{_LITERAL}", re.DOTALL)


@dataclass(frozen=True)
class Subject:
    """How a condition reads one kind of name, as regular expressions."""

    # The name itself, and anything at all that could lead to it.
    plain: str
    any_use: str


AGENT = Subject(r"agent", r"(?<![\w.])agent\b")
CALLER = Subject(r"caller\s*\.\s*name", r"(?<![\w.])caller\b(?!\s*\.\s*(?:kind|user|groups)\b)")


@dataclass(frozen=True)
class _Literal:
    start: int
    end: int
    text: str


def literals(source: str) -> list[str]:
    return [literal.text for literal in _read(source)[1]]


def without_strings(source: str) -> str:
    return _read(source)[0]


def names(source: str, subject: Subject, name: str) -> bool:
    """Whether the condition compares the subject with this name, or may do so in a roundabout way."""
    compared, doubtful = _sort_literals(source, subject)
    return any(literal.text == name for literal in (*compared, *doubtful))


def renamed(source: str, subject: Subject, old: str, new: str) -> str | None:
    """The condition that treats `new` as this one treats `old`. None if that takes a person to write."""
    compared, doubtful = _sort_literals(source, subject)
    if any(literal.text == new for literal in compared):
        return None
    if any(_ways_to_match(literal.text, old) != _ways_to_match(literal.text, new) for literal in doubtful):
        return None
    for literal in reversed(compared):
        if literal.text == old:
            source = f'{source[: literal.start]}"{new}"{source[literal.end :]}'
    return source


def _read(source: str) -> tuple[str, list[_Literal]]:
    """The source with each string as a run of `"` and each comment as spaces, and the strings."""
    found = []

    def mask(match: re.Match[str]) -> str:
        if match[0].startswith("//"):
            return " " * len(match[0])
        found.append(_Literal(match.start(), match.end(), _value_of(match[0])))
        return '"' * len(match[0])

    return _LITERAL_OR_COMMENT.sub(mask, source), found


def _value_of(literal: str) -> str:
    try:
        return str(compiled(literal).execute({}))
    except ValueError:  # a stored condition may be broken
        return literal[1:-1]


def _sort_literals(source: str, subject: Subject) -> tuple[list[_Literal], list[_Literal]]:
    """The strings that `==`, `!=` or `in` compare with the subject, and the others if it is used in other ways too."""
    code, found = _read(source)
    forms = (rf'{subject.plain}\s*[=!]=\s*"+', rf'"+\s*[=!]=\s*{subject.plain}', rf'{subject.plain}\s+in\s*\[[",\s]*\]')
    comparison = re.compile(rf"(?:^|(?<=[(&|?:,]))\s*(?:{'|'.join(forms)})\s*(?=$|[)&|?:,])")
    spans = [range(*match.span()) for match in comparison.finditer(code)]
    compared = [literal for literal in found if any(literal.start in span for span in spans)]
    if not re.search(subject.any_use, comparison.sub(" ", code)):
        return compared, []
    return compared, [literal for literal in found if literal not in compared]


def _ways_to_match(text: str, name: str) -> tuple[bool, ...]:
    try:
        as_pattern = bool(compiled("name.matches(text)").execute({"name": name, "text": text}))
    except Exception:  # it is no regular expression, and the library raises many kinds
        as_pattern = False
    return name == text, name.startswith(text), name.endswith(text), text in name, name in text, as_pattern
