"""Reviews policies against a hub's configuration and its people. The admin, `apply` and `doctor` share this."""

from collections.abc import Iterable

from django.contrib.auth.models import User

from agents.config.problems import Problem
from agents.runtime.registered import register_agents
from agents.tools.catalogue import catalogue, stored_catalogue
from agents.tools.registry import ToolRegistry
from agents.validation import ConfigNames
from routing.access.rights import terminal_access
from routing.classify.intent import Stage
from routing.config.groups import NEVER_PRUNED
from routing.config.schema import Config, ConfigError
from routing.config.store import ConfigPlan, Listings, load_config
from routing.models import Key
from routing.models.people import VISITORS
from routing.models.records import RouteRecord
from routing.policies.approvers import check_approvers
from routing.policies.findings import Finding, PolicyNames, Severity
from routing.policies.review import check_policy, review_policy
from routing.policies.spec import PolicySpec


def review_policies(
    policies: Iterable[PolicySpec], config: Config, tools: ToolRegistry, *, has_database: bool = True
) -> list[tuple[str, Finding]]:
    """Return each finding with its policy's name. `config` is the hub that the policies are, or would be, in."""
    tools = ToolRegistry((tool for tool in tools if not tool.is_unlisted), tools.awaited)
    providers = {provider.name: provider for provider in config.providers}
    agents = {each.name: each.spec for each in register_agents(config.with_fallback().agents, providers)}
    names = PolicyNames(
        tools=tools,
        agents=agents,
        stages=[RouteRecord().stage, *(stage.value for stage in Stage)],
        callers=_caller_names(has_database),
        groups={*NEVER_PRUNED, *(group.name for group in config.groups)},
    )
    config_names = ConfigNames(list(agents), providers, [server.name for server in config.mcp_servers], tools)
    found = []
    for policy in policies:
        # A stored policy's tool or approvers may have changed, or gone, since it was saved.
        findings = [Finding(Severity.BROKEN, message) for _, message in check_policy(policy, config_names)]
        findings = findings or review_policy(policy, names)
        for message in check_approvers(policy.approvers, policy.effect, names.groups):
            findings.append(Finding(Severity.BROKEN, message))
        found += [(policy.name, finding) for finding in findings]
    return found


def refuse_broken_policies(config: Config, plan: ConfigPlan, listings: Listings) -> None:
    """Raise `ConfigError` if the file adds or changes a policy that cannot work. This needs no database."""
    changed = plan.names("policies", "add", "update")
    if not changed:
        return
    policies = [policy for policy in config.policies if policy.name in changed]
    tools = catalogue(plan.result.mcp_servers, listings)
    refused: list[Problem] = []
    for name, finding in review_policies(policies, plan.result, tools, has_database=False):
        if finding.severity is Severity.BROKEN:
            refused.append(((place_of(name, config),), finding.message))
    if refused:
        raise ConfigError.of(refused)


def place_of(policy: str, config: Config) -> str:
    """Say where a policy's condition is, for a message about this file."""
    for index, listed in enumerate(config.policies):
        if listed.name == policy:
            return f"policies[{index}].when ({policy})"
    return f"the stored policy {policy}"


def review_draft(policy: PolicySpec) -> list[Finding]:
    return [finding for _, finding in review_policies([policy], load_config(), stored_catalogue())]


def stored_problems(tools: ToolRegistry) -> list[tuple[str, Finding]]:
    config = load_config()
    found = review_policies(config.policies, config, tools)
    return [(name, finding) for name, finding in found if finding.severity is not Severity.NOTE]


def describe_problem(policy: str, finding: Finding) -> str:
    verdict = "cannot work" if finding.severity is Severity.BROKEN else "may be wrong"
    return f"the policy {policy} {verdict}: {finding.message}"


def _caller_names(has_database: bool) -> set[str]:
    names = {VISITORS, terminal_access().caller.name}
    if has_database:
        names.update(Key.objects.values_list("name", flat=True), User.objects.values_list("username", flat=True))
    return names
