"""`/mcp` says where to get a token. The MCP SDK's own client code judges what it says."""

import httpx2
import pytest
from mcp.client.auth.utils import extract_resource_metadata_from_www_auth
from mcp.shared.auth import ProtectedResourceMetadata
from mcp.shared.auth_utils import check_resource_allowed

from tests.hubsite.doors.test_mcp import LIST

PATH = "/.well-known/oauth-protected-resource/mcp"


@pytest.mark.parametrize("public_url", ["", "https://hub.test"])
def test_a_401_leads_to_the_provider_whose_token_is_taken(fresh, token_issuer, public_url):
    fresh.env |= token_issuer.env | ({"HUB_PUBLIC_URL": public_url} if public_url else {})
    fresh.start("--init", fresh.write({"agents": []}))
    origin = public_url or fresh.url
    for headers in ({}, {"Authorization": f"Bearer {token_issuer.token(exp=1)}"}):
        refusal = httpx2.post(f"{fresh.url}/mcp", json=LIST, headers=headers, trust_env=False)
        assert (refusal.status_code, extract_resource_metadata_from_www_auth(refusal)) == (401, origin + PATH)

    document = fresh.request("GET", PATH, key=None)
    metadata = ProtectedResourceMetadata.model_validate_json(document.content)
    assert check_resource_allowed(f"{origin}/mcp", str(metadata.resource))
    assert document.json()["authorization_servers"] == [token_issuer.url]
    signed_in = {"Authorization": f"Bearer {token_issuer.token()}"}
    assert fresh.post("/mcp", LIST, key=None, headers=signed_in).json()["result"]["tools"]
    assert fresh.get(PATH, key=None, headers={"Host": "elsewhere.test"}).status_code == 400


def test_a_hub_that_takes_only_keys_names_no_provider(server):
    assert server.post("/mcp", LIST, key=None).headers["WWW-Authenticate"] == "Bearer"
    missing = server.get(PATH, key=None)
    assert (missing.status_code, "HUB_OIDC_AUDIENCE" in missing.text) == (404, True)
