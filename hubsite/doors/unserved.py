"""A client of a protocol that the hub does not serve is told, in JSON, what it does serve."""

from django.http import HttpRequest, HttpResponse, JsonResponse
from django.views.decorators.csrf import csrf_exempt

from hubsite.doors.openai_common import error_body
from routing.errors import NotFound

# All that no door has taken under /v1/, Anthropic's path after a base URL with no /v1, and A2A's card and methods.
PATHS = r"^(?:v1(?:/|$)|messages/?$|a2a(?:/|$)|message:|(?:.*/)?\.well-known/agent(?:-card)?\.json$)"

SERVED = (
    "There is nothing at this address. The hub serves OpenAI's POST /v1/responses, POST /v1/chat/completions and "
    "GET /v1/models, MCP at /mcp, ai-query at /agent/ID, and its own API at /api/. It does not serve Anthropic's "
    "Messages API, A2A or embeddings."
)


@csrf_exempt
def not_served(request: HttpRequest) -> HttpResponse:
    return JsonResponse(error_body(NotFound(SERVED)), status=404)
