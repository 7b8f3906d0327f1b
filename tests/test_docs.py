import re

from hubsite.cli import COMMANDS
from hubsite.environment import Environment
from routing.config import file, store
from routing.config.schema import Config
from tests.support.process import ROOT

SETTINGS = (ROOT / "docs" / "settings.md").read_text()


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page, re.DOTALL)


def test_the_settings_page_has_every_variable_with_its_default():
    documented = dict(re.findall(r"^\| `([A-Z_]+)` \| `?(.*?)`? ?\|", SETTINGS, re.MULTILINE))
    assert documented == {name: str(field.default or "") for name, field in Environment.model_fields.items()}


def test_the_settings_page_has_every_command():
    assert [command for command in COMMANDS if f"| `{command}" not in SETTINGS] == []


def test_the_sample_hub_yaml_is_valid(tmp_path):
    (tmp_path / "hub.yaml").write_text(blocks(SETTINGS, "yaml")[0].replace("shouter", "echo"))
    assert store.plan(file.read(tmp_path / "hub.yaml"), Config()).changes


def test_the_readme_example_works(fresh):
    readme = (ROOT / "README.md").read_text()
    fresh.write(blocks(readme, "python")[0], "my_agents.py")
    fresh.run("ask", "hello")  # loads the starter committee, as `make run` has by then
    fresh.env["HUB_PLUGINS"] = "my_agents"
    fresh.run("apply", fresh.write(blocks(readme, "yaml")[0]))
    assert fresh.run("ask", "Shout hello").stdout == "SHOUT HELLO\n"
