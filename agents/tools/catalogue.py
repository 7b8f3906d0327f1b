"""Every tool that the hub has: the plug-ins', and those that MCP servers last listed."""

import asyncio
import logging
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

from agents.config.spec import McpServerSpec
from agents.models import McpServer
from agents.support import database, resources
from agents.support.text import jsonable
from agents.tool_errors import ToolError
from agents.tools import mcp
from agents.tools.mcp import Listing
from agents.tools.mcp.names import hub_tool_names
from agents.tools.registry import RegisteredTool, ToolRegistry, plugin_tools
from agents.tools.schemas.dialects import standard_schema

logger = logging.getLogger(__name__)


def catalogue(servers: Iterable[McpServerSpec], listings: Mapping[str, Listing]) -> ToolRegistry:
    tools = ToolRegistry(plugin_tools)
    for server in servers:
        listing = listings.get(server.name, [])
        names = hub_tool_names(server.name, [listed["name"] for listed in listing])
        for listed in listing:
            try:
                _add(tools, server, names[listed["name"]], listed)
            except ValueError as error:
                logger.warning("A tool of the MCP server %s is left out: %s", server.name, error)
    return tools


def stored_listings() -> dict[str, Listing]:
    return dict(McpServer.objects.values_list("name", "listing"))


def stored_catalogue() -> ToolRegistry:
    return catalogue([server.spec() for server in McpServer.objects.all()], stored_listings())


def stored_tool(name: str) -> RegisteredTool | None:
    """One tool of `stored_catalogue`, without the cost of reading every other's schema."""
    tools = ToolRegistry(plugin_tools)
    for server in McpServer.objects.filter(name=name.partition(".")[0]):
        names = hub_tool_names(server.name, [listed["name"] for listed in server.listing])
        for listed in server.listing:
            if names[listed["name"]] == name:
                with suppress(ValueError):
                    _add(tools, server.spec(), name, listed)
    return next((tool for tool in tools if tool.name == name), None)


async def discover(server: McpServerSpec) -> tuple[Listing | None, str]:
    """The server's tools, or None and what is wrong with it."""
    try:
        return jsonable(await mcp.list_tools(server)), ""
    except ToolError as error:
        return None, str(error)


def discover_now(servers: Iterable[McpServerSpec]) -> dict[str, tuple[Listing | None, str]]:
    """For commands, which have no event loop."""

    async def discover_all() -> dict[str, tuple[Listing | None, str]]:
        tasks = {server.name: asyncio.create_task(discover(server)) for server in servers}
        return {name: await task for name, task in tasks.items()}

    return resources.run(discover_all())


async def keep_listed(server: McpServerSpec) -> None:
    """Store the server's tools if they changed. Those of a server that is down stay known."""
    listing, trouble = await discover(server)

    def store() -> None:
        row = McpServer.objects.filter(name=server.name).first()
        if row is None:
            return
        current = row.listing if listing is None else listing
        if row.listing == current and row.trouble == trouble:
            return
        if trouble:
            logger.warning(trouble)
        else:
            logger.info("%s has listed its tools", server.name)
        McpServer.objects.filter(pk=row.pk).update(listing=current, trouble=trouble)

    await database.run(store)


def _add(tools: ToolRegistry, server: McpServerSpec, name: str, listed: dict[str, Any]) -> None:
    async def call(**args: Any) -> Any:
        return await mcp.call(server, listed["name"], args)

    description = listed["description"]
    if not description and name != f"{server.name}.{listed['name']}":
        description = listed["name"]  # the hub renamed the tool, and only its original name says what it does
    tools.register(
        name,
        call,
        standard_schema(listed["schema"]),
        description=description,
        side_effects=not listed["read_only"],
        timeout=server.timeout,
        trusted=server.trusts(listed["name"], name),
        outward=listed["open_world"],
    )
