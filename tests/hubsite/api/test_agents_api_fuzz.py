"""Generated agents may have any URL, so they are made where no hub is running that would check on them."""

import json
from collections import Counter
from types import SimpleNamespace

import pytest
import schemathesis
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from hubsite.api import agents, api, base
from routing.config import store
from routing.config.schema import Config
from tests.support.hubs import access, llm

CREATE = schemathesis.openapi.from_dict(json.loads(json.dumps(api.get_openapi_schema())))["/api/agents"]["POST"]
CASES = st.one_of(*(CREATE.as_strategy(generation_mode=mode) for mode in schemathesis.GenerationMode))


@pytest.fixture
def no_hub(db, monkeypatch):
    monkeypatch.setattr(agents, "refreshed_hub", SimpleNamespace)
    monkeypatch.setattr(base, "on_hub", lambda work: access(admin=True))
    store.apply(Config.parse({"agents": [llm("a")]}))


def test_no_body_makes_creating_or_changing_an_agent_a_500(client, no_hub):
    statuses = Counter()

    @settings(max_examples=60, suppress_health_check=list(HealthCheck))
    @given(CASES, st.sampled_from(["llm", "http", "a2a", "python"]))
    def send(case, kind):
        body = case.body if isinstance(case.body, dict) else {}
        fields = {key: body[key] for key in body.keys() - {"name", "kind"}}
        for sent in (body, fields | {"name": "new", "kind": kind}, fields):
            created = client.post("/api/agents", json.dumps(sent), "application/json")
            changed = client.patch("/api/agents/a", json.dumps(sent), "application/json")
            statuses.update([created.status_code, changed.status_code])
            if created.status_code == 201:
                path = f"/api/agents/{created.json()['name']}"
                assert client.get(path).json() == created.json()
                assert client.delete(path).status_code == 204
            assert statuses.keys() <= {200, 201, 400, 409}

    send()
    assert min(statuses[200], statuses[201], statuses[400]) >= 3, statuses
