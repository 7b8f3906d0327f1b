import csv
import io
from datetime import timedelta

import pytest
from django.utils import timezone

from routing.models import Charge
from routing.spend import ledger, report
from tests.routing.spend.test_spend import PRICE, using
from tests.support.hubs import ask, llm, logged
from tests.support.process import HubProcess
from tests.support.upstream import reply, whole
from tests.support.wires.base import Tokens

CACHE_PRICE = PRICE | {"cached_input": 0.3, "cache_write": 3.75}
READ = {"prompt_tokens_details": {"cached_tokens": 80_000, "cache_write_tokens": 10_000}}
WRITTEN = {"prompt_tokens_details": {"cache_write_tokens": 100_000}}
# Each agent's price and report, and the cost and the saving of 100,000 tokens in and 1,000 out.
AGENTS = {
    "reads": (CACHE_PRICE, READ, 0.1065, 0.2085),
    "writes": (CACHE_PRICE, WRITTEN, 0.39, -0.075),
    "free_reads": (PRICE | {"cached_input": 0}, READ, 0.075, 0.24),
    "reports": (CACHE_PRICE, READ | {"cost": 0.11}, 0.11, 0.2085),
    "uncached": (CACHE_PRICE, {}, 0.315, None),
    "one_price": (PRICE, READ, 0.315, None),
    "no_price": (None, READ | {"cost": 0.11}, 0.11, None),
}


@pytest.fixture(scope="module")
def hub(tmp_path_factory, provider):
    provider.reset()
    for name, (_, usage, _, _) in AGENTS.items():
        provider.script(name, using(100_000, 1000, **usage))
    config = {"agents": [llm(name, price=price) for name, (price, *_) in AGENTS.items()]}
    hub = HubProcess(tmp_path_factory.mktemp("caching"), HUB_LLM_BASE_URL=provider.url)
    try:
        hub.start("--init", hub.write(config)).populate({"main": {}, "admin": {"admin": True}})
        for name in AGENTS:
            hub.chat("hello", agent=name)
        yield hub
    finally:
        hub.stop()


def decision_of(hub, agent):
    [decision] = hub.get("/api/decisions", "admin", params={"agent": agent}).json()["items"]
    return decision


@pytest.mark.parametrize("agent", AGENTS)
def test_the_decision_and_the_ledger_have_the_cost_and_only_a_saving_that_prices_give(hub, agent):
    expected = pytest.approx(AGENTS[agent][2:])
    decision = decision_of(hub, agent)
    assert (decision["cost"], decision["cache_saving"]) == expected
    [line] = [each for each in hub.get("/api/spend", "admin").json()["items"] if each["name"] == agent]
    assert (line["cost_usd"], line["cache_saving_usd"]) == expected
    assert (line["cached_tokens"], line["tokens"]) == (decision["cached_tokens"], 101_000)


def test_the_pages_show_what_caching_saved(hub):
    owner = hub.sign_in("owner")

    def page_of(agent):
        return owner.get(f"{hub.url}/decisions/{decision_of(hub, agent)['id']}/").text

    assert "<dt>Caching saved</dt><dd>$0.2085" in page_of("reads")
    assert "<dt>Caching saved</dt><dd>\N{MINUS SIGN}$0.0750" in page_of("writes")
    assert "80000 read, 10000 written" in page_of("no_price")
    assert "Caching saved" not in page_of("no_price")
    assert "<dt>Caching saved</dt><dd>$0.5820" in owner.get(f"{hub.url}/spend/").text
    exported = owner.get(f"{hub.url}/spend/?format=csv").content.decode("utf-8-sig")
    savings = {row["name"]: row["cache_saving_usd"] for row in csv.DictReader(io.StringIO(exported))}
    assert (savings["writes"], savings["no_price"]) == ("-0.075", "")


def test_merging_the_ledger_keeps_savings_and_makes_none_up(db):
    created = timezone.now() - timedelta(days=3)
    for agent, saving in [("a", 0.5), ("a", -0.125), ("a", None), ("b", None), ("b", None)]:
        Charge.objects.create(created=created, agent=agent, cached_tokens=10, cache_saving=saving)
    assert ledger.merge_an_hour()
    amounts = report.breakdown(report.charges(), "agent")
    assert {name: (each.cached_tokens, each.cache_saving_usd) for name, each in amounts.items()} == {
        "a": (30, 0.375),
        "b": (20, None),
    }


async def test_reasoning_outside_a_remote_agents_output_is_charged(start_hub, upstream):
    usage = {"input_tokens": 100, "output_tokens": 50, "total_tokens": 1100}
    upstream.script("remote", whole({"response": "Hello", "usage": usage}))
    far = {"name": "far", "kind": "http", "url": f"{upstream.root}/remote", "price": {"input": 1, "output": 10}}
    decision = await logged(await ask(await start_hub(far), agent="far"))
    assert (decision.output_tokens, decision.cost) == (1000, 0.0101)


@pytest.mark.parametrize("streamed", [True, False])
@pytest.mark.parametrize("api", ["chat", "responses", "messages"])
async def test_every_api_gives_the_same_cost_and_span(start_hub, upstream, settings, spans, api, streamed):
    settings.HUB_LLM_API = api
    tokens = Tokens(input=100_000, output=1000, cached=80_000, written=10_000, reasoning=900)
    upstream.script("poet", reply("Done", tokens=tokens, streamed=streamed))
    usage = (await logged(await ask(await start_hub(llm("poet", price=CACHE_PRICE)), agent="poet"))).usage
    assert (usage.cost, usage.cache_saving) == pytest.approx((0.1065, 0.2085))
    [attributes] = [span.attributes for span in spans() if span.name == "chat poet"]
    names = ("input_tokens", "cache_read.input_tokens", "cache_creation.input_tokens")
    assert [attributes[f"gen_ai.usage.{name}"] for name in names] == [100_000, 80_000, 10_000]
