import asyncio
import threading

import pytest
from django.contrib import auth
from django.contrib.auth.models import Group
from django.test import Client

from hubsite.auth import oidc_client, throttle
from routing.hub import Hub
from routing.models import GroupRole
from tests.support.oidc import use


@pytest.fixture
def hub_for_views(transactional_db, monkeypatch):
    """Django's client gives each request a new event loop. Like a server, this keeps one hub on one loop."""
    loop = asyncio.new_event_loop()
    thread = threading.Thread(target=loop.run_forever)
    thread.start()
    hubs = []

    async def with_hub(work):
        if not hubs:
            hubs.append(Hub())
            await hubs[0].start(as_server=True)
        return await work(hubs[0])

    def on_hub(work):
        return asyncio.run_coroutine_threadsafe(with_hub(work), loop).result(30)

    for module in (oidc_client, throttle):
        monkeypatch.setattr(module, "on_hub", on_hub)
    yield on_hub
    if hubs:
        on_hub(Hub.close)
    loop.call_soon_threadsafe(loop.stop)
    thread.join()
    loop.close()


@pytest.fixture
def issuer(token_issuer, settings, hub_for_views):
    return use(token_issuer, settings)


@pytest.fixture
def by_token(issuer, hub_for_views):
    """Gives the access of a token with these claims."""

    def by_token(*args, **claims):
        async def authenticate(hub):
            await hub.services.identity_provider.current()
            return await hub.authenticate(issuer.token(*args, **claims))

        return hub_for_views(authenticate)

    return by_token


@pytest.fixture
def in_browser(issuer):
    """Gives a client that has signed in with these claims."""

    def in_browser(*args, **claims):
        client = Client()
        response = issuer.sign_in(client, *args, **claims)
        assert response.status_code == 302, response.text
        client.user = auth.get_user(client)
        return client

    return in_browser


@pytest.fixture
def finance(transactional_db):
    """A group that follows the provider's group F."""
    group = Group.objects.create(name="finance")
    GroupRole.objects.create(group=group, oidc_group="F")
    return group
