import argparse
import re
import tomllib
from pathlib import Path

import pytest
import yaml
from django.core.management import load_command_class

from agents.net import outbound
from hubsite.boot.environment import Environment
from hubsite.cli import COMMANDS
from routing.classify.intent import Stage
from routing.config import file, store
from routing.config.schema import Config
from routing.models.alerts import AlertType
from routing.models.outcome import Outcome
from tests.support.manual import blocks, page_text
from tests.support.process import ROOT

SETTINGS = page_text("docs/settings.md")


def test_the_settings_page_has_every_variable_with_its_default():
    documented = dict(re.findall(r"^\| `([A-Z_]+)` \| `?(.*?)`? ?\|", SETTINGS, re.MULTILINE))
    assert documented == {name: str(field.default or "") for name, field in Environment.model_fields.items()}


def first_cells(page, heading):
    """Returns the code in the first column of the tables under a heading."""
    section = page_text(page).split(f"\n## {heading}\n")[1].split("\n## ")[0]
    cells = re.findall(r"^\| ([^|]*) \|", section.partition("|---")[2], re.MULTILINE)
    return [code for cell in cells for code in re.findall(r"`(.*?)`", cell)]


def flags_of(parser):
    flags = set()
    for action in parser._actions:
        flags.update(action.option_strings)
        if isinstance(action.choices, dict):
            flags.update(*map(flags_of, action.choices.values()))
    return flags - {"-h", "--help"}


def test_the_settings_page_has_every_command_with_its_flags():
    documented = {"keys": set(re.findall(r"--[a-z-]+", " ".join(first_cells("docs/access.md", "API keys"))))}
    for usage in first_cells("docs/settings.md", "Commands"):
        documented.setdefault(usage.split()[0], set()).update(re.findall(r"--[a-z-]+", usage))
    actual = {}
    for name in COMMANDS:
        parser = argparse.ArgumentParser()
        load_command_class("hubsite", name).add_arguments(parser)
        actual[name] = flags_of(parser)
    assert documented == actual


@pytest.mark.parametrize(
    ("page", "heading", "names"),
    [("docs/routing.md", "Stages", Stage), ("docs/alerts.md", "Events", set(AlertType) - {AlertType.TEST})],
)
def test_a_table_lists_what_the_code_has(page, heading, names):
    assert sorted(first_cells(page, heading)) == sorted(names)


def test_the_api_page_has_every_outcome():
    assert set(first_cells("docs/api.md", "POST /api/chat")) >= set(Outcome)


def test_the_limits_on_outbound_bodies_are_the_codes():
    assert f"`http` agent | {outbound.MAX_BYTES >> 20} MB" in SETTINGS
    assert f"may hold a file | {outbound.MAX_BYTES_WITH_FILES >> 20} MB" in SETTINGS


def test_the_sample_hub_yaml_is_valid(tmp_path):
    (tmp_path / "hub.yaml").write_text(blocks(SETTINGS, "yaml")[0].replace("shouter", "echo"))
    assert store.plan(file.read(tmp_path / "hub.yaml"), Config()).changes


def test_the_sample_hub_yaml_has_every_field():
    sample, schema = yaml.safe_load(blocks(SETTINGS, "yaml")[0]), Config.model_json_schema()
    billing = sample["agents"][0]
    entries = {
        "AgentSpec": sample["agents"],
        "BreakerSpec": [billing["breaker"]],
        "CandidateSpec": [billing["candidate"]],
        "Price": [billing["price"]],
        "GroupSpec": sample["groups"],
        "McpServerSpec": sample["mcp_servers"],
        "PolicySpec": sample["policies"],
        "ProviderSpec": sample["providers"],
        "WebhookSpec": sample["webhooks"],
    }
    assert set(sample) == set(schema["properties"])
    shown = {name: set().union(*each) for name, each in entries.items()}
    assert shown == {name: set(each["properties"]) for name, each in schema["$defs"].items()}


def test_the_command_prints_the_release_that_the_changelog_begins_with(fresh):
    release = tomllib.loads(page_text("pyproject.toml"))["project"]["version"]
    assert fresh.run("--version").stdout == f"{release}\n"
    assert re.findall(r"^## (\d.*)", page_text("CHANGELOG.md"), re.MULTILINE)[0] == release


def test_the_readme_example_works(fresh):
    readme = page_text("README.md")
    fresh.write(blocks(readme, "python")[0], "my_agents.py")
    fresh.run("ask", "hello")  # loads the starter committee, as `make run` has by then
    fresh.env["HUB_PLUGINS"] = "my_agents"
    fresh.run("apply", fresh.write(blocks(readme, "yaml")[0]))
    assert fresh.run("ask", "Shout hello").stdout == "SHOUT HELLO\n"


def test_the_tools_pages_code_and_policies_work(fresh):
    page = page_text("docs/tools.md")
    fresh.write("\n".join(blocks(page, "python")), "my_tools.py")
    fresh.env["HUB_PLUGINS"] = "my_tools"
    agents = "agents: [{name: probe, kind: python, tools: [pay_invoice]}]\n"
    fresh.run("apply", fresh.write(agents + blocks(page, "yaml")[0]))
    assert fresh.run("ask", "go", "--agent", "probe").stdout.startswith("pay_invoice: ApprovalPending")


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading).replace(" ", "-").lower() for heading in headings]


def test_links_between_pages_lead_somewhere():
    broken = []
    for page in [*ROOT.glob("*.md"), ROOT / "benchmarks/README.md", *(ROOT / "docs").rglob("*.md")]:
        for file_name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / file_name if file_name else page
            if not target.exists() or (anchor and anchor not in anchors_of(target)):
                broken.append(f"{page.relative_to(ROOT)}: {file_name}#{anchor}")
    assert not broken, "\n".join(broken)


def test_the_files_pages_agent_works(fresh):
    page = page_text("docs/files.md")
    fresh.write(blocks(page, "python")[0], "my_agents.py")
    fresh.env |= {"HUB_PLUGINS": "my_agents", "TMPDIR": str(fresh.folder)}
    fresh.run("apply", fresh.write(blocks(page, "yaml")[0]))
    done = fresh.run("ask", "Count these", "--file", fresh.write("a\nb\n", "notes.txt"))
    assert Path(done.stderr.split("Saved ")[1].strip()).read_text() == "notes.txt,2"


def test_the_agents_pages_hand_over_and_consultation_work(fresh):
    section = page_text("docs/agents.md").partition("## Hand-overs and consultations")[2]
    fresh.write(blocks(section, "python")[0], "my_agents.py")
    fresh.env["HUB_PLUGINS"] = "my_agents"
    fresh.run("apply", fresh.write(blocks(section, "yaml")[0]))

    handed = fresh.run("ask", "Where is my payslip?", "--agent", "helpdesk")
    assert handed.stdout == "Payslips come on the 25th.\n"
    assert "⇒ hr · helpdesk handed it over." in handed.stderr
    consulted = fresh.run("ask", "May I copy it?", "--agent", "helpdesk")
    assert consulted.stdout == "Legal says: Check the licence first.\n"
    assert 'consult legal "May I copy it?": succeeded' in consulted.stderr
