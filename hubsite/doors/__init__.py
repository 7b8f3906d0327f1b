"""The ways in for programs. A new door is a module here and a line in `ROUTES`."""

from hubsite.doors import ai_query, files, mcp, monitoring, native, openai

ROUTES = [*native.ROUTES, *openai.ROUTES, *ai_query.ROUTES, *mcp.ROUTES, *files.ROUTES, *monitoring.ROUTES]
