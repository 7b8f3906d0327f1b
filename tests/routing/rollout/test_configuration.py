import pytest

from agents.models import AgentConfig, Provider
from routing.config import file, store
from routing.config.schema import Config, ConfigError
from routing.errors import Conflict
from routing.models import ConfigRevision
from tests.support.forms import open_form
from tests.support.hubs import SERVICE, llm, python

pytestmark = pytest.mark.django_db

OTHER = {"name": "other", "base_url": "http://127.0.0.1:1/v1"}
WHOLE = {
    "share": 0.25,
    "prompt": "Be brief.\nBe kind, and say which of the company's documents you relied on.",
    "model": "newer",
    "provider": "other",
    "parameters": {"temperature": 0},
    "price": {"input": 1, "output": 2, "cached_input": 0.5},
}


def give(candidate, **fields):
    agent = llm("helpdesk", prompt="Help.", candidate=candidate, **fields)
    SERVICE.apply(Config.parse({"providers": [OTHER], "agents": [agent]}))
    return stored()


def stored():
    return AgentConfig.objects.get(name="helpdesk")


@pytest.mark.parametrize(
    ("candidate", "problem"),
    [
        ({"provider": "othr"}, r'candidate.provider: no provider named "othr" \(did you mean "other"'),
        ({"share": 10}, "candidate.share: must be less than or equal to 1"),
        ({"promt": "x"}, r'candidate.promt: unknown field \(did you mean "prompt"'),
        ({"parameters": {"model": "x"}}, 'candidate.parameters: "model" is for the hub to set'),
    ],
)
def test_a_bad_candidate_is_refused_by_its_field(candidate, problem):
    with pytest.raises(ConfigError, match=problem):
        give(candidate)


def test_only_an_llm_agent_can_have_one():
    with pytest.raises(ConfigError, match="candidate: does not apply to an agent of kind python"):
        SERVICE.apply(Config.parse({"agents": [python("echo", candidate={})]}))


def test_its_provider_cannot_be_deleted_or_pruned_and_can_be_renamed():
    give(WHOLE)
    with pytest.raises(Conflict, match="the candidate of helpdesk uses it"):
        SERVICE.delete(Provider.objects.get())
    with pytest.raises(ConfigError, match="the candidate of the stored agent helpdesk uses it"):
        SERVICE.apply(Config.parse({"providers": []}), prune=True)
    before = ConfigRevision.objects.first()
    provider = Provider.objects.get()
    provider.name = "renamed"
    SERVICE.save(provider)
    assert stored().candidate == WHOLE | {"provider": "renamed"}
    SERVICE.rollback(before)
    assert stored().candidate == WHOLE


@pytest.mark.parametrize("candidate", [None, {}, WHOLE, {"prompt": "", "model": "", "provider": "", "parameters": {}}])
def test_an_export_and_an_untouched_form_change_nothing(admin_client, tmp_path, candidate):
    agent, revisions = give(candidate), ConfigRevision.objects.count()
    (tmp_path / "hub.yaml").write_text(file.dump(store.load_config()))
    assert SERVICE.apply(file.read(tmp_path / "hub.yaml")).changes == []
    assert open_form(admin_client, agent).save() is None
    assert (stored().candidate, ConfigRevision.objects.count()) == (agent.candidate, revisions)


def test_the_admin_makes_changes_and_removes_one(admin_client):
    typed = {"candidate_prompt": "One\r\nTwo", "candidate_provider": "other", "candidate_share": "0.1"}
    assert open_form(admin_client, give(None)).save(**typed) is None
    assert stored().candidate == {"share": 0.1, "prompt": "One\nTwo", "provider": "other"}
    refused = open_form(admin_client, stored()).save(candidate_share="2", candidate_input="1")
    assert "Share: must be less than or equal to 1." in refused.text
    assert "Price.output: is required." in refused.text
    assert "Provider: no provider named" in open_form(admin_client, stored()).save(candidate_provider="gone").text
    assert open_form(admin_client, stored()).save(**dict.fromkeys(typed, "")) is None
    assert stored().candidate is None


def test_a_form_that_was_open_does_not_bring_back_a_discarded_one(admin_client):
    form = open_form(admin_client, give(WHOLE))
    give(None)
    assert form.save(description="Helps").save() is None
    assert (stored().candidate, stored().description) == (None, "Helps")


def test_the_history_shows_a_new_one_field_by_field():
    give(None)
    give(WHOLE)
    assert "+ Be brief." in [line.strip() for line in ConfigRevision.objects.first().diff.splitlines()]


def test_the_admin_says_which_candidate_needs_a_provider(admin_client):
    give(WHOLE)
    page = admin_client.post(f"/admin/agents/provider/{Provider.objects.get().pk}/delete/", {"post": "yes"})
    assert ("The candidate of the agent helpdesk" in page.text, Provider.objects.count()) == (True, 1)
