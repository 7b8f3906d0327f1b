"""Downloads. A file is its caller's alone, and a browser never runs one."""

import asyncio
from collections.abc import AsyncIterator
from typing import IO

from django.utils.http import content_disposition_header

from agents.file_types import UNKNOWN_TYPE
from agents.files import PICTURE_TYPES
from agents.support import database
from hubsite.doors.native import error_body
from hubsite.http.context import HttpContext
from hubsite.http.route import HttpRoute
from routing.access.accounts import is_same_person
from routing.access.rights import Access
from routing.errors import NotFound
from routing.hub import Hub

PIECE_BYTES = 2**18
# Any other type is sent as plain bytes, so that no page can load the file as a script or a style.
_PASSIVE_TYPES = (*PICTURE_TYPES, "application/pdf", "application/json", "text/plain", "text/csv")
_UUID = "[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"


async def download(http: HttpContext, hub: Hub, access: Access, file_id: str) -> None:
    missing = NotFound("There is no such file of yours. It may have been deleted, or have expired.")
    found = await hub.services.files.open(file_id)
    if not found:
        raise missing
    with found.content:
        owner, info = found.owner.caller, found.info
        if not (owner == access.caller.id or await database.run_with_timeout(is_same_person, owner, access.caller)):
            raise missing
        disposition = content_disposition_header(info.media_type not in PICTURE_TYPES, info.name)
        http.response_headers |= {
            "Content-Disposition": disposition or "attachment",
            "Content-Security-Policy": "sandbox; default-src 'none'",
            "Cross-Origin-Resource-Policy": "same-origin",
        }
        media_type = info.media_type if info.media_type in _PASSIVE_TYPES else UNKNOWN_TYPE
        await http.respond_in_pieces(_pieces(found.content), media_type, info.size)


async def _pieces(content: IO[bytes]) -> AsyncIterator[bytes]:
    while piece := await asyncio.to_thread(content.read, PIECE_BYTES):
        yield piece


ROUTES = [HttpRoute("GET", f"/api/files/(?P<file_id>{_UUID})", download, error_body, takes_session=True)]
