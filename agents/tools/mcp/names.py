"""The hub's names for an MCP server's tools."""

import hashlib
import re
import unicodedata
from collections.abc import Sequence

from agents.tools.registry import is_tool_name

MAX_STEM_CHARS = 40


def hub_tool_names(server: str, listed: Sequence[str]) -> dict[str, str]:
    """Each listed name's `SERVER.TOOL`.

    A name that has to be respelt always ends in a digest of the original, whether or not another is like it.
    A grant or a policy then keeps meaning the same tool when the server adds one.
    """
    names = {name: f"{server}.{name}" for name in listed if is_tool_name(f"{server}.{name}")}
    for name in sorted(set(listed) - names.keys()):
        respelt = f"{server}.{_stem(name)}_{hashlib.sha256(name.encode()).hexdigest()[:8]}"
        while respelt in names.values():
            respelt += "_"
        names[name] = respelt
    return names


def _stem(name: str) -> str:
    unaccented = "".join(each for each in unicodedata.normalize("NFKD", name) if not unicodedata.combining(each))
    stem = re.sub(r"[^\w.-]+", "_", unaccented, flags=re.ASCII)
    return stem[:MAX_STEM_CHARS].strip("_") or "tool"
