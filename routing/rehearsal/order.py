"""An order says what to rehearse and within which bounds. Its target says where the text will be sent."""

import math
import uuid
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from django.conf import settings

from agents.runtime.registered import RegisteredAgent
from agents.support.text import unknown
from routing.config.snapshot import Snapshot
from routing.errors import Invalid, UnknownAgent
from routing.models import Rehearsal
from routing.support.ids import new_id

DEFAULT_LAST = 50
MAX_LAST = 500
DEFAULT_MAX_COST = 1.0


@dataclass(frozen=True)
class Target:
    """This is the version of an agent that is to answer."""

    snapshot: Snapshot
    agent: RegisteredAgent
    # The candidate's `version`, even for a baseline. Empty if the agent has no candidate.
    version: str

    @classmethod
    def of(cls, snapshot: Snapshot, name: str, *, is_baseline: bool = False) -> "Target":
        if name not in snapshot.agents:
            raise UnknownAgent(unknown("agent", name, snapshot.agents))
        current = snapshot.registered_agents[name]
        if not current.kind.calls_model:
            raise Invalid(f"Only an llm agent can be rehearsed, and {name} is of the kind {current.spec.kind}.")
        if current.candidate:
            return cls(snapshot, current if is_baseline else current.candidate, current.candidate.version)
        if not is_baseline:
            raise Invalid(f"{name} has no candidate. Give it one in the admin or in hub.yaml.")
        return cls(snapshot, current, "")

    @property
    def model(self) -> str:
        return self.agent.spec.model or settings.HUB_AGENT_MODEL

    @property
    def provider(self) -> str:
        """Name the provider and its host. The rest of its address may hold a secret."""
        name = self.agent.spec.provider
        host = urlsplit(self.snapshot.provider_urls.get(name, settings.HUB_LLM_BASE_URL)).netloc.rpartition("@")[2]
        return f"{name or 'the default provider'} ({host})"

    @property
    def has_price(self) -> bool:
        return self.agent.priced_as in self.snapshot.prices

    @property
    def fingerprint(self) -> str:
        """Return what a page sends back, so that text goes only to the provider that it named."""
        return f"{self.version} {self.provider}"


@dataclass(frozen=True)
class Order:
    target: Target
    last: int = DEFAULT_LAST
    max_cost: float = DEFAULT_MAX_COST
    # A baseline for this rehearsal takes its cases, and not the last ones.
    baseline_of: Rehearsal | None = None
    # An order that is given twice starts one rehearsal.
    id: uuid.UUID = field(default_factory=new_id)

    def __post_init__(self) -> None:
        if not 1 <= self.last <= MAX_LAST:
            raise Invalid(f"The number of messages must be from 1 to {MAX_LAST}.")
        if not (math.isfinite(self.max_cost) and self.max_cost > 0):
            raise Invalid("The cap on cost must be a number of dollars above 0.")
