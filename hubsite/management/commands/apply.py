from pathlib import Path
from typing import Any

from django.core.management.base import CommandParser

from agents import starter
from agents.base import FALLBACK
from agents.config.problems import Problem
from agents.tools.catalogue import catalogue, updated_listings
from hubsite.boot import setup
from hubsite.management.base import HubCommand, reading
from routing.config import file, store
from routing.config.budget_warnings import budget_warnings
from routing.config.colleague_warnings import colleague_warnings
from routing.config.dependants import describe_dependants
from routing.config.groups import NEVER_PRUNED, preview_shifts
from routing.config.policy_findings import place_of, refuse_broken_policies, review_policies
from routing.config.schema import SECTIONS, Config, ConfigError
from routing.policies.findings import Severity

_ALWAYS_KEPT = {"agents": (FALLBACK,), "groups": NEVER_PRUNED}


class Command(HubCommand):
    help = "Add and update what a hub.yaml lists, all or nothing."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("path", type=Path, metavar="FILE")
        parser.add_argument(
            "--prune", action="store_true", help="in each section that the file has, also remove what it does not list"
        )
        parser.add_argument("--dry-run", action="store_true", help="only show the changes")
        parser.add_argument("--strict", action="store_true", help="refuse a file that there are warnings about")

    def handle(self, *, path: Path, prune: bool, dry_run: bool, strict: bool, **options: Any) -> None:
        with reading(path):
            config = file.read(path)
            listings = self.list_mcp_tools(config)
            unreached = [server.name for server in config.mcp_servers if server.name not in listings]
            if strict and unreached:
                raise ConfigError(f"mcp_servers: {', '.join(unreached)} could not be reached, and --strict is on")
            current = Config()
            all_listings = listings
            if setup.database_exists():
                if dry_run:
                    setup.require_current()
                else:
                    setup.prepare()
                current = store.load_config()
                all_listings = updated_listings(listings)
            plan = store.plan(config, current, prune=prune, listings=all_listings)
            self._review_policies(config, plan, all_listings, strict=strict)
            self._review_colleagues(config, plan.result, strict=strict)
            dependants = _dependants_of_removed(plan)
            shifts = preview_shifts(plan.result.groups) if setup.database_exists() else []
            if not dry_run:
                if not setup.database_exists():
                    setup.prepare()
                plan = self.service.apply(config, prune=prune, listings=listings)
                self.read_agent_cards(config)
        self.stdout.write("\n".join(map(str, plan.changes)) or "No changes.")
        for line in dependants + shifts:
            self.note(line)
        for name, count in plan.lost_examples.items():
            self.note(f"{name} loses {count:,} example(s) that the file does not list.")
        if dry_run:
            self.note("This was a dry run: nothing was changed.")
        else:
            for warning in budget_warnings().values():
                self.note(f"Warning: {warning}")
        if prune:
            self._mention_unpruned(config, plan.result)
        else:
            self._mention_starters(config, plan.result)

    def _review_policies(
        self, config: Config, plan: store.ConfigPlan, listings: store.Listings, *, strict: bool
    ) -> None:
        """A stored policy that the file does not list is warned of, but is not held against the file."""
        refuse_broken_policies(config, plan, listings)
        result = plan.result
        tools = catalogue(result.mcp_servers, listings)
        listed = {policy.name for policy in config.policies}
        refused: list[Problem] = []
        for name, finding in review_policies(result.policies, result, tools, has_database=setup.database_exists()):
            where = place_of(name, config)
            if finding.severity is Severity.NOTE:
                self.note(f"Note: {where}: {finding.message}")
            elif strict and name in listed:
                refused.append(((where,), finding.message))
            else:
                self.note(f"Warning: {where}: {finding.message}")
        if refused:
            raise ConfigError.of(refused)

    def _review_colleagues(self, config: Config, result: Config, *, strict: bool) -> None:
        """A stored agent that the file does not list is warned of, but is not held against the file."""
        positions = {agent.name: index for index, agent in enumerate(config.agents)}
        refused: list[Problem] = []
        for warning in colleague_warnings(result.agents):
            if strict and warning.agent in positions:
                refused.append((("agents", positions[warning.agent]), str(warning)))
            else:
                self.note(f"Warning: {warning}")
        if refused:
            raise ConfigError.of(refused)

    def _mention_unpruned(self, config: Config, result: Config) -> None:
        for section in SECTIONS:
            names = {item.name for item in getattr(result, section)} - set(_ALWAYS_KEPT.get(section, ()))
            if names and not config.has_section(section):
                self.note(f"The file has no {section}, so the hub keeps its own. `{section}: []` would remove them.")

    def _mention_starters(self, config: Config, result: Config) -> None:
        starters = {agent.name: agent.description for agent in file.read(starter.CONFIG).agents}
        listed = {FALLBACK, *(agent.name for agent in config.agents)}
        left = [a.name for a in result.agents if a.name not in listed and starters.get(a.name) == a.description]
        if left:
            self.note(f"Starter agents are still in this hub: {', '.join(left)}. --prune removes what is not listed.")


def _dependants_of_removed(plan: store.ConfigPlan) -> list[str]:
    lines = []
    for agent in plan.names("agents", "remove"):
        lines += [f"Removing {agent}: {line}" for line in describe_dependants(agent)]
    return lines
