"""The ways in for programs. A new door is a module here and a line in `ROUTES`."""

from hubsite.doors import ai_query, files, mcp, monitoring, native, openai, responses

ROUTES = [
    *native.ROUTES,
    *openai.ROUTES,
    *responses.ROUTES,
    *ai_query.ROUTES,
    *mcp.ROUTES,
    *files.ROUTES,
    *monitoring.ROUTES,
]
