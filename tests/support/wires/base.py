"""A reply in no API's spelling, and the rules that providers share."""

import base64
import itertools
import re
from dataclasses import dataclass, field

_numbers = itertools.count(1)
_OPENINGS = {
    "image/png": b"\x89PNG",
    "image/jpeg": b"\xff\xd8\xff",
    "image/gif": b"GIF8",
    "image/webp": b"RIFF",
    "application/pdf": b"%PDF",
}


class Refusal(Exception):
    def __init__(self, message, path=""):
        super().__init__(f"{path}: {message}" if path else message)
        self.path = path


@dataclass(frozen=True)
class Thought:
    """This is reasoning, which the provider signs or encrypts. With no text, it is wholly opaque."""

    text: str = ""


@dataclass(frozen=True)
class Call:
    name: str
    arguments: dict = field(default_factory=dict)


@dataclass(frozen=True)
class Tokens:
    """`input` includes what was read from the cache and written to it, and `output` includes the reasoning."""

    input: int = 11
    output: int = 7
    cached: int = 0
    written: int = 0
    reasoning: int = 0


@dataclass(frozen=True)
class Reply:
    """Each part is text, a `Thought` or a `Call`. `ending` is `finished`, `truncated` or `filtered`."""

    parts: tuple
    tokens: Tokens
    ending: str

    @property
    def has_calls(self):
        return any(isinstance(part, Call) for part in self.parts)


def new_id(prefix):
    return f"{prefix}_{next(_numbers):06}"


def halves(text):
    return [half for half in (text[: len(text) // 2], text[len(text) // 2 :]) if half]


def openai_error(status, message, path=""):
    kind = "server_error" if status >= 500 else "invalid_request_error"
    return {"error": {"message": message, "type": kind, "param": path or None, "code": None}}


def check_name(name, path):
    if not re.fullmatch(r"[a-zA-Z0-9_-]{1,64}", name):
        raise Refusal("String should match pattern '^[a-zA-Z0-9_-]{1,64}$'", path)


def check_tool_names(names):
    for at, name in enumerate(names):
        check_name(name, f"tools.{at}.name")
    if len(set(names)) < len(names):
        raise Refusal("Tool names must be unique.", "tools")


def is_of_type(encoded, media_type):
    """Say whether providers take files of this type, and whether this one is what it claims to be."""
    return media_type in _OPENINGS and base64.b64decode(encoded[:16]).startswith(_OPENINGS[media_type])


def subschemas(schema):
    """Yield a JSON Schema and every schema inside it."""
    if not isinstance(schema, dict):
        return
    yield schema
    named = [*schema.get("properties", {}).values(), *schema.get("$defs", {}).values()]
    for inner in (*named, *schema.get("anyOf", ()), *schema.get("allOf", ()), schema.get("items")):
        yield from subschemas(inner)
