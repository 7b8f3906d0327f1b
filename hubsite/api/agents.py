"""Agents, their breakers, and the hub's status."""

from typing import Any, Literal

from django.db.models import ProtectedError
from ninja import Body, Router, Schema, Status

from agents.config.spec import AgentSpec
from agents.models import AgentConfig, Revision
from agents.support.text import storable, unknown
from hubsite.api.base import AdminKey, ApiRequest, author, responses
from hubsite.http.hub_bridge import current_hub
from routing.classify import router_model
from routing.config import store
from routing.config.schema import Config, ConfigError
from routing.errors import Conflict, Invalid, UnknownAgent
from routing.models import Breaker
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
    return {"items": current_hub().snapshot.listed_for(request.auth)}


@router.post("/agents", response=responses(dict[str, Any], 201), auth=AdminKey())
def create_agent(request: ApiRequest, agent: AgentSpec) -> Any:
    """The body is an entry of `agents` in hub.yaml."""
    with Revision.change():
        if AgentConfig.objects.filter(name=agent.name).exists():
            raise Conflict(f'An agent named "{agent.name}" exists.')
        saved = _save(agent.model_dump())
    current_hub()
    return Status(201, saved)


@router.get("/agents/{name}", response=responses(dict[str, Any]), auth=AdminKey())
def read_agent(request: ApiRequest, name: str) -> Any:
    return _find(name).spec().model_dump(mode="json")


@router.patch("/agents/{name}", response=responses(dict[str, Any]), auth=AdminKey())
def change_agent(request: ApiRequest, name: str, changes: Body[dict[str, Any]]) -> Any:
    """Changes the given fields and keeps the others. `null` returns one to its default."""
    if changes.get("name", name) != name:
        raise Invalid("name: cannot be changed, because keys, breakers and the log go by it")
    with Revision.change():
        fields = _find(name).spec().model_dump()
        if isinstance(changes.get("breaker"), dict):
            changes["breaker"] = fields["breaker"] | changes["breaker"]
        saved = _save(fields | changes)
    current_hub()
    return saved


@router.delete("/agents/{name}", response=responses(None, 204), auth=AdminKey())
def delete_agent(request: ApiRequest, name: str) -> Any:
    try:
        _find(name).delete()
    except ProtectedError as error:
        raise Conflict(error.args[0]) from None
    current_hub()
    return Status(204, None)


@router.get("/breakers", response=responses(BreakerList), auth=AdminKey())
def list_breakers(request: ApiRequest) -> Any:
    return {"items": _breakers().values()}


@router.post("/breakers/{name}/{action}", response=responses(BreakerOut), auth=AdminKey())
def operate_breaker(request: ApiRequest, name: str, action: Literal["open", "reset"]) -> Any:
    """`open` keeps it open until it is reset."""
    if name not in (known := _breakers()):
        raise UnknownAgent(storable(unknown("agent", name, known)))
    (Breaker.force_open if action == "open" else Breaker.reset)(name, author(request.auth))
    return _breakers()[name]


@router.get("/status", response=responses(dict[str, Any]), auth=AdminKey())
def status(request: ApiRequest) -> Any:
    """Totals over the whole log, and each agent's figures, breaker and health."""
    return hub_status(current_hub().snapshot.agents.values(), with_text=request.auth.read_text)


def _find(name: str) -> AgentConfig:
    if found := AgentConfig.objects.filter(name=storable(name)).first():
        return found
    raise UnknownAgent(storable(unknown("agent", name, AgentConfig.objects.values_list("name", flat=True))))


def _save(fields: dict[str, Any]) -> dict[str, Any]:
    try:
        config = Config.parse({"agents": [fields]})
        store.apply(config)
    except ConfigError as error:
        raise ConfigError(str(error).replace("agents[0].", "")) from None
    return config.agents[0].model_dump(mode="json")


def _breakers() -> dict[str, dict[str, Any]]:
    hub = current_hub()
    names = [*hub.snapshot.agents, *([router_model.ROUTER] if router_model.is_on() else [])]
    return {name: {"name": name, **hub.breakers.state(name).as_dict()} for name in names}
