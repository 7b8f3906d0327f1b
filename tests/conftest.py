import functools
import gc

import pytest
from django.db import connection
from hypothesis import HealthCheck
from hypothesis import settings as hypothesis_settings
from opentelemetry import trace
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from agents.support.resources import Resources
from hubsite.boot import tracing
from hubsite.boot.environment import Environment
from routing.classify.encoder import Encoder, EncoderError
from routing.hub import Hub
from tests.support import missing
from tests.support.committee import CONFIG, KEYS
from tests.support.flushing import keeping_permissions
from tests.support.hubs import configure
from tests.support.oidc import SignInProvider, TokenIssuer
from tests.support.process import HubProcess
from tests.support.services import ON_POSTGRES, postgres
from tests.support.upstream import Upstream

hypothesis_settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=[HealthCheck.too_slow]
)
hypothesis_settings.load_profile("seeded")


def pytest_collection_finish():
    """As the server does. A full collection of all that is imported would stall a hub past its agents' timeouts."""
    gc.freeze()


@pytest.fixture(scope="session")
def django_db_modify_db_settings():
    if ON_POSTGRES:
        connection.settings_dict["PORT"] = postgres().port


@pytest.fixture(scope="session")
def django_db_keepdb():
    """The whole server is thrown away, and the hub's threads still hold connections."""
    return ON_POSTGRES


@pytest.fixture(scope="session")
def django_db_setup(django_db_setup):
    with keeping_permissions():
        yield


@pytest.fixture(scope="session")
def provider():
    server = Upstream()
    yield server
    server.close()


@pytest.fixture
def upstream(provider, settings):
    """The scripted provider, as the default one."""
    provider.reset()
    settings.HUB_LLM_BASE_URL = provider.url
    return provider


@pytest.fixture(scope="session")
def sign_in_provider():
    with SignInProvider.running() as running:
        yield running


@pytest.fixture
def token_issuer():
    issuer = TokenIssuer()
    yield issuer
    issuer.close()


@pytest.fixture(scope="session")
def encoder():
    try:
        encoder = Encoder(Environment().HUB_ENCODER)
    except EncoderError:
        missing("the encoder, which `agenthub download` fetches")
    encoder.encode = functools.cache(encoder.encode)  # many tests train on the same examples
    return encoder


@pytest.fixture
def with_encoder(encoder, settings, monkeypatch):
    """Hubs in this process share one, which need not be loaded again."""
    settings.HUB_ENCODER = encoder.name
    monkeypatch.setattr("routing.classify.encoder.load", lambda name: (encoder, ""))


@pytest.fixture(scope="session", autouse=True)
def span_exporter():
    tracing.configure()
    exporter = InMemorySpanExporter()
    trace.get_tracer_provider().add_span_processor(SimpleSpanProcessor(exporter))
    return exporter


@pytest.fixture
def spans(span_exporter):
    span_exporter.clear()
    return span_exporter.get_finished_spans


@pytest.fixture
async def resources():
    """An owner for connections, in a test that calls agents or tools without a hub."""
    owner = Resources()
    with owner.active():
        yield owner
    await owner.close()


@pytest.fixture
async def start_hub(transactional_db):
    """Applies the given agents and starts a hub in this process."""
    hubs = []

    async def start(*agents, **sections):
        await configure(*agents, **sections)
        hubs.append(Hub())
        await hubs[-1].start(as_server=True)
        return hubs[-1]

    yield start
    for hub in hubs:
        await hub.close()


@pytest.fixture
def fresh(tmp_path):
    """A real hub that has never been run."""
    hub = HubProcess(tmp_path)
    yield hub
    hub.stop()


@pytest.fixture(scope="session")
def served(tmp_path_factory, provider):
    folder = tmp_path_factory.mktemp("served")
    hub = HubProcess(folder, HUB_LIST_INSTANCES="true", HUB_LLM_BASE_URL=provider.url, HUB_RATE_LIMIT="10000/minute")
    try:
        hub.start("--init", hub.write(CONFIG)).populate(KEYS)
        yield hub
    finally:
        hub.stop()


@pytest.fixture
def server(served, provider):
    """A real hub that many tests share, with the committee in `support.committee`."""
    provider.reset()
    return served
