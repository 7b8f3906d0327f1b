import pytest

from tests.support.ledger import AGENTS, POLICIES, Ledger
from tests.support.process import HubProcess

KEYS = {
    "main": {"tools": ["book"]},
    "other": {},
    "admin": {"admin": True},
    "erased": {"delegate": True},
    "once": {"rate": "1/second"},
}


@pytest.fixture(scope="session")
def hub(tmp_path_factory):
    hub = HubProcess(tmp_path_factory.mktemp("once"), HUB_RATE_LIMIT="10000/minute")
    try:
        hub.start("--init", hub.write({"agents": AGENTS, "policies": POLICIES})).populate(KEYS)
        yield hub
    finally:
        hub.stop()


@pytest.fixture
def ledger(tmp_path):
    return Ledger(tmp_path)
