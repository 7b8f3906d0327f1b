import pytest
import yaml
from django.core.exceptions import ImproperlyConfigured

from agents.models import AgentConfig, Provider
from hubsite.boot import environment
from routing.config import file, store
from routing.config.schema import Config, ConfigError
from tests.hubsite.management.test_doctor import doctor
from tests.support.forms import open_form
from tests.support.hubs import SERVICE, llm
from tests.support.upstream import error

pytestmark = pytest.mark.django_db

URL = "http://127.0.0.1:9/v1"
PRICE = {"input": 3.0, "output": 15.0}


def provider(**fields):
    return {"name": "p", "base_url": URL, **fields}


def apply(**sections):
    return store.apply(Config.parse(sections))


def exported():
    return yaml.safe_load(file.dump(store.load_config()))


@pytest.mark.parametrize(
    ("of_provider", "of_agent"),
    [
        ({}, {"price": PRICE}),
        ({"api": "chat"}, {"client_tools": False, "price": PRICE | {"cached_input": 0.0, "cache_write": 3.75}}),
    ],
)
def test_export_has_what_was_applied_and_no_default(of_provider, of_agent):
    apply(providers=[provider(**of_provider)], agents=[llm("a", **of_agent)])
    assert (exported()["providers"], exported()["agents"][0]) == ([provider(**of_provider)], llm("a", **of_agent))


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"api": "anthropic"}, "api: must be .*'chat', 'responses' or 'messages'"),
        ({"base_url": f"{URL}/responses"}, "base_url: leave off /responses"),
        ({"base_url": f"{URL}/messages/?v=1"}, "base_url: leave off /messages.*set api to messages"),
        ({"api": "responses", "parameters": {"input": "x"}}, 'parameters: "input" is for the hub to set'),
        ({"base_url": "https://API.anthropic.com/v1", "parameters": {"system": "x"}}, "on the messages API"),
    ],
)
def test_a_provider_that_cannot_work_is_refused(fields, message):
    with pytest.raises(ConfigError, match=message):
        apply(providers=[provider(**fields)])


@pytest.mark.parametrize("name", ["input", "instructions", "system"])
def test_the_prompts_fields_are_parameters_only_on_chat(name, settings):
    parameters = {name: "x"}
    agents = [llm("a", provider="p", parameters=parameters), llm("b", parameters=parameters)]
    apply(providers=[provider(parameters=parameters)], agents=agents)
    with pytest.raises(ConfigError, match=rf'providers\[0\].api: .*the agent a, "{name}" is for the hub'):
        apply(providers=[provider(api="messages")])
    settings.HUB_LLM_API = "responses"
    with pytest.raises(ConfigError, match=rf'^agents\[1\].parameters: "{name}" is for the hub'):
        apply(agents=agents)


def test_the_admin_sets_the_api_the_caches_prices_and_a_clients_tools(admin_client):
    apply(providers=[provider()], agents=[llm("a", provider="p", parameters={"system": "x"})])
    assert "the agent a" in open_form(admin_client, Provider.objects.get()).save(api="messages").text
    form = open_form(admin_client, AgentConfig.objects.get(name="a"))
    assert "Is required" in form.save(price_cached_input=0.3).text
    prices = {"price_input": 3, "price_output": 15, "price_cached_input": 0.3}
    assert "greater than or equal to 0" in form.save(**prices, price_cache_write=-1).text
    assert form.save(**prices, parameters="{}", client_tools=None) is None
    assert open_form(admin_client, Provider.objects.get()).save(api="messages") is None
    assert exported()["providers"] == [provider(api="messages")]
    assert exported()["agents"][0] == llm("a", provider="p", client_tools=False, price=PRICE | {"cached_input": 0.3})


def test_a_change_to_one_price_keeps_the_others():
    apply(agents=[llm("a", price=PRICE | {"cached_input": 0.3})])
    SERVICE.change_agent("a", {"price": {"cache_write": 3.75}})
    changed = SERVICE.change_agent("a", {"price": {"cached_input": None}})
    assert changed.model_dump()["price"] == PRICE | {"cache_write": 3.75}


@pytest.mark.parametrize(
    ("ending", "stated", "api"),
    [("/responses", "", "responses"), ("/messages/", "", "messages"), ("/messages", "Chat", "chat"), ("", "", "")],
)
def test_a_whole_endpoint_says_the_default_providers_api(ending, stated, api):
    given = environment.Environment(HUB_LLM_BASE_URL=URL + ending, HUB_LLM_API=stated)
    assert given.HUB_LLM_BASE_URL == URL
    assert api == given.HUB_LLM_API


def test_the_routers_parameters_cannot_replace_its_prompt(monkeypatch):
    monkeypatch.setenv("HUB_LLM_API", "messages")
    monkeypatch.setenv("HUB_ROUTER_PARAMETERS", '{"system": "x"}')
    with pytest.raises(ImproperlyConfigured, match='HUB_ROUTER_PARAMETERS: "system" is for the hub'):
        environment.read()


@pytest.mark.django_db(transaction=True)
@pytest.mark.parametrize(
    ("api", "path", "others"),
    [
        ("", "/chat/completions", "responses or messages"),
        ("responses", "/responses", "chat or messages"),
        ("messages", "/messages", "chat or responses"),
    ],
)
def test_doctor_names_the_api_that_a_server_does_not_have(upstream, api, path, others):
    upstream.script("a", error(404, "no such route"))
    lost = provider(base_url=upstream.url, api=api)
    _, checks = doctor(llm("a", provider="p"), providers=[lost])
    assert f"The hub calls {path};" in checks["a"]["fix"]
    assert f"set the api of the provider p to {others}" in checks["a"]["fix"]
