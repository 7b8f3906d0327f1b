"""Every tool that the hub has: the plug-ins', and those that MCP servers last listed."""

import asyncio
import logging
import time
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from typing import Any

from agents.config.spec import McpServerSpec
from agents.errors import Refusal
from agents.models import AccountRecord, ConfigToken, McpServer
from agents.support import database, resources
from agents.support.text import jsonable
from agents.tool_errors import NotConnected, ToolError
from agents.tools import mcp
from agents.tools.asker import Asker, current_asker
from agents.tools.mcp import Listing
from agents.tools.mcp.account_store import TOOL_NAMES, AccountStore, stored_server, unseal
from agents.tools.mcp.names import hub_tool_names
from agents.tools.registry import RegisteredTool, ToolRegistry, plugin_tools
from agents.tools.schemas.dialects import standard_schema

# How long a person's list of a server's tools is taken to hold.
RELIST_SECONDS = 3600

logger = logging.getLogger(__name__)


def catalogue(servers: Collection[McpServerSpec], listings: Mapping[str, Listing]) -> ToolRegistry:
    awaited = [server.name for server in servers if server.uses_oauth and not listings.get(server.name)]
    tools = ToolRegistry(plugin_tools, awaited)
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


def updated_listings(fresh: Mapping[str, Listing]) -> dict[str, Listing]:
    """Return the stored listings, with what some servers have just listed."""
    rows = list(McpServer.objects.all())
    updated = {row.name: _updated(row, fresh[row.name]) for row in rows if row.name in fresh}
    return {row.name: row.listing for row in rows} | dict(fresh) | updated


def _updated(server: McpServer, fresh: Listing) -> Listing:
    """Return the fresh listing, with each stored tool that anyone who is connected was last shown."""
    if not server.auth:
        return fresh
    stored: Listing = server.listing
    if not fresh:
        return stored
    missing = {listed["name"] for listed in stored} - {listed["name"] for listed in fresh}
    kept = set()
    if missing:
        for record in server.account_records.filter(key=TOOL_NAMES):
            kept |= missing.intersection((unseal(record) or {}).get("names", ()))
    return sorted([*fresh, *(each for each in stored if each["name"] in kept)], key=lambda listed: listed["name"])


def stored_catalogue() -> ToolRegistry:
    return catalogue([server.spec() for server in McpServer.objects.all()], stored_listings())


def stored_tool(name: str) -> RegisteredTool | None:
    """Return one tool of `stored_catalogue`, without the cost of reading every other's schema."""
    tools = ToolRegistry(plugin_tools)
    for server in McpServer.objects.filter(name=name.partition(".")[0]):
        names = hub_tool_names(server.name, [listed["name"] for listed in server.listing])
        for listed in server.listing:
            if names[listed["name"]] == name:
                with suppress(ValueError):
                    _add(tools, server.spec(), name, listed)
    return next((tool for tool in tools if tool.name == name), None)


async def discover(server: McpServerSpec) -> tuple[Listing | None, str]:
    """The server's tools, or None and what is wrong with it. One that wants an account is well, and lists none."""
    try:
        return jsonable(await mcp.list_tools(server)), ""
    except NotConnected:
        return [], ""
    except ToolError as error:
        return None, str(error)


async def list_for(server: McpServerSpec, asker: Asker) -> None:
    """List the server's tools with a person's account, and add them to those that the hub offers."""
    listing = jsonable(await mcp.list_tools(server, asker))

    def store() -> None:
        assert asker.person
        account = AccountStore(server, asker.person)
        if not account.read(AccountRecord.TOKENS):
            return
        account.write(TOOL_NAMES, {"names": [listed["name"] for listed in listing], "at": time.time()})
        row = stored_server(server).first()
        if row and _updated(row, listing) != row.listing:
            with ConfigToken.change():  # which waits for any other worker's
                row.refresh_from_db()
                stored_server(server).update(listing=_updated(row, listing))

    await database.run(store)


async def _relist_if_due(server: McpServerSpec, asker: Asker) -> None:
    """The hub uses a person's token only for a call of theirs, so that is when it learns of new tools."""
    assert asker.person
    last = await database.run_with_timeout(AccountStore(server, asker.person).read, TOOL_NAMES)
    if not last or last["at"] + RELIST_SECONDS < time.time():
        with suppress(ToolError, Refusal, TimeoutError):
            async with asyncio.timeout(server.timeout / 10):
                await list_for(server, asker)


def discover_now(servers: Iterable[McpServerSpec]) -> dict[str, tuple[Listing | None, str]]:
    """Return what `discover` finds for each server, for a command, which has no event loop."""

    async def discover_all() -> dict[str, tuple[Listing | None, str]]:
        tasks = {server.name: asyncio.create_task(discover(server)) for server in servers}
        return {name: await task for name, task in tasks.items()}

    return resources.run(discover_all())


async def keep_listed(server: McpServerSpec) -> None:
    """Store the server's tools if they changed. Those of a server that is down stay known."""
    listing, trouble = await discover(server)

    def store() -> None:
        row = stored_server(server).first()
        if row is None:
            return
        current = row.listing if listing is None else _updated(row, listing)
        if row.listing == current and row.trouble == trouble:
            return
        if trouble:
            logger.warning(trouble)
        else:
            logger.info("%s has listed its tools", server.name)
        changes = {} if current == row.listing else {"listing": current}
        McpServer.objects.filter(pk=row.pk).update(trouble=trouble, **changes)

    await database.run(store)


def _add(tools: ToolRegistry, server: McpServerSpec, name: str, listed: dict[str, Any]) -> None:
    async def call(**args: Any) -> Any:
        asker = current_asker.get()
        if server.uses_oauth and asker:
            await _relist_if_due(server, asker)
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
        account_at=server.name if server.uses_oauth else "",
    )
