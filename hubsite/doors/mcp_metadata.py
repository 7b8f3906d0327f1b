"""An MCP client without a token is told where to get one (RFC 9728), if the hub takes its provider's tokens."""

from django.conf import settings

from hubsite.doors.native import error_body
from hubsite.http.context import HttpContext
from routing.errors import NotFound
from routing.hub import Hub

PATH = "/.well-known/oauth-protected-resource/mcp"


async def describe(http: HttpContext, hub: Hub) -> None:
    if not settings.HUB_OIDC_AUDIENCE:
        refusal = NotFound("This hub takes only its own keys. Set HUB_OIDC_AUDIENCE to let MCP clients sign in.")
        await http.respond(error_body(refusal), 404)
        return
    metadata = {
        "resource": f"{_origin(http)}/mcp",
        "resource_name": "Agent Hub",
        "authorization_servers": [settings.HUB_OIDC_ISSUER],
        "bearer_methods_supported": ["header"],
    }
    await http.respond(metadata)


def challenge(http: HttpContext) -> str:
    """Return the WWW-Authenticate of a 401 from `/mcp`."""
    if not settings.HUB_OIDC_AUDIENCE:
        return "Bearer"
    return f'Bearer resource_metadata="{_origin(http)}{PATH}"'


def _origin(http: HttpContext) -> str:
    """Return the hub's address. The request's Host has been checked by now."""
    return settings.HUB_PUBLIC_URL or f"{http.scope.get('scheme', 'http')}://{http.headers['host']}"
