import pytest
import requests

from routing.doctor.identity_provider import try_out
from tests.support.oidc import CALLBACK, SignInProvider, use


async def test_the_client_secret_is_tried(settings):
    with SignInProvider.running(require_client_registration=True) as company:
        registration = {"redirect_uris": [f"http://127.0.0.1:8000{CALLBACK}"]}
        client = register(company, registration)
        use(company, settings)
        settings.HUB_OIDC_CLIENT_ID = client["client_id"]
        assert "HUB_OIDC_CLIENT_SECRET" in (await try_out()).fix
        settings.HUB_OIDC_CLIENT_SECRET = client["client_secret"]
        assert (await try_out()).status == "ok"


def register(company, registration):
    return requests.post(f"{company.url}/oauth2/clients", json=registration, timeout=10).json()


@pytest.mark.parametrize(
    ("metadata", "detail"),
    [
        ({"issuer": "https://other.test"}, "names another issuer"),
        ({"jwks_uri": None}, "jwks_uri"),
        ({"authorization_endpoint": "http://id.test/authorize"}, "must be an https://"),
        ({"token_endpoint": None}, "no token_endpoint"),
    ],
)
async def test_a_wrong_discovery_document_fails(token_issuer, settings, metadata, detail):
    use(token_issuer, settings).metadata |= metadata
    finding = await try_out()
    assert (finding.status, detail in finding.detail) == ("failed", True)
