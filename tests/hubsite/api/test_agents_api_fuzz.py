"""Generated agents may have any URL, so they are made where no hub is running that would check on them."""

import json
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
    monkeypatch.setattr(agents, "current_hub", SimpleNamespace)
    monkeypatch.setattr(base, "on_hub", lambda work: access(admin=True))
    store.apply(Config.parse({"agents": [llm("a")]}))


@settings(max_examples=60, suppress_health_check=list(HealthCheck))
@given(CASES, st.sampled_from(["llm", "http", "a2a", "python"]))
def test_no_body_makes_creating_or_changing_an_agent_a_500(client, no_hub, case, kind):
    body = case.body if isinstance(case.body, dict) else {}
    for sent in (
        body,
        body | {"name": "new", "kind": kind},
        {key: body[key] for key in body.keys() - {"name", "kind"}},
    ):
        assert client.post("/api/agents", json.dumps(sent), "application/json").status_code < 500
        assert client.patch("/api/agents/a", json.dumps(sent), "application/json").status_code < 500
