"""MCP clients see the hub's tools under these names. Some refuse a whole list for one name that they cannot take."""

import hashlib
import re
from collections.abc import Collection

ASK = "ask"
CHECK_APPROVAL = "check_approval"

_PORTABLE = re.compile(r"[A-Za-z0-9_-]{1,64}")
_MAX_STEM_CHARS = 50


def listed_names(tools: Collection[str]) -> dict[str, str]:
    """Return the name under which each tool is listed.

    One that has to be respelt always ends in a digest of the original, whether or not another is like it. What a
    client has been told to allow then keeps meaning the same tool when others come and go.
    """
    names = {tool: tool for tool in tools if _PORTABLE.fullmatch(tool) and tool not in (ASK, CHECK_APPROVAL)}
    taken = set(names)
    for tool in sorted(set(tools) - taken):
        stem = tool.replace(".", "_")[:_MAX_STEM_CHARS]
        respelt = f"{stem}_{hashlib.sha256(tool.encode()).hexdigest()[:8]}"
        while respelt in taken:
            respelt += "_"
        names[tool] = respelt
        taken.add(respelt)
    return names
