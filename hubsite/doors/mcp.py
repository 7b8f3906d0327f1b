"""The hub as an MCP server, over streamable HTTP. It keeps no sessions, so any worker can take any request."""

import asyncio
import sys
from importlib import import_module
from importlib.util import find_spec

from agents.support.extras import missing_extra
from hubsite.doors.mcp_metadata import challenge
from hubsite.doors.native import error_body
from hubsite.http.context import HttpContext
from hubsite.http.route import HttpRoute
from routing.access.rights import Access
from routing.errors import NotFound
from routing.hub import Hub

# The SDK reads the body on the event loop. No tool's arguments have room for this many.
MAX_FIELDS = 20_000

_SERVER = "hubsite.doors.mcp_server"


async def serve(http: HttpContext, hub: Hub, access: Access) -> None:
    """The SDK takes a second to import, and much memory. A hub that nobody calls here pays neither."""
    if _SERVER not in sys.modules and not find_spec("mcp"):
        raise NotFound(f"/mcp {missing_extra('mcp')}")
    message = await http.interpret(lambda parsed: parsed, max_fields=MAX_FIELDS)
    server = await asyncio.to_thread(import_module, _SERVER)
    await server.answer(http, hub, access, message)


ROUTES = [HttpRoute("POST", "/mcp", serve, error_body, checks_origin=True, takes_turn_token=True, challenge=challenge)]
