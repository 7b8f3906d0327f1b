"""What `auth: oauth` takes, where its requests may go, and who can read what it stores."""

import pytest
from django.contrib.auth.models import User
from pydantic import ValidationError

from agents.config.spec import McpServerSpec
from agents.models import AccountRecord, McpServer
from agents.net import addresses
from agents.tools.mcp.account import CannotConnect, find_authorization_server
from agents.tools.mcp.account_store import AccountStore
from tests.support.oauth_mcp import TicketServer

SERVER = {"name": "tickets", "url": "https://tickets.example.com/mcp", "auth": "oauth"}


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"auth": "", "client_id": "hub"}, "go with auth: oauth"),
        ({"url": "", "command": ["server"]}, "goes with a url"),
        ({"url": "http://tickets.example.com/mcp"}, "https://"),
        ({"client_id": "hub", "client_secret": "plain"}, "must name a secret"),
        ({"client_secret": "${HUB_SECRET_X}"}, "needs a client_id"),
        ({"headers": {"authorization": "${HUB_SECRET_X}"}}, "remove that header"),
        ({"scopes": ["two words"]}, "one word"),
    ],
)
def test_a_slip_is_refused_with_its_cause(fields, message):
    with pytest.raises(ValidationError, match=message):
        McpServerSpec(**SERVER | fields)


@pytest.mark.parametrize("resolves_well_at_first", [False, True])
async def test_its_requests_keep_to_the_address_rule(monkeypatch, resolves_well_at_first):
    """The rule is made to refuse loopback, where the test's own server is."""
    tickets = TicketServer()
    try:
        spec = McpServerSpec(**SERVER | {"url": tickets.url})
        assert (await find_authorization_server(spec)).issuer == tickets.issuer
        answers = iter([not resolves_well_at_first])
        monkeypatch.setattr(addresses, "is_link_local", lambda host: next(answers, True))
        with pytest.raises(CannotConnect, match=r"A request to .* failed"):
            await find_authorization_server(spec)
    finally:
        tickets.stop()


@pytest.mark.django_db
def test_a_value_is_read_only_in_its_own_row_and_with_the_same_secret_key(settings):
    spec = McpServer.objects.create(**SERVER).spec()
    ann, bob = (AccountStore(spec, User.objects.create(username=name).pk) for name in ("ann", "bob"))
    ann.write("tokens", "Ann's token")
    bob.write("tokens", "Bob's token")
    assert "token" not in "".join(AccountRecord.objects.values_list("sealed", flat=True))
    bob.records().update(sealed=ann.records().get().sealed)
    assert (ann.read("tokens"), bob.read("tokens")) == ("Ann's token", None)
    settings.SECRET_KEY = "another"
    assert ann.read("tokens") is None
    ann.write("tokens", "A new one")
    assert ann.read("tokens") == "A new one"
