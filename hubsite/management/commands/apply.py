from pathlib import Path
from typing import Any

from django.core.management.base import CommandParser

from agents import starter
from agents.base import FALLBACK
from agents.config.spec import Problem
from agents.models import AgentConfig
from agents.tools.catalogue import catalogue, stored_listings
from hubsite.boot import setup
from hubsite.management.base import HubCommand, reading
from routing.config import file, store
from routing.config.budget_warnings import budget_warnings
from routing.config.dependants import describe_dependants
from routing.config.policy_findings import review_policies
from routing.config.schema import Config, ConfigError
from routing.policies.findings import Severity


class Command(HubCommand):
    help = "Add and update what a hub.yaml lists, all or nothing."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("path", type=Path, metavar="FILE")
        parser.add_argument("--prune", action="store_true", help="also remove what the file does not list")
        parser.add_argument("--dry-run", action="store_true", help="only show the changes")
        parser.add_argument("--strict", action="store_true", help="refuse a file that there are warnings about")

    def handle(self, *, path: Path, prune: bool, dry_run: bool, strict: bool, **options: Any) -> None:
        dependants: list[str] = []
        with reading(path):
            config = file.read(path)
            listings = self.list_mcp_tools(config)
            unreached = [server.name for server in config.mcp_servers if server.name not in listings]
            if strict and unreached:
                raise ConfigError(f"mcp_servers: {', '.join(unreached)} could not be reached, and --strict is on")
            if not setup.database_exists():
                plan = store.plan(config, Config(), prune=prune, listings=listings)
            else:
                if dry_run:
                    setup.require_current()
                else:
                    setup.prepare()
                plan = store.plan(config, store.load_config(), prune=prune, listings={**stored_listings(), **listings})
                dependants = _dependants_of_unlisted(config) if prune else []
            self._review_policies(config, plan.result, listings, strict=strict)
            if not dry_run:
                if not setup.database_exists():
                    setup.prepare()
                plan = self.service.apply(config, prune=prune, listings=listings)
                self.read_agent_cards(config)
        self.stdout.write("\n".join(map(str, plan.changes)) or "No changes.")
        for line in dependants:
            self.note(line)
        for name, count in plan.lost_examples.items():
            self.note(f"{name} loses {count:,} example(s) that the file does not list.")
        if dry_run:
            self.note("This was a dry run: nothing was changed.")
        else:
            for warning in budget_warnings().values():
                self.note(f"Warning: {warning}")
        self._mention_starters(config, plan.result)

    def _review_policies(self, config: Config, result: Config, listings: store.Listings, *, strict: bool) -> None:
        """A stored policy that the file does not list is warned of, but is not held against the file."""
        has_database = setup.database_exists()
        known = stored_listings() if has_database else {}
        tools = catalogue(result.mcp_servers, {**known, **listings})
        places = {policy.name: index for index, policy in enumerate(config.policies)}
        refused: list[Problem] = []
        for name, finding in review_policies(result.policies, result, tools, has_database=has_database):
            where = f"policies[{places[name]}].when ({name})" if name in places else f"the stored policy {name}"
            if finding.severity is Severity.NOTE:
                self.note(f"Note: {where}: {finding.message}")
            elif strict and name in places:
                refused.append(((where,), finding.message))
            else:
                self.note(f"Warning: {where}: {finding.message}")
        if refused:
            raise ConfigError.of(refused)

    def _mention_starters(self, config: Config, result: Config) -> None:
        starters = {agent.name: agent.description for agent in file.read(starter.CONFIG).agents}
        listed = {FALLBACK, *(agent.name for agent in config.agents)}
        left = [a.name for a in result.agents if a.name not in listed and starters.get(a.name) == a.description]
        if left:
            self.note(f"Starter agents are still in this hub: {', '.join(left)}. --prune removes what is not listed.")


def _dependants_of_unlisted(config: Config) -> list[str]:
    listed = {FALLBACK, *(agent.name for agent in config.agents)}
    lines = []
    for agent in AgentConfig.objects.exclude(name__in=listed):
        lines += [f"Removing {agent}: {line}" for line in describe_dependants(agent.name)]
    return lines
