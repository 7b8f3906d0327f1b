import asyncio
import base64
import json
import time

import pytest
from django.contrib.auth.models import Group, User
from joserfc.jwk import OctKey, RSAKey

from agents.support import database
from routing.access.oidc import provider
from routing.errors import Forbidden, Unauthenticated, Unavailable
from routing.models import Key, Person
from tests.support import eventually
from tests.support.hubs import ask, python
from tests.support.oidc import AUDIENCE, new_key, use

GROUPS = [{"name": "finance", "oidc_group": "Finance-EU", "agents": ["echo"]}, {"name": "by-hand"}]


@pytest.fixture
def issuer(token_issuer, settings):
    return use(token_issuer, settings)


@pytest.fixture
async def hub(issuer, start_hub):
    hub = await start_hub(python("echo"), python("parrot"), groups=GROUPS)
    await eventually(lambda: hub.services.identity_provider.published)
    return hub


async def is_taken(hub, token):
    try:
        await hub.authenticate(token)
    except Unauthenticated:
        return False
    return True


def encoded(value):
    return base64.urlsafe_b64encode(json.dumps(value).encode()).decode().rstrip("=")


async def test_a_token_is_its_person_even_one_who_never_signed_in(hub, issuer):
    token = issuer.token(preferred_username="dana", groups=["Finance-EU", "by-hand"], admin=True, is_staff=True)
    first, *others = await asyncio.gather(*(hub.authenticate(token) for _ in range(6)))
    assert (first.caller.kind, first.caller.name, first.caller.groups) == ("login", "dana", {"finance"})
    assert first.agents == {"echo"}
    assert others == [first] * 5
    assert (await ask(hub, by=first, agent="echo")).response
    assert not (await database.run(User.objects.get)).is_staff
    assert issuer.key_fetches == 1


async def test_a_token_is_no_admin_key_and_names_no_end_user(hub, issuer):
    await hub.authenticate(issuer.token())
    await database.run(User.objects.update, is_staff=True, is_superuser=True)
    access = await hub.authenticate(issuer.token())
    with pytest.raises(Forbidden):
        access.require_admin()
    with pytest.raises(Forbidden, match="its own person"):
        access.on_behalf_of("someone")


async def test_deactivation_takes_effect_at_once(hub, issuer):
    token = issuer.token()
    await hub.authenticate(token)
    await database.run(User.objects.update, is_active=False)
    with pytest.raises(Unauthenticated, match="deactivated"):
        await hub.authenticate(token)


async def test_keys_work_beside_tokens_and_tokens_need_an_audience(hub, issuer, settings):
    secret = await database.run(Key(name="app").issue)
    assert (await hub.authenticate(secret)).caller.kind == "key"
    settings.HUB_OIDC_AUDIENCE = ""
    assert not await is_taken(hub, issuer.token())


async def test_bad_tokens_are_refused_and_make_nobody(hub, issuer):
    now = int(time.time())
    head, body, signature = issuer.token().split(".")
    shared = OctKey.import_key(issuer.keys[0].as_dict(private=False)["x"], {"kid": "first"})
    bad = {
        "issuer": issuer.token(iss="https://other.test"),
        "audience": issuer.token(aud="other"),
        "no audience": issuer.token(aud=None),
        "expired": issuer.token(exp=now - 1),
        "no expiry": issuer.token(exp=None),
        "early": issuer.token(nbf=now + 300),
        "no subject": issuer.token(None),
        "odd subjects": issuer.token("a\x00"),
        "long subject": issuer.token("a" * 256),
        "other key": issuer.token(key=new_key("first")),
        "unsigned": f"{encoded({'alg': 'none', 'kid': 'first'})}.{body}.",
        "shared secret": issuer.token(key=shared, header={"alg": "HS256"}),
        "wrong kind of key": f"{encoded({'alg': 'RS256', 'kid': 'first'})}.{body}.{signature}",
        "altered": f"{head}.{issuer.token('u2').split('.')[1]}.{signature}",
        "long": issuer.token(padding="x" * 32_000),
    }
    for header in ([], "alg", ["alg"], 1, {"alg": []}, {"alg": "ES256", "kid": {}}, {"alg": "ES256", "crit": 1}):
        bad[str(header)] = f"{encoded(header)}.{body}.{signature}"
    bad |= {text: text for text in (".", "..", "a.b.c", "a.b.c.d.e", "é.\udcff.c")}
    assert [name for name, token in bad.items() if await is_taken(hub, token)] == []
    assert not await database.run(User.objects.exists)


async def test_id_tokens_are_refused_whatever_the_audience(hub, issuer, settings):
    marks = [{"nonce": "n"}, {"at_hash": "h"}, {"typ": "ID"}, {"token_use": "id"}, {"header": {"typ": "logout+jwt"}}]
    for mark in [*marks, {"aud": [AUDIENCE, "hub"]}, {"aud": [AUDIENCE, "app"], "azp": "app"}]:
        assert not await is_taken(hub, issuer.token(**mark)), mark
    settings.HUB_OIDC_AUDIENCE = "hub"
    for mark in [*marks, {}, {"nonce": "n", "scope": "openid"}]:
        assert not await is_taken(hub, issuer.token(aud="hub", **mark)), mark
    for mark in [{"header": {"typ": "at+jwt"}}, {"typ": "Bearer", "nonce": "n"}, {"scp": "chat"}]:
        assert await is_taken(hub, issuer.token(aud="hub", **mark)), mark


async def test_only_a_newer_token_with_the_claim_changes_membership(hub, issuer):
    async def groups(age, **claims):
        return (await hub.authenticate(issuer.token(iat=now - age, **claims))).caller.groups

    now = int(time.time())
    assert await groups(30, groups=["Finance-EU"]) == {"finance"}
    await database.run(lambda: Group.objects.get(name="by-hand").user_set.add(User.objects.get()))
    assert await groups(20) == {"finance", "by-hand"}
    assert await groups(10, groups=[]) == {"by-hand"}
    assert await groups(30, groups=["Finance-EU"]) == {"by-hand"}


async def test_a_token_that_says_nothing_of_verification_leaves_the_email(hub, issuer):
    async def email_after(**claims):
        await hub.authenticate(issuer.token(**claims))
        return (await database.run(Person.objects.get)).verified_email

    assert await email_after(email="Dana@corp.test", email_verified=True) == "dana@corp.test"
    assert await email_after(email="boss@corp.test") == "dana@corp.test"
    assert await email_after(email="boss@corp.test", email_verified="false") == ""


async def test_a_new_key_works_at_once_and_a_withdrawn_one_stops(hub, issuer):
    old = issuer.token()
    issuer.keys = [RSAKey.generate_key(2048, {"kid": "second"})]
    assert await is_taken(hub, issuer.token(header={"alg": "RS256"}))
    assert not await is_taken(hub, old)


async def test_keys_are_fetched_by_the_clock(issuer, start_hub, monkeypatch):
    monkeypatch.setattr(provider, "REFRESH_SECONDS", 0.05)
    monkeypatch.setattr(provider, "PAUSE_SECONDS", 0.05)
    await start_hub()
    await eventually(lambda: issuer.key_fetches >= 3)


async def test_a_flood_of_unknown_keys_causes_one_fetch(hub, issuer):
    tokens = [issuer.token(key=new_key(f"made-up-{number}")) for number in range(60)]
    assert not any(await asyncio.gather(*(is_taken(hub, token) for token in tokens[:30])))
    assert not any([await is_taken(hub, token) for token in tokens[30:]])
    assert issuer.key_fetches == 2


async def test_known_keys_outlast_an_outage(hub, issuer):
    issuer.is_down = True
    assert not await is_taken(hub, issuer.token(key=new_key("unknown")))
    assert await is_taken(hub, issuer.token())


async def test_a_hub_starts_without_its_provider_and_catches_up(issuer, start_hub, monkeypatch):
    monkeypatch.setattr(provider, "PAUSE_SECONDS", 0.05)
    issuer.is_down = True
    hub = await start_hub()
    with pytest.raises(Unavailable):
        await hub.authenticate(issuer.token())
    issuer.is_down = False
    await eventually(lambda: hub.services.identity_provider.published)
    assert await is_taken(hub, issuer.token())
