"""What a file declares comes back from an export and from a revision, and what it leaves out stays out."""

import pytest
import yaml

from agents.models import AgentConfig
from routing.config import revisions
from routing.config.schema import Config
from routing.models import Policy
from tests.support.hubs import SERVICE

REMOTE = {"name": "far", "kind": "http", "url": "http://127.0.0.1:1/agent"}
ALLOW = {"name": "small", "tool": "pay", "when": "args.amount < 10", "effect": "allow"}


@pytest.mark.parametrize("declared", [None, False, True])
def test_side_effects_is_exported_only_where_it_was_declared(command, tmp_path, declared):
    agent = REMOTE if declared is None else REMOTE | {"side_effects": declared}
    SERVICE.apply(Config.parse({"agents": [agent]}))
    number = revisions.newest_number()
    (path := tmp_path / "hub.yaml").write_text(command("export").out)
    assert yaml.safe_load(path.read_text())["agents"][0] == agent

    for other in {None, False, True} - {declared}:
        for way_back in (["rollback", number], ["apply", path]):
            SERVICE.change_agent("far", {"side_effects": other})
            assert command(*way_back).out.startswith("update agents: far (side_effects")
            assert AgentConfig.objects.get(name="far").side_effects is declared


def test_a_policy_that_allows_is_exported_pruned_and_rolled_back(command):
    SERVICE.apply(Config.parse({"policies": [ALLOW]}))
    number = revisions.newest_number()
    assert yaml.safe_load(command("export").out)["policies"] == [ALLOW]
    SERVICE.apply(Config.parse({"policies": []}), prune=True)
    assert not Policy.objects.exists()
    command("rollback", number)
    assert Policy.objects.get().effect == "allow"
