import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agents import starter
from agents.models import AgentConfig, ConfigToken
from routing.breaker import store as breaker_store
from routing.config import file, store
from routing.config.schema import Config, ConfigError
from tests.support.hubs import llm, python

FULL = """\
version: 1
providers:
  - {name: local, base_url: "http://127.0.0.1:11434/v1", api_key: "${HUB_SECRET_LOCAL}"}
agents:
  - name: billing
    kind: llm
    description: Factures réglées
    provider: local
    model: 3.10
    prompt: |
      Line one.
      Line two.
    examples: [Why was I charged twice?, Send me last month's invoice, no, 42]
    keywords:
    stand_in: echo
    timeout: 5
    breaker: {failures: 2, open_seconds: 10}
  - {name: echo, kind: python, routed: false}
"""


@pytest.fixture
def read(tmp_path):
    def read(content):
        (tmp_path / "hub.yaml").write_bytes(content if isinstance(content, bytes) else content.encode())
        return file.read(tmp_path / "hub.yaml")

    return read


def apply(*agents, **options):
    return [str(change) for change in store.apply(Config.parse({"agents": list(agents)}), **options).changes]


def names():
    return list(AgentConfig.objects.values_list("name", flat=True))


def test_values_stay_as_they_were_typed(read):
    billing, echo = read(FULL).agents
    assert billing.examples == ("Why was I charged twice?", "Send me last month's invoice", "no", "42")
    assert (billing.model, billing.timeout, billing.breaker.failures, echo.routed) == ("3.10", 5, 2, False)


@pytest.mark.parametrize("saved", [FULL.encode("utf-8-sig"), FULL.encode("utf-16"), FULL.replace("\n", "\r\n")])
def test_a_file_saved_on_windows_reads_the_same(read, saved):
    assert read(saved) == read(FULL)


@pytest.mark.parametrize("source", [FULL, starter.CONFIG.read_text()])
def test_an_export_applies_back_with_no_changes(db, read, source):
    store.apply(read(source))
    assert store.apply(read(file.dump(store.load_config())), prune=True).changes == []
    assert store.apply(read(source)).changes == []


@given(st.text(st.characters(exclude_categories=["Cs"], exclude_characters="\x00")) | st.sampled_from(["null", "~"]))
def test_any_text_survives_an_export(tmp_path_factory, text):
    config = Config.parse({"agents": [llm("a", prompt=text, examples=[text])]})
    path = tmp_path_factory.getbasetemp() / "round-trip.yaml"
    path.write_text(file.dump(config))
    assert file.read(path).model_dump() == config.model_dump()


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(12))
PROVIDER = "providers: [{name: p, base_url: 'http://127.0.0.1/v1', %s}]"
BROKEN = [
    ("", "the file is empty"),
    ("- a", "expected a mapping"),
    ("version: 2", "version: this hub reads version 1"),
    ("agent: []", 'agent: unknown field (did you mean "agents"?)'),
    ("agents: [{name: a, kind: llm, promt: x}]", 'agents[0].promt: unknown field (did you mean "prompt"?)'),
    (
        "agents: [{name: a, kind: llm, breaker: {failure: 1}}]",
        'breaker.failure: unknown field (did you mean "failures"',
    ),
    ("agents: [{name: a}]", "agents[0].kind: is required"),
    ("agents: [{name: a, kind: LLM}]", '(did you mean "llm"?)'),
    ("agents: [{name: task, kind: llm}]", '"task" is reserved'),
    ("agents: [{name: a, kind: llm}, {name: a, kind: llm}]", 'agents[1].name: "a" is listed twice'),
    ("agents: [{name: a, kind: llm, stand_in: falback}]", 'no agent named "falback" (did you mean "fallback"?)'),
    ("agents: [{name: a, kind: llm, stand_in: a}]", "cannot stand in for itself"),
    ("agents: [{name: a, kind: llm, provider: p}]", 'agents[0].provider: no provider named "p"'),
    ("agents: [{name: a, kind: python, target: os.system}]", "agents[0].target: no Python agent named"),
    ("agents: [{name: echo, kind: python, prompt: x}]", "prompt: does not apply to an agent of kind python"),
    ("agents: [{name: a, kind: llm, timeout: soon}]", "agents[0].timeout: must be a valid number"),
    ("agents: [{name: a, kind: llm, examples: one}]", "agents[0].examples: must be a list"),
    ("agents: [{name: a, kind: llm, examples: [Note: this]}]", "examples[0]: must be text; put it in quotes"),
    ('agents: [{name: a, kind: llm, prompt: "\\0"}]', "prompt: contains a NUL"),
    ("agents: [{name: fallback, enabled: false}]", "must stay on"),
    ("agents:\n  - name: a\n    name: b", 'line 3, column 5: "name" is given twice'),
    ("agents:\n\t- name: a", "indent with spaces"),
    ("version:\u00a01\nagents: []", "line 1 has a no-break space"),
    ("```yaml\nagents: []\n```", "Markdown fence"),
    ("agents:\n  - name: a\n    description: Billing: invoices", "in quotes"),
    ("agents: [{name: a", "that starts on line 1"),
    ("agents: !!python/object/apply:os.getcwd []", "tags are not supported"),
    ("agents: café".encode("cp1252"), "not UTF-8"),
    ("agents: " + "[" * 500 + "]" * 500, "nested more than"),
    (BOMB, "once its aliases are expanded"),
    ('{"agents": [{"name": "a"}], "agents": []}', '"agents" is given twice'),
    (PROVIDER % "parameters: &p {x: *p}", "is inside the value that it stands for"),
    ("mcp_servers: [{name: a, command: [x], env: {PGPASSWORD: literal}}]", "PGPASSWORD must name a secret"),
    ("mcp_servers: [{name: a, command: [x], env: {DB_PASSWORDS: literal}}]", "DB_PASSWORDS must name a secret"),
    ("mcp_servers: [{name: a, command: [x], env: {API_TOKENS: literal}}]", "API_TOKENS must name a secret"),
    (PROVIDER % "api_key: sk-literal", "api_key: must name a secret"),
    (PROVIDER % "api_key: '${DJANGO_SECRET_KEY}'", "api_key: must name a secret"),
    (PROVIDER % "headers: {Authorization: Bearer sk-literal}", "Authorization must name a secret"),
    (PROVIDER % "headers: {X-A: '${HOME}'}", "only variables that begin with HUB_SECRET_"),
    ("providers: [{name: p, base_url: 'http://127.0.0.1/v1/chat/completions'}]", "leave off /chat/completions"),
    ("agents: [{name: a, kind: llm, examples: [%s]}]" % ("x" * 2001), "examples[0]: is longer than 2,000 characters"),
    ("providers: [{name: p, base_url: 'localhost:11434'}]", "base_url: must be an http://"),
]


@pytest.mark.parametrize(("content", "message"), BROKEN, ids=[message for _, message in BROKEN])
def test_a_broken_file_names_the_cause_and_changes_nothing(db, read, content, message):
    with pytest.raises(ConfigError) as raised:
        store.apply(read(content))
    assert message in str(raised.value)
    assert "sk-literal" not in str(raised.value)
    assert (names(), ConfigToken.current()) == ([], None)


def test_json_is_read_with_its_escaped_emoji(read):
    assert read(json.dumps({"agents": [llm("a", description="🙂")]})).agents[0].description == "🙂"


def test_apply_adds_and_updates_and_only_prune_removes(db):
    apply(llm("a"), llm("b"), llm("c"))
    assert apply(llm("b", prompt="new"), python("echo")) == ["update agents: b (prompt)", "add agents: echo"]
    assert names() == ["a", "b", "c", "fallback", "echo"]
    assert apply(llm("c"), llm("a"), prune=True) == ["remove agents: b", "remove agents: echo", "reorder agents"]
    assert names() == ["c", "a", "fallback"]


def test_a_removed_agent_does_not_pass_its_breaker_to_a_namesake(db):
    apply(llm("a"))
    breaker_store.force_open("a", "owner")
    apply(prune=True)
    assert breaker_store.load_states()["a"].status == "closed"


def test_parameters_keep_their_types_through_a_file(tmp_path):
    (path := tmp_path / "hub.yaml").write_text(
        "agents:\n- name: a\n  kind: llm\n  model: 3.10\n  parameters:\n"
        "    {temperature: .2, top_k: 5, think: False, seed: null, reasoning_effort: none, stop: ['7', '1e5', no],"
        " reasoning: {max_tokens: 100}, min_p: 1e-5}"
    )
    expected = {"temperature": 0.2, "top_k": 5, "think": False, "seed": None, "reasoning_effort": "none"}
    expected |= {"stop": ["7", "1e5", "no"], "reasoning": {"max_tokens": 100}, "min_p": 1e-5}
    for _ in ("as typed", "as exported"):
        config = file.read(path)
        assert (config.agents[0].model, config.agents[0].parameters) == ("3.10", expected)
        path.write_text(file.dump(config))


@pytest.mark.parametrize("parameters", [{"messages": []}, {"top_p": float("nan")}, {"key": "${HUB_SECRET_A}"}, ["a"]])
def test_parameters_that_cannot_be_sent_are_refused(parameters):
    with pytest.raises(ConfigError, match=r"agents\[0\].parameters: "):
        Config.parse({"agents": [{"name": "a", "kind": "llm", "parameters": parameters}]})


@pytest.mark.parametrize("name", ["GIT_AUTHOR_NAME", "TOKENIZERS_PARALLELISM", "MAX_TOKENS", "CONNECTION"])
def test_an_ordinary_variable_of_an_mcp_server_needs_no_secret(name):
    config = Config.parse({"mcp_servers": [{"name": "a", "command": ["x"], "env": {name: "1"}}]})
    assert config.mcp_servers[0].env == {name: "1"}
