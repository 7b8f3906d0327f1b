from tests.support.hubs import llm


def test_ask_exits_with_1_when_the_agent_is_not_set_up(fresh):
    fresh.run("apply", fresh.write({"agents": [llm("poet", keywords=["poem"])]}))
    done = fresh.run("ask", "A poem please", check=False)
    assert "`poet` would answer this" in done.stdout
    assert done.returncode == 1
