"""What the commands say of `everyone`, and of those whom a change lets in or leaves out."""

import yaml

from tests.support.hubs import python

AGENTS = {"agents": [python("echo")]}
FINANCE = {"name": "finance", "agents": ["echo"]}


def test_export_has_everyone_only_once_it_is_set(fresh):
    for everyone, exported in (({}, []), ({"agents": []}, ["everyone"]), ({"agents": "all"}, ["everyone"]), ({}, [])):
        fresh.run("apply", fresh.write(AGENTS | {"groups": [{"name": "everyone", **everyone}]}))
        text = fresh.run("export").stdout
        assert [group["name"] for group in yaml.safe_load(text)["groups"]] == exported
        assert fresh.run("diff", fresh.write(text)).stdout == "No changes.\n"


def test_apply_and_rollback_name_those_who_are_left_with_no_agent_or_given_all(fresh):
    fresh.run("apply", fresh.write(AGENTS))
    fresh.populate()
    affected = "New local accounts; auditor; outsider; teammate."
    for options in (["--dry-run"], []):
        applied = fresh.run("apply", fresh.write({"groups": [FINANCE]}), *options)
        assert f"Left with no agent: {affected}" in applied.stderr
    assert f"Given every agent: {affected}" in fresh.run("rollback", "1").stderr
    opened = fresh.run("apply", fresh.write({"groups": [{"name": "everyone", "agents": "all"}]}))
    assert "Given every agent: Newcomers from an identity provider" in opened.stderr
