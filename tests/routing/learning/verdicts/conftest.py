import pytest

from routing.classify import trainer
from routing.learning.verdicts import rounds
from routing.runtime import periodic
from tests.support.hubs import python
from tests.support.teacher import teacher

AGENTS = [
    python("billing", "echo", description="Invoices, charges and payments"),
    python("travel", "echo", description="Flights, hotels and trains"),
]


@pytest.fixture
def learning(upstream, settings, monkeypatch):
    settings.HUB_ROUTER_MODEL = "router"
    upstream.script("router", teacher(canteen="canteen", zeppelin="travel", receipt="billing", payslip="hr"))
    monkeypatch.setattr(rounds, "GATHER_SECONDS", 0)
    monkeypatch.setattr(rounds, "REST", 0)
    monkeypatch.setattr(trainer, "REST", 0)
    monkeypatch.setattr(periodic, "LEARN_SECONDS", 0.05)


@pytest.fixture
async def hub(learning, start_hub):
    return await start_hub(*AGENTS)
