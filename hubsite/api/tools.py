from typing import Any

from ninja import Router

from agents.tools.registry import is_granted
from hubsite.api.base import ApiRequest, responses
from hubsite.http.hub_bridge import current_hub
from routing.gate.directory import describe_tools

router = Router(tags=["tools"])


@router.get("/tools", response=responses(dict[str, list[dict[str, Any]]]))
def list_tools(request: ApiRequest) -> Any:
    """Those that this key may call, with their schemas. An admin key sees all, and who may use each."""
    access = request.auth
    tools = [
        each | {"callable": is_granted(each["name"], access.tools)} for each in describe_tools(current_hub().snapshot)
    ]
    if access.admin:
        return {"items": tools}
    public = ("name", "description", "schema", "side_effects", "timeout", "callable")
    return {"items": [{field: each[field] for field in public} for each in tools if each["callable"]]}
