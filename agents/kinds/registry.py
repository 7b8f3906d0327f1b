"""The kinds of agent. A new kind is a module here and a line in `KINDS`."""

from collections.abc import Iterable, Iterator

from agents.config.spec import AgentSpec
from agents.kinds.a2a.kind import A2AKind
from agents.kinds.base import Kind, Providers
from agents.kinds.http.kind import HTTPKind
from agents.kinds.llm.kind import LLMKind
from agents.kinds.llm.provider import has_default_model
from agents.kinds.python import PythonKind
from agents.support.text import did_you_mean

KINDS: dict[str, Kind] = {"llm": LLMKind(), "python": PythonKind(), "http": HTTPKind(), "a2a": A2AKind()}


def calls_default_provider(spec: AgentSpec) -> bool:
    return KINDS[spec.kind].calls_model and not spec.provider


def lacks_default_model(agents: Iterable[AgentSpec]) -> bool:
    """Return whether one of them needs the default model, and none is set."""
    if has_default_model():
        return False
    return any(agent.enabled and calls_default_provider(agent) for agent in agents)


def foreign_fields(kind: str) -> list[str]:
    """The fields that belong to other kinds only."""
    foreign = []
    for other in KINDS.values():
        for field in other.fields:
            if field not in KINDS[kind].fields and field not in foreign:
                foreign.append(field)
    return foreign


def check(spec: AgentSpec, providers: Providers) -> Iterator[tuple[str, str]]:
    if spec.kind not in KINDS:
        yield "kind", f"must be one of {', '.join(KINDS)}{did_you_mean(spec.kind, KINDS)}"
        return
    for field in foreign_fields(spec.kind):
        if getattr(spec, field) != AgentSpec.model_fields[field].default:
            yield field, f"does not apply to an agent of kind {spec.kind}"
    yield from KINDS[spec.kind].check(spec, providers)
