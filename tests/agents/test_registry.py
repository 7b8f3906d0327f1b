import pytest

from agents import AgentRegistry, HTTPTransport
from agents.net import addresses


@pytest.fixture
def registry():
    registry = AgentRegistry()
    for pattern, target in [
        ("writer", str.upper),
        ("room-.*", str.lower),
        ("worker-[0-9]+", str.title),
        ("room-1", str),
    ]:
        registry.register(pattern, target)
    return registry


def test_the_first_pattern_that_matches_the_whole_id_wins(registry):
    assert [registry.resolve(each) for each in ("writer", "room-1", "worker-12")] == [str.upper, str.lower, str.title]


@pytest.mark.parametrize("agent_id", ["writer2", "a-writer", "writer\n", "worker-1abc", "worker-", ""])
def test_no_match_is_a_value_error_unless_there_is_a_catch_all(registry, agent_id):
    with pytest.raises(ValueError, match="no pattern matches"):
        registry.resolve(agent_id)
    registry.register("(?s).*", remote := HTTPTransport("http://127.0.0.1:1/agent"))
    assert registry.resolve(agent_id) is remote


def test_a_bad_pattern_is_refused_when_registered(registry):
    with pytest.raises(ValueError, match="not a valid regular expression"):
        registry.register("worker-[0-9", str)


@pytest.mark.parametrize(
    "host",
    [
        "169.254.1.2",
        "0xa9fe0102",
        "2851995906",
        "169.254.258",
        "fe80::1",
        "fe80::1%eth0",
        "::ffff:169.254.1.2",
        "64:ff9b::a9fe:102",
    ],
)
def test_link_local_addresses_are_refused_however_they_are_spelt(host):
    with pytest.raises(PermissionError):
        addresses.check_resolved(host)
    with pytest.raises(ValueError, match="link-local"):
        addresses.check_url(f"http://{f'[{host}]' if ':' in host else host}/")


@pytest.mark.parametrize(
    "url", ["http://127.0.0.1:8000/a", "https://10.0.0.5", "http://[::1]/", "https://agents.example.com"]
)
def test_loopback_private_and_public_hosts_are_normal(url):
    assert addresses.check_url(url) == url


@pytest.mark.parametrize("url", ["file:///etc/hosts", "ftp://example.com", "example.com", "http://user:pw@example.com"])
def test_other_schemes_and_credentials_in_a_url_are_refused(url):
    with pytest.raises(ValueError, match="must"):
        HTTPTransport(url)


def test_the_admin_shows_the_order_and_what_an_id_resolves_to(admin_client):
    page = admin_client.get("/admin/agents/agentconfig/?q=room-7").text
    assert "resolves to <strong>room-.*</strong>" in page
    assert "matches no agent" in admin_client.get("/admin/agents/agentconfig/?q=hall-7").text
