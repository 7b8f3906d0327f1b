"""Tries out the whole hub with real calls. No tool runs, and nothing is stored."""

import asyncio
import time
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Literal

from django.conf import settings

from agents.config.apis import PATHS, Api
from agents.config.spec import AgentSpec, McpServerSpec, ProviderSpec
from agents.errors import Fault, Unconfigured
from agents.kinds.llm.provider import api_for, default_is_openrouter
from agents.kinds.registry import KINDS
from agents.runtime.registered import RegisteredAgent
from agents.runtime.trials import TRIAL_SECONDS, TrialFinding, run_trial
from agents.support import database, secrets
from agents.tools import catalogue
from agents.tools.mcp import Listing, account
from agents.validation import ConfigNames
from routing.classify import router_model
from routing.classify.encoder import Encoder, EncoderError
from routing.config.budget_warnings import budget_warnings
from routing.config.colleague_warnings import colleague_warnings
from routing.config.policy_findings import describe_problem, stored_problems
from routing.config.snapshot import Snapshot
from routing.doctor.encoder_fit import find_poor_fit
from routing.models.conditions import conditions
from routing.policies.findings import Finding, Severity

# Many agents often share one provider, and must not trip its rate limit.
AT_ONCE = 4


@dataclass(frozen=True)
class Check:
    kind: Literal["agent", "agent_setup", "router", "mcp_server", "policies", "encoder", "identity_provider", "budget"]
    name: str
    # `unproven`: nothing was wrong, but the hub could not safely make it answer.
    status: Literal["ok", "unproven", "warning", "failed"]
    detail: str
    fix: str = ""


async def examine_hub(snapshot: Snapshot, known_listings: Mapping[str, Listing]) -> list[Check]:
    """MCP servers come first, so that each model is offered the tools that they list today."""
    servers = await asyncio.gather(*map(_check_server, snapshot.servers))
    listings = {check.name: listing for check, listing in servers if listing is not None}
    if listings:
        snapshot = replace(snapshot, tools=catalogue.catalogue(snapshot.servers, {**known_listings, **listings}))
    providers = (await database.run(ConfigNames.stored)).providers
    room = asyncio.Semaphore(AT_ONCE)

    async def check_agent(registered: RegisteredAgent) -> Check:
        async with room:
            finding = await run_trial(
                registered.try_out(snapshot.granted(registered.spec.tools)), _patience(registered.spec)
            )
        fix = _agent_fix(registered.spec, providers.get(registered.spec.provider), finding)
        return _check("agent", registered.priced_as, finding, fix)

    registered_agents = [snapshot.registered_agents[name] for name, spec in snapshot.agents.items() if spec.enabled]
    checks = list(await asyncio.gather(*map(check_agent, registered_agents)))
    candidates = [each.candidate for each in registered_agents if each.candidate and _has_share(each.spec)]
    checks += await asyncio.gather(*map(check_agent, candidates))
    if router_model.is_on():
        checks.append(await _check_router(snapshot))
    found = await database.run(conditions, with_text=False)
    for name in [check.name for check in checks if not found[check.name].gets_traffic]:
        fix = "Reset its breaker on the dashboard."
        checks.append(Check("agent_setup", name, "warning", f"it gets no traffic: {found[name].cause}", fix))
    checks += [check for check, _ in servers]
    if settings.HUB_OIDC_ISSUER:
        checks.append(await _check_identity_provider())
    if settings.HUB_ENCODER.lower() != "none":
        checks.append(await _check_encoder(snapshot))
    for name, finding in await database.run(stored_problems, snapshot.tools):
        checks.append(_check_rule(name, finding))
    for each in colleague_warnings(snapshot.agents.values()):
        checks.append(Check("agent_setup", each.agent, "warning", f"it {each.problem}", each.fix))
    for holder, warning in (await database.run(budget_warnings)).items():
        checks.append(Check("budget", holder, "warning", warning))
    return checks


async def _check_identity_provider() -> Check:
    from routing.doctor import identity_provider

    finding = await identity_provider.try_out()
    return Check("identity_provider", settings.HUB_OIDC_ISSUER, finding.status, finding.detail, finding.fix)


async def _check_encoder(snapshot: Snapshot) -> Check:
    """Check that the encoder loads and suits the hub. At worst this warns, since the hub routes without one."""
    try:
        encoder = await asyncio.to_thread(Encoder, settings.HUB_ENCODER)
    except EncoderError as error:
        fix = "Until it loads, routing runs on n-grams only. Check HUB_ENCODER, and run `agenthub download` online."
        return Check("encoder", "(encoder)", "warning", str(error), fix)
    poor_fit = await database.run(find_poor_fit, encoder, snapshot.examples)
    if poor_fit:
        return Check("encoder", "(encoder)", "warning", poor_fit.detail, poor_fit.fix)
    return Check("encoder", "(encoder)", "ok", f"{encoder.name} is loaded")


def _check_rule(name: str, finding: Finding) -> Check:
    detail = describe_problem(name, finding)
    fix = "Mend it in the admin or in hub.yaml."
    if finding.severity is Severity.BROKEN:
        return Check("policies", name, "failed", detail, fix)
    return Check("policies", name, "warning", detail, fix)


def _has_share(spec: AgentSpec) -> bool:
    return bool(spec.candidate and spec.candidate.share)


def _patience(spec: AgentSpec) -> float:
    return min(spec.timeout, 2 * TRIAL_SECONDS)


async def _check_server(server: McpServerSpec) -> tuple[Check, Listing | None]:
    listing, trouble = await catalogue.discover(server)
    if listing is not None and server.uses_oauth:
        return await _check_oauth(server), listing or None
    if listing is not None:
        return Check("mcp_server", server.name, "ok", f"it listed {len(listing)} tool(s)"), listing
    fix = "Check its url and headers" if server.url else "Run its command by hand, and check its env"
    return Check("mcp_server", server.name, "failed", trouble, f"{fix} in hub.yaml."), None


async def _check_oauth(server: McpServerSpec) -> Check:
    """Check that people could connect, as far as that can be told without anyone's account."""
    try:
        secrets.reveal(server.client_secret)
        found = await account.find_authorization_server(server)
    except Unconfigured as error:
        return Check("mcp_server", server.name, "failed", f"{error.setting} is not set", "Set it for the hub.")
    except account.CannotConnect as error:
        fix = "Check its url, and that it offers MCP's authorization."
        return Check("mcp_server", server.name, "failed", f"its authorization server was not found: {error}", fix)
    callback = account.fixed_redirect_uri(server, settings.HUB_SERVED_URL)
    if not (server.client_id or found.registration_endpoint):
        fix = f"Register the hub there with the redirect URI {callback}, and put its client_id in hub.yaml."
        return Check("mcp_server", server.name, "failed", f"{found.issuer} does not register clients itself", fix)
    detail = f"people connect through {found.issuer}"
    if server.client_id:
        detail += f", where the client needs the redirect URI {callback}"
    return Check("mcp_server", server.name, "unproven", f"{detail}. No account was tried")


async def _check_router(snapshot: Snapshot) -> Check:
    finding = await run_trial(router_model.try_out(snapshot.routable))
    if finding.fault:
        where = _where(None, "HUB_ROUTER_MODEL", "HUB_ROUTER_PARAMETERS")
        return _check("router", router_model.ROUTER, finding, _model_fix(finding, where))
    # The first call also finds out the model's dialect, which a running hub does only once.
    started = time.monotonic()
    finding = await run_trial(router_model.try_out(snapshot.routable), settings.HUB_ROUTER_TIMEOUT)
    if finding.fault:
        fix = "Raise HUB_ROUTER_TIMEOUT, or name a faster HUB_ROUTER_MODEL."
        return _check("router", router_model.ROUTER, finding, fix)
    return Check("router", router_model.ROUTER, "ok", f"{finding.text} in {time.monotonic() - started:.1f} s")


def _check(kind: Literal["agent", "router"], name: str, finding: TrialFinding, fix: str) -> Check:
    if finding.fault:
        return Check(kind, name, "failed", finding.text, fix)
    if finding.warning:
        return Check(kind, name, "warning", finding.text, f"{finding.warning} Check its parameters.")
    return Check(kind, name, "ok" if finding.answered else "unproven", finding.text)


@dataclass(frozen=True)
class _Where:
    """Where each thing about a model is set."""

    url: str
    key: str
    api: str
    model: str
    parameters: str
    api_in_use: Api


def _where(provider: ProviderSpec | None, model: str, parameters: str) -> _Where:
    if provider:
        url, key, api = (f"the {field} of the provider {provider.name}" for field in ("base_url", "api_key", "api"))
    else:
        url, key, api = "HUB_LLM_BASE_URL", _default_key(), "HUB_LLM_API"
    return _Where(url, key, api, model, parameters, api_for(provider))


def _default_key() -> str:
    return "OPENROUTER_API_KEY" if settings.OPENROUTER_API_KEY and default_is_openrouter() else "HUB_LLM_API_KEY"


def _agent_fix(spec: AgentSpec, provider: ProviderSpec | None, finding: TrialFinding) -> str:
    if finding.setting == "OPENROUTER_API_KEY":
        return "Set OPENROUTER_API_KEY, or HUB_LLM_BASE_URL and HUB_AGENT_MODEL for any other provider."
    if finding.setting:
        return f"Set {finding.setting}."
    if KINDS[spec.kind].remote:
        return _remote_fix(spec, finding)
    if not KINDS[spec.kind].calls_model:
        return "Mend its code."
    model = "its model" if spec.model else "HUB_AGENT_MODEL"
    return _model_fix(finding, _where(provider, model, "its parameters"))


def _model_fix(finding: TrialFinding, where: _Where) -> str:
    check_url = f"Check {where.url}, which usually ends in /v1"
    match finding.fault:
        case Fault.CREDENTIALS:
            return f"Check {where.key}."
        case Fault.NO_CREDIT:
            return "Add credit at the provider."
        case Fault.RATE_LIMIT:
            return "Wait, or raise your limit at the provider."
        case Fault.NOT_FOUND | Fault.BAD_REPLY:
            return f"{check_url}, and that {where.model} names a chat model there. {_api_fix(where)}"
        case Fault.REJECTED:
            check = f"Going by the provider's words, check {where.model}, {where.parameters}, or {where.key}."
            return f"{check} {_api_fix(where)}"
        case Fault.TOO_LONG | Fault.TRUNCATED:
            return f"Give the model more room: check its context size, and max_tokens in {where.parameters}."
        case Fault.UNUSABLE:
            return f"Set {where.model} to a model that can answer in JSON, or to none."
    return f"{check_url}, and that the server is up."


def _api_fix(where: _Where) -> str:
    others = " or ".join(api for api in PATHS if api != where.api_in_use)
    return f"The hub calls {PATHS[where.api_in_use]}; if the model needs another API, set {where.api} to {others}."


def _remote_fix(spec: AgentSpec, finding: TrialFinding) -> str:
    match finding.fault:
        case Fault.CREDENTIALS:
            return "Check the secrets in its headers."
        case Fault.NOT_FOUND | Fault.BAD_REPLY | Fault.REJECTED if KINDS[spec.kind].url_advice:
            return KINDS[spec.kind].url_advice
    return "Check its url, that its server is up, and that server's log."
