import re
from pathlib import Path

from hubsite.boot.environment import Environment
from hubsite.cli import COMMANDS
from routing.config import file, store
from routing.config.schema import Config
from tests.support.manual import blocks, page_text
from tests.support.process import ROOT

SETTINGS = page_text("docs/settings.md")


def test_the_settings_page_has_every_variable_with_its_default():
    documented = dict(re.findall(r"^\| `([A-Z_]+)` \| `?(.*?)`? ?\|", SETTINGS, re.MULTILINE))
    assert documented == {name: str(field.default or "") for name, field in Environment.model_fields.items()}


def test_the_settings_page_has_every_command():
    assert [command for command in COMMANDS if f"| `{command}" not in SETTINGS] == []


def test_the_sample_hub_yaml_is_valid(tmp_path):
    (tmp_path / "hub.yaml").write_text(blocks(SETTINGS, "yaml")[0].replace("shouter", "echo"))
    assert store.plan(file.read(tmp_path / "hub.yaml"), Config()).changes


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
    for page in [ROOT / "README.md", ROOT / "CHANGELOG.md", *(ROOT / "docs").rglob("*.md")]:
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
