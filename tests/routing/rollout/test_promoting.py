import json
import re

import pytest
import yaml

from tests.support.manual import blocks, page_text
from tests.support.process import HubProcess

PAGE = "/dashboard/agents/helpdesk/"
AGENT = "/api/agents/helpdesk"
GUIDE = yaml.safe_load(blocks(page_text("docs/guides/change-an-agent.md"), "yaml")[0])
(HELPDESK,) = GUIDE["agents"]
HELPDESK["candidate"]["share"] = 0.1


@pytest.fixture(scope="module")
def running(tmp_path_factory, provider):
    hub = HubProcess(tmp_path_factory.mktemp("promoting"), HUB_LLM_BASE_URL=provider.url, HUB_AGENT_MODEL="usual")
    hub.start("--init", hub.write(GUIDE)).populate({"main": {"admin": True}})
    yield hub
    hub.stop()


@pytest.fixture
def hub(running, provider):
    provider.reset()
    running.request("PATCH", AGENT, {"candidate": None}).raise_for_status()
    running.request("PATCH", AGENT, HELPDESK).raise_for_status()
    return running


class OpenPage:
    def __init__(self, hub):
        self.client = hub.sign_in("owner")
        self.url = hub.url
        self.text = self.client.get(hub.url + PAGE).text

    def click(self, action, **typed):
        hidden = dict(re.findall(r'name="(shown|csrfmiddlewaretoken)" value="(\w+)"', self.text))
        form = hidden | typed | {"action": action}
        return self.client.post(f"{self.url}/dashboard/candidates/helpdesk/", form).text


def test_the_guides_candidate_is_tried_and_promoted_and_the_old_file_undoes_that(hub):
    assert "helpdesk (candidate)" in json.dumps(json.loads(hub.run("doctor", "--json", check=False).stdout))
    assert "as revision" in hub.run("promote", "helpdesk").stdout
    agent = hub.get(AGENT).json()
    assert (agent["prompt"], agent["candidate"]) == (HELPDESK["candidate"]["prompt"], None)
    again = hub.run("promote", "helpdesk", check=False)
    assert (again.returncode, "has no candidate" in again.stderr) == (1, True)
    assert "update agents: helpdesk (prompt, candidate)" in hub.run("apply", hub.write(GUIDE)).stdout


@pytest.mark.parametrize(
    ("action", "prompt"), [("promote", HELPDESK["candidate"]["prompt"]), ("discard", HELPDESK["prompt"])]
)
def test_one_click_is_a_revision_and_a_second_does_nothing(hub, action, prompt):
    page = OpenPage(hub)
    assert "<ins>Ask before you close a ticket.</ins>" in page.text
    assert "No candidate." in page.click(action)
    assert "has no candidate, so nothing was changed" in page.click(action)
    (newest,) = hub.query("select summary from routing_configrevision order by id desc limit 1")
    assert (hub.get(AGENT).json()["prompt"], newest[0].partition(":")[0]) == (prompt, f"{action} the candidate")


def test_a_page_that_showed_another_candidate_changes_nothing(hub):
    page = OpenPage(hub)
    hub.request("PATCH", AGENT, {"candidate": {"prompt": "Unseen"}}).raise_for_status()
    assert "has been edited since you saw it" in page.click("promote")
    assert hub.get(AGENT).json()["prompt"] == HELPDESK["prompt"]


def test_the_share_is_set_in_per_cent_and_the_page_compares(hub):
    page = OpenPage(hub)
    for bad in ("101", "nan", ""):
        assert "must be a number from 0 to 100" in page.click("share", percent=bad)
    assert "is not stopped" in page.click("resume")
    page.click("share", percent="100")
    assert hub.get(AGENT).json()["candidate"] == HELPDESK["candidate"] | {"share": 1}
    assert hub.chat("hello", agent="helpdesk")["parts"][0]["candidate"]
    assert "The candidate has had 1 conversation and the current version 0" in OpenPage(hub).text


def test_staff_who_may_not_view_agents_see_neither_the_prompt_nor_the_buttons(hub):
    text = hub.sign_in("auditor").get(hub.url + PAGE).text
    assert "10% of conversations" in text
    assert ("close a ticket" in text, 'value="promote"' in text) == (False, False)
