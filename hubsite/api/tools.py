from typing import Any

from ninja import Router

from agents.tools.registry import is_granted
from hubsite.api.base import ApiRequest, responses
from hubsite.http.hub_bridge import refreshed_hub
from routing.gate.directory import describe_tools

router = Router(tags=["tools"])

_PUBLIC_FIELDS = ("name", "description", "schema", "side_effects", "timeout", "callable")


@router.get("/tools", response=responses(dict[str, list[dict[str, Any]]]))
def list_tools(request: ApiRequest) -> Any:
    """Those that this key may call, with their schemas. An admin key sees all, and who may use each."""
    access = request.auth
    items = []
    for tool in describe_tools(refreshed_hub().snapshot):
        item = tool | {"callable": is_granted(tool["name"], access.tools)}
        if access.admin:
            items.append(item)
        elif item["callable"]:
            items.append({field: item[field] for field in _PUBLIC_FIELDS})
    return {"items": items}
