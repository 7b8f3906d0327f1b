"""Reviews policies against a hub's configuration and its people. The admin, `apply` and `doctor` share this."""

from collections.abc import Iterable

from django.contrib.auth.models import Group, User

from agents.runtime.registered import register_agents
from agents.tools.catalogue import stored_catalogue
from agents.tools.registry import ToolRegistry
from agents.validation import ConfigNames
from routing.access.rights import terminal_access
from routing.classify.intent import Stage
from routing.config.groups import NEVER_PRUNED
from routing.config.schema import Config
from routing.config.store import load_config
from routing.models import Key
from routing.models.people import VISITORS
from routing.models.records import RouteRecord
from routing.policies.approvers import check_approvers
from routing.policies.findings import Finding, PolicyNames, Severity
from routing.policies.review import review_policy
from routing.policies.spec import PolicySpec
from routing.policies.validation import check_policy


def review_policies(
    policies: Iterable[PolicySpec], config: Config, tools: ToolRegistry, *, has_database: bool = True
) -> list[tuple[str, Finding]]:
    """Each finding with its policy's name. `config` is the whole hub that the policies are, or would be, in."""
    providers = {provider.name: provider for provider in config.providers}
    agents = {each.name: each.spec for each in register_agents(config.with_fallback().agents, providers)}
    names = PolicyNames(
        tools=tools,
        agents=agents,
        stages=[RouteRecord().stage, *(stage.value for stage in Stage)],
        callers=_caller_names(has_database),
        groups=_group_names(config, has_database),
    )
    config_names = ConfigNames(list(agents), providers, [server.name for server in config.mcp_servers], tools)
    found = []
    for policy in policies:
        # A stored policy's tool may have changed, or gone, since it was saved.
        findings = [Finding(Severity.BROKEN, message) for _, message in check_policy(policy, config_names)]
        found += [(policy.name, finding) for finding in findings or review_policy(policy, names)]
    return found


def review_draft(policy: PolicySpec) -> list[Finding]:
    return [finding for _, finding in review_policies([policy], load_config(), stored_catalogue())]


def stored_problems(tools: ToolRegistry) -> list[tuple[str, Finding]]:
    config = load_config()
    found = review_policies(config.policies, config, tools)
    groups = list(Group.objects.values_list("name", flat=True))
    for policy in config.policies:
        for message in check_approvers(policy.approvers, policy.effect, groups):
            found.append((policy.name, Finding(Severity.BROKEN, message)))
    return [(name, finding) for name, finding in found if finding.severity is not Severity.NOTE]


def _caller_names(has_database: bool) -> set[str]:
    names = {VISITORS, terminal_access().caller.name}
    if has_database:
        names.update(Key.objects.values_list("name", flat=True), User.objects.values_list("username", flat=True))
    return names


def _group_names(config: Config, has_database: bool) -> set[str]:
    """The one place that says which groups a condition may name."""
    names = {*NEVER_PRUNED, *(group.name for group in config.groups)}
    if has_database:
        names.update(Group.objects.values_list("name", flat=True))
    return names
