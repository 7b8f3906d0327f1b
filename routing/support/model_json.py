"""Asking a model for a JSON object, and finding it in the reply. Servers do not all enforce a schema."""

import json
import re
from collections.abc import Iterator
from itertools import islice
from typing import Any

MAX_OBJECTS_TRIED = 20

_THINKING_END = re.compile(r"</(?:think|thinking|thought)>")


def strict_object(**properties: Any) -> dict[str, Any]:
    return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}


def objects_in(reply: str) -> Iterator[dict[str, Any]]:
    """One may stand in a fence, in another object, or after a remark that has braces of its own."""
    reply = _THINKING_END.split(reply)[-1]
    decoder = json.JSONDecoder(strict=False)  # so that one line break in a string loses only that string
    for brace in islice(re.finditer(r"\{", reply), MAX_OBJECTS_TRIED):
        try:
            yield decoder.raw_decode(reply, brace.start())[0]
        except (ValueError, RecursionError):
            continue
