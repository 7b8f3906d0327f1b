"""Reads a server's list of tools leniently, so that one odd tool costs no other its place."""

import logging
from typing import Any

MAX_TOOLS = 500

# A server's tools as it lists them: name, description, schema, and whether they only read or reach outside.
Listing = list[dict[str, Any]]

logger = logging.getLogger(__name__)


def read_listing(page: dict[str, Any]) -> Listing:
    listing: Listing = []
    for tool in page["tools"]:
        if not isinstance(tool, dict) or not isinstance(tool.get("name"), str):
            logger.debug("An MCP server listed a tool without a name, which cannot be called")
            continue
        description = tool.get("description")
        annotations = tool.get("annotations")
        listing.append(
            {
                "name": tool["name"],
                "description": description if isinstance(description, str) else "",
                "schema": tool.get("inputSchema"),
                "read_only": isinstance(annotations, dict) and annotations.get("readOnlyHint") is True,
                "open_world": isinstance(annotations, dict) and annotations.get("openWorldHint") is True,
            }
        )
    return listing


def page_for_sdk(page: dict[str, Any]) -> dict[str, Any]:
    """The page in a form that the SDK accepts. It needs only the properties, to copy some into HTTP headers."""
    if not isinstance(page.get("tools"), list):
        return page
    tools = []
    for listed in read_listing(page):
        properties = {}
        if isinstance(listed["schema"], dict) and isinstance(listed["schema"].get("properties"), dict):
            properties = {name: each for name, each in listed["schema"]["properties"].items() if isinstance(each, dict)}
        tools.append({"name": listed["name"], "inputSchema": {"type": "object", "properties": properties}})
    return page | {"tools": tools}
