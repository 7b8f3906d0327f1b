"""Agents, their breakers, and the hub's status."""

from typing import Any, Literal

from ninja import Body, Router, Schema, Status

from agents.config.spec import AgentSpec
from agents.support.text import storable, unknown
from hubsite.api.base import AdminKey, ApiRequest, responses, service_for
from hubsite.http.hub_bridge import refreshed_hub
from routing.classify import router_model
from routing.config.service import find_agent
from routing.errors import UnknownAgent
from routing.stats.status import status as hub_status

router = Router(tags=["agents"])


class AgentOut(Schema):
    name: str
    kind: str
    description: str
    pattern: str
    routed: bool


class AgentList(Schema):
    items: list[AgentOut]


class BreakerOut(Schema):
    name: str
    breaker: Literal["closed", "open", "half_open", "forced_open"]
    reason: str
    until: float


class BreakerList(Schema):
    items: list[BreakerOut]


@router.get("/agents", response=responses(AgentList))
def list_agents(request: ApiRequest) -> Any:
    """Those that this key may use."""
    return {"items": refreshed_hub().snapshot.listed_for(request.auth)}


@router.post("/agents", response=responses(dict[str, Any], 201), auth=AdminKey())
def create_agent(request: ApiRequest, agent: AgentSpec) -> Any:
    """The body is an entry of `agents` in hub.yaml."""
    created = service_for(request).create_agent(agent)
    refreshed_hub()
    return Status(201, created.model_dump(mode="json"))


@router.get("/agents/{name}", response=responses(dict[str, Any]), auth=AdminKey())
def read_agent(request: ApiRequest, name: str) -> Any:
    return find_agent(name).spec().model_dump(mode="json")


@router.patch("/agents/{name}", response=responses(dict[str, Any]), auth=AdminKey())
def change_agent(request: ApiRequest, name: str, changes: Body[dict[str, Any]]) -> Any:
    """Changes the given fields and keeps the others. `null` returns one to its default, and `name` renames it."""
    changed = service_for(request).change_agent(name, changes)
    refreshed_hub()
    return changed.model_dump(mode="json")


@router.delete("/agents/{name}", response=responses(None, 204), auth=AdminKey())
def delete_agent(request: ApiRequest, name: str) -> Any:
    service_for(request).delete(find_agent(name))
    refreshed_hub()
    return Status(204, None)


@router.get("/breakers", response=responses(BreakerList), auth=AdminKey())
def list_breakers(request: ApiRequest) -> Any:
    return {"items": _breakers().values()}


@router.post("/breakers/{name}/{action}", response=responses(BreakerOut), auth=AdminKey())
def operate_breaker(request: ApiRequest, name: str, action: Literal["open", "reset"]) -> Any:
    """`open` keeps it open until it is reset."""
    known = _breakers()
    if name not in known:
        raise UnknownAgent(storable(unknown("agent", name, known)))
    if action == "open":
        service_for(request).force_open(name)
    else:
        service_for(request).reset_breaker(name)
    return _breakers()[name]


@router.get("/status", response=responses(dict[str, Any]), auth=AdminKey())
def status(request: ApiRequest) -> Any:
    """Totals over the whole log, and each agent's figures, breaker and health."""
    hub = refreshed_hub()
    figures = hub_status(hub.snapshot.agents.values(), with_text=request.auth.read_text)
    return figures | {"training_trouble": hub.services.trainer.trouble}


def _breakers() -> dict[str, dict[str, Any]]:
    hub = refreshed_hub()
    names = router_model.with_router(hub.snapshot.agents)
    return {name: {"name": name, **hub.services.breakers.state(name).as_dict()} for name in names}
