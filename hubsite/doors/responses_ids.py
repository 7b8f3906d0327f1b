"""The id of a response, and of each of its items, holds its decision's. That is how its owner can refer to it."""

import re
import uuid
from collections.abc import Sequence

from django.conf import settings

from agents.client_tools import ClientCall
from agents.support.text import excerpt, storable
from routing.access.rights import Access
from routing.conversations.responses import StoredResponses, UnknownResponse
from routing.errors import NotFound, TooLarge

_RESPONSE = re.compile(r"resp_([0-9a-f]{32})")
_ITEM = re.compile(r"(?:msg|fc)_([0-9a-f]{32})(?:_[0-9]+)?")


def response_id(decision: uuid.UUID, *, stored: bool) -> str:
    return f"resp_{decision.hex}" if stored else f"resp_{decision.hex}_unstored"


def message_id(decision: uuid.UUID) -> str:
    return f"msg_{decision.hex}"


def call_item_id(decision: uuid.UUID, number: int) -> str:
    return f"fc_{decision.hex}_{number}"


def decision_of(given: str) -> uuid.UUID:
    match = _RESPONSE.fullmatch(given)
    if not match:
        raise UnknownResponse
    return uuid.UUID(match[1])


async def find_items(responses: StoredResponses, access: Access, ids: Sequence[str]) -> dict[str, str | ClientCall]:
    """Return the text or the call that each id stands for."""
    decisions = {uuid.UUID(match[1]) for match in map(_ITEM.fullmatch, ids) if match}
    items: dict[str, str | ClientCall] = {}
    for decision, output in (await responses.outputs(access, decisions)).items():
        items[message_id(decision)] = output.text
        for number, call in enumerate(output.calls):
            items[call_item_id(decision, number)] = call

    size = 0
    for given in ids:
        if given not in items:
            raise NotFound(
                f'input: the hub keeps no item "{excerpt(storable(given), 64)}" for this caller. Send the item itself '
                "in place of the reference, as clients do with `store: false`."
            )
        item = items[given]
        size += len(item.arguments if isinstance(item, ClientCall) else item)
    limit = settings.DATA_UPLOAD_MAX_MEMORY_SIZE
    if size > limit:
        raise TooLarge(f"input: the items that it refers to are larger than the limit of {limit // 2**20} MB")
    return items
