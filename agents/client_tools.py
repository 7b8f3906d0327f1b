"""A client may bring tools of its own. The hub offers them to a model, and the client runs the calls."""

from dataclasses import dataclass
from typing import Any

# In the hub, the name of a client's tool begins with this. That of one of the hub's own never can.
PREFIX = "client:"


@dataclass(frozen=True)
class ClientTool:
    # As the client knows it.
    name: str
    description: str
    schema: dict[str, Any]
    # Whether the provider is to hold the model to the schema.
    strict: bool = False

    @property
    def hub_name(self) -> str:
        return PREFIX + self.name


@dataclass(frozen=True)
class ClientCall:
    """A reply ends with this call, for the client to run."""

    id: str
    name: str
    # As JSON.
    arguments: str


@dataclass(frozen=True)
class ClientResult:
    call_id: str
    text: str


def is_client_tool(hub_name: str) -> bool:
    return hub_name.startswith(PREFIX)
