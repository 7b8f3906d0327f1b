"""The configuration as the hot path reads it: in memory, and never changed in place."""

import hashlib
import uuid
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property

from django.conf import settings

from agents.base import FALLBACK, TASK
from agents.config.spec import AgentSpec, McpServerSpec, Price
from agents.marks import UNLOGGED, UNMARKED, Marks
from agents.models import AgentConfig, ConfigToken
from agents.registry import AgentRegistry
from agents.runtime.registered import RegisteredAgent, register_agents, registry_of, with_card
from agents.tools.catalogue import catalogue, stored_listings
from agents.tools.registry import RegisteredTool, ToolRegistry, is_granted
from agents.tools.unlisted import WithUnlistedTools
from routing.access.keys import key_access
from routing.access.rights import Access
from routing.alerts.spec import WebhookSpec
from routing.classify.examples import Example, Source, examples_of, roster_of
from routing.classify.intent import Intent
from routing.config import revisions
from routing.config.learned import live_examples, live_labels, traffic_examples
from routing.config.prices import models_without_price, prices_of
from routing.config.store import load_config
from routing.marks import outside, storing
from routing.models import Key, ToolCall
from routing.policies.rules import compiled
from routing.policies.spec import EVERY_TOOL, PolicySpec

# The key is all that `Access.reaches` reads: `has_allowance` and `agents`.
_ByReach = dict[tuple[bool, frozenset[str] | None], Mapping[str, AgentSpec]]


@dataclass(frozen=True)
class Snapshot:
    revision: uuid.UUID | None
    # Its number in the history. None if it has not been recorded yet.
    revision_number: int | None
    registered_agents: Mapping[str, RegisteredAgent]
    registry: AgentRegistry
    examples: tuple[Example, ...]
    roster: str
    keys: Mapping[str, Access]
    provider_urls: Mapping[str, str]
    servers: Sequence[McpServerSpec]
    tools: ToolRegistry
    # By tool.
    policies: Mapping[str, Sequence[PolicySpec]]
    webhooks: Sequence[WebhookSpec]
    _routable_for: _ByReach = field(default_factory=dict)
    _choices_for: _ByReach = field(default_factory=dict)

    @classmethod
    def load(cls) -> "Snapshot":
        # Read first: a change that lands meanwhile then leaves this snapshot marked as stale.
        revision = ConfigToken.current()
        stored = load_config()
        config = stored.with_fallback()
        cards = dict(AgentConfig.objects.values_list("name", "advert"))
        agents = [with_card(agent, cards.get(agent.name, {})) for agent in config.agents]
        registered_agents = register_agents(agents, {provider.name: provider for provider in config.providers})
        roster = roster_of(agents)
        from_traffic = traffic_examples(live_labels(), live_examples(roster))
        policies = defaultdict(list)
        for policy in config.policies:
            policies[policy.tool].append(policy)
        keys = {key.digest: key_access(key) for key in Key.objects.filter(revoked=None)}
        grants = {grant for agent in agents for grant in agent.tools}
        grants.update(*(key.tools for key in keys.values()), *(group.tools for group in config.groups))
        snapshot = cls(
            revision=revision,
            revision_number=revisions.number_of(stored),
            registered_agents={registered.name: registered for registered in registered_agents},
            registry=registry_of(registered_agents),
            examples=examples_of(agents, from_traffic),
            roster=roster,
            keys=keys,
            provider_urls={provider.name: provider.base_url for provider in config.providers},
            servers=config.mcp_servers,
            tools=WithUnlistedTools(catalogue(config.mcp_servers, stored_listings()), config.mcp_servers, grants),
            policies=dict(policies),
            webhooks=config.webhooks,
        )
        # Done here, on a thread, so that the first request does not do it on the event loop.
        _ = snapshot.acting, snapshot.unrouted_marks
        with suppress(ValueError):  # a policy that is broken denies when it is used
            _ = [compiled(policy.when) for policy in config.policies if policy.when]
        return snapshot

    @cached_property
    def agents(self) -> Mapping[str, AgentSpec]:
        return {name: registered.spec for name, registered in self.registered_agents.items() if name != TASK}

    @cached_property
    def routable(self) -> Mapping[str, AgentSpec]:
        """Those that the router may choose, and that can answer."""
        return {name: each for name, each in self.agents.items() if (each.enabled and each.routed) or name == FALLBACK}

    @cached_property
    def disabled(self) -> frozenset[str]:
        return frozenset(name for name, each in self.agents.items() if not each.enabled)

    @cached_property
    def choices(self) -> Mapping[str, AgentSpec]:
        """What the router chooses among. A disabled agent's messages are still its own, for its stand-in to take.

        One that has no stand-in goes last, so that another agent with the same keyword wins.
        """
        routed = [each for each in self.agents.values() if each.routed or each.name == FALLBACK]
        routed.sort(key=lambda each: not (each.enabled or each.stand_in))
        return {each.name: each for each in routed}

    @cached_property
    def acting(self) -> frozenset[str]:
        """Those that can change things in the world, themselves or through a stand-in."""
        return frozenset(name for name in self.agents if any(self._acts(each.spec) for each in self.chain(name)))

    @cached_property
    def unlogged(self) -> frozenset[str]:
        """Those whose messages must not be stored, for their own sake or a stand-in's."""
        logged = [
            name for name in self.registered_agents if all(registered.spec.log_text for registered in self.chain(name))
        ]
        return frozenset(self.registered_agents.keys() - (logged if settings.HUB_LOG_TEXT else ()))

    @cached_property
    def private(self) -> frozenset[str]:
        """Those whose turns no other agent is shown, nor the router model."""
        return frozenset(name for name, agent in self.agents.items() if agent.private)

    @cached_property
    def learnable(self) -> frozenset[str]:
        """Return the agents whose messages may become examples."""
        marks = {name: self.logging_of([name]).join(self.audience_of([name])) for name in self.agents}
        return frozenset(name for name in marks if storing.may_learn_from(marks[name]))

    @cached_property
    def unrouted_marks(self) -> Marks:
        """Return the marks of a message that might yet be for any agent."""
        return self.logging_of(self.registered_agents)

    def logging_of(self, agents: Iterable[str]) -> Marks:
        """Return whether text for these agents may be stored. This is where `log_text` becomes a mark."""
        return UNMARKED if settings.HUB_LOG_TEXT and self.unlogged.isdisjoint(agents) else UNLOGGED

    def audience_of(self, agents: Iterable[str]) -> Marks:
        """Return who may see text that these agents have had. This is where `private` becomes a mark."""
        return Marks.private_to(self.private.intersection(agents))

    def marks_of(self, call: ToolCall) -> Marks:
        """Return the marks of a stored call: those that it had then, those of its agent now, and its result's."""
        marks = self.logging_of([call.agent]).join(self.audience_of([call.agent]), call.marks)
        # A consultation's own marks already have all that its answer was made from.
        is_trusted = call.consulted or (call.tool in self.tools and self.tools[call.tool].trusted)
        if call.has_reached_tool and not is_trusted:
            return marks.join(Marks.from_source(outside.CLIENT if call.is_for_client else call.tool))
        return marks

    @cached_property
    def candidates(self) -> Mapping[str, RegisteredAgent]:
        return {name: each.candidate for name, each in self.registered_agents.items() if each.candidate}

    def candidate_for(self, agent: RegisteredAgent, lot: uuid.UUID) -> RegisteredAgent | None:
        """Return the agent's candidate if the conversation with this lot is in its share.

        Every worker draws alike, a larger share keeps those who had it, and each new candidate is a new draw.
        """
        if not (agent.candidate and agent.spec.candidate):
            return None
        drawn = hashlib.sha256(f"{agent.candidate.version} {lot}".encode()).digest()
        return agent.candidate if int.from_bytes(drawn[:6]) / 2**48 < agent.spec.candidate.share else None

    @cached_property
    def prices(self) -> Mapping[str, Price]:
        of_candidates = {each.priced_as: each.spec.price for each in self.candidates.values() if each.spec.price}
        return prices_of(self.agents.values()) | of_candidates

    @cached_property
    def models_without_price(self) -> Mapping[str, str]:
        agents = [*self.registered_agents.values(), *self.candidates.values()]
        specs = {each.priced_as: each.spec for each in agents if each.priced_as not in self.prices}
        return models_without_price(specs, self.provider_urls)

    @property
    def learned(self) -> list[Example]:
        return [example for example in self.examples if example.source is Source.LEARNED]

    def routable_for(self, access: Access) -> Mapping[str, AgentSpec]:
        return _reached(self.routable, access, self._routable_for)

    def choices_for(self, access: Access) -> Mapping[str, AgentSpec]:
        return _reached(self.choices, access, self._choices_for)

    def listed_for(self, access: Access) -> list[AgentSpec]:
        return [agent for agent in self.agents.values() if agent.enabled and access.reaches(agent.name)]

    def resolve(self, agent_id: str) -> RegisteredAgent | None:
        try:
            registered = self.registry.resolve(agent_id)
        except ValueError:
            return None
        assert isinstance(registered, RegisteredAgent)
        return registered

    def chain(self, name: str) -> list[RegisteredAgent]:
        """The agent and then its stand-ins, each once."""
        chain: dict[str, RegisteredAgent] = {}
        while name in self.registered_agents and name not in chain:
            chain[name] = self.registered_agents[name]
            name = chain[name].spec.stand_in
        return list(chain.values())

    def past_disabled(self, intent: Intent, access: Access) -> Intent:
        """Return the intent, saying why a disabled agent will not answer. Dispatch goes on to any stand-in."""
        if intent.agent not in self.disabled:
            return intent
        usable = [each.name for each in self.chain(intent.agent) if each.spec.enabled and access.reaches(each.name)]
        if usable and usable[0] != FALLBACK:
            return replace(intent, reason=f"{intent.reason} {intent.agent} is disabled, so {usable[0]} stands in.")
        reason = f"{intent.reason} {intent.agent} is disabled, and no stand-in can take this message."
        return replace(intent, agent=FALLBACK, passed_over=intent.agent, reason=reason)

    def takes_turns(self, name: str) -> bool:
        """Whether the agent waits for its conversation's earlier turns. Only a model that cannot act need not."""
        agent = self.registered_agents[name]
        return not agent.kind.calls_model or self._acts(agent.spec)

    def policies_for(self, tool: RegisteredTool) -> list[PolicySpec]:
        if tool.is_unlisted:  # it runs nothing, and its arguments are not known
            return []
        for_every_tool = self.policies.get(EVERY_TOOL, ()) if tool.side_effects else ()
        return [*self.policies.get(tool.name, ()), *for_every_tool]

    def _acts(self, agent: AgentSpec) -> bool:
        return bool(agent.side_effects) or any(tool.side_effects for tool in self.granted(agent.tools))

    def grants(self, agent: str, access: Access) -> Collection[str]:
        """What `agent` may call on this caller's behalf, or with no agent what the caller may itself."""
        if not agent:
            return access.tools
        spec = self.agents.get(agent)
        return spec.tools if spec and spec.enabled and access.reaches(agent) else ()

    def callable_by(self, access: Access) -> list[RegisteredTool]:
        """Return the tools that a key or a turn's token may call directly."""
        if not access.turn:
            return self.granted(access.tools)
        tools = self.granted(self.grants(access.turn.agent, access))
        return [tool for tool in tools if not (tool.side_effects and access.turn.is_consulted)]

    def granted(self, grants: Collection[str]) -> list[RegisteredTool]:
        return [tool for tool in self.tools if is_granted(tool.name, grants)] if grants else []


def _reached(agents: Mapping[str, AgentSpec], access: Access, cache: _ByReach) -> Mapping[str, AgentSpec]:
    reach = (access.has_allowance, access.agents)
    if reach not in cache:
        cache[reach] = {name: agent for name, agent in agents.items() if access.reaches(name)}
    return cache[reach]
