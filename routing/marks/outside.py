"""Outside content is text that neither the user nor the operator wrote. A model may obey it, so the gate must not.

A text's sources name the tools and agents that such content came from, or are one of the three below.
"""

import json
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Any

from agents.client_tools import is_client_tool
from agents.marks import UNMARKED, Marks
from agents.support.quoting import PASTE_CHARS
from agents.tools.registry import RegisteredTool

FILE = "file"
PASTE = "paste"
# The result of a client's own tool, or a reply in its history that the hub has no record of.
CLIENT = "client"
# In place of a source, for a value that the user wrote. No tool or agent can have this name.
USER = "(user)"

# A shorter value would be found in any text.
MIN_TRACED_CHARS = 3
MAX_TRACED_VALUES = 100

_URL = re.compile(r'https?:(?:/|\\\\){2}|"\s*www\.', re.IGNORECASE)
_IN_WORDS = {
    FILE: "a file",
    PASTE: "a long text that was pasted",
    CLIENT: "a result or an earlier reply that your app sent",
}


def sources_of(marks: Marks) -> tuple[str, ...]:
    return marks.sources


def source_of(tool: str) -> str:
    """Return the source that a tool's result has."""
    return CLIENT if is_client_tool(tool) else tool


def came_through_hub(marks: Marks, own_names: Collection[str]) -> bool:
    """Return whether any of the outside content is from the hub's own tools or remote agents, unseen by the client.

    `own_names` are theirs, since one of them may be called `file`, `paste` or `client`.
    """
    return any(source in own_names or source not in (FILE, PASTE, CLIENT) for source in marks.sources)


def marks_of_sent(text: str, *, has_files: bool = False) -> Marks:
    """Return the marks of what a caller sends. Nobody types more than a few lines, so a long text was pasted."""
    marks = Marks.from_source(PASTE) if len(text) > PASTE_CHARS else UNMARKED
    return marks.join(Marks.from_source(FILE)) if has_files else marks


def has_consequences(tool: RegisteredTool, args: Any) -> bool:
    """Return whether the call changes something, or sends its arguments out of the company."""
    return tool.side_effects or tool.outward or bool(_URL.search(json.dumps(args)))


def in_words(source: str) -> str:
    """Name a source for someone who does not know the hub."""
    return _IN_WORDS.get(source) or f"what came back from \u201c{source.replace('_', ' ')}\u201d"


def trace(args: dict[str, Any], written: Sequence[str], read: Sequence[tuple[str, str]]) -> dict[str, str]:
    """Return, for each argument whose value is found, the source that holds it or else `USER`.

    `written` are the user's own texts, and `read` has the source and the text of each piece of outside content. This
    explains a card and decides nothing: a value that the user wrote may still be put to an attacker's use.
    """
    own = "\n".join(written).casefold()
    folded = [(source, text.casefold()) for source, text in read]
    found = {}
    for name, argument in list(args.items())[:MAX_TRACED_VALUES]:
        values = [value.casefold() for value in values_in(argument) if len(value) >= MIN_TRACED_CHARS]
        unwritten = [value for value in values[:MAX_TRACED_VALUES] if value not in own]
        source = _first_holding(unwritten, folded)
        if source or (values and not unwritten):
            found[name] = source or USER
    return found


def values_in(value: Any) -> Iterator[str]:
    """Yield each text and number in a JSON value, as it would be written."""
    if isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from values_in(each)
    elif isinstance(value, str):
        yield value.strip()
    elif isinstance(value, int | float) and not isinstance(value, bool):
        yield str(value).removesuffix(".0")


def _first_holding(values: Sequence[str], read: Iterable[tuple[str, str]]) -> str:
    for source, text in read:
        if any(value in text for value in values):
            return source
    return ""
