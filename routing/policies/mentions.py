"""Finds the agents, keys and groups that a condition names, and rewrites it when one of them is renamed."""

import re
from dataclasses import dataclass

from routing.policies.rules import compiled
from routing.policies.syntax import TOKEN, evaluate


@dataclass(frozen=True)
class Subject:
    """Says how a condition reads one kind of name, as regular expressions."""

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


def names(source: str, subject: Subject, name: str) -> bool:
    """Return whether the condition compares the subject with this name, or may do so in a roundabout way."""
    compared, doubtful = _sort_literals(source, subject)
    return any(literal.text == name for literal in (*compared, *doubtful))


def renamed(source: str, subject: Subject, old: str, new: str) -> str | None:
    """Return a condition that treats `new` as this one treats `old`, or None if that takes a person to write."""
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
    """Return the source with each string as a run of `"` and each comment as spaces, and the strings."""
    code = ""
    found = []
    for token in TOKEN.finditer(source):
        if token.lastgroup == "string":
            literal = token[0].lstrip("bB")  # Bytes may spell a name too, but are never simply compared with one.
            text = evaluate(literal)
            if not isinstance(text, str):  # A stored condition may be broken.
                text = literal[1:-1]
            found.append(_Literal(token.start(), token.end(), text))
            code += token[0].replace(literal, '"' * len(literal))
        elif token.lastgroup:
            code += token[0]
        else:
            code += " " * len(token[0])
    return code, found


def _sort_literals(source: str, subject: Subject) -> tuple[list[_Literal], list[_Literal]]:
    """Return the strings that are simply compared with the subject, and the others if it is used in other ways too."""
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
