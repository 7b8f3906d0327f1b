from typing import Any

from ninja import Router

from hubsite.api.base import ApiRequest, KeyOrTurnToken, responses
from hubsite.http.hub_bridge import refreshed_hub
from routing.gate.directory import describe_tools

router = Router(tags=["tools"])

_PUBLIC_FIELDS = ("name", "description", "schema", "side_effects", "timeout", "callable")


@router.get("/tools", response=responses(dict[str, list[dict[str, Any]]]), auth=KeyOrTurnToken())
def list_tools(request: ApiRequest) -> Any:
    """Those that this key or turn token may call, with their schemas. An admin key sees all, and who may use each."""
    access, snapshot = request.auth, refreshed_hub().snapshot
    granted = {tool.name for tool in snapshot.callable_by(access)}
    items = []
    for tool in describe_tools(snapshot):
        item = tool | {"callable": tool["name"] in granted}
        if access.admin:
            items.append(item)
        elif item["callable"]:
            items.append({field: item[field] for field in _PUBLIC_FIELDS})
    return {"items": items}
