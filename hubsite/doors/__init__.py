"""The ways in for programs. A new door is a module here and a line in `DOORS`."""

from hubsite.doors import ai_query, files, mcp, native, openai, prometheus

DOORS = [*native.DOORS, *openai.DOORS, *ai_query.DOORS, *mcp.DOORS, *files.DOORS, *prometheus.DOORS]
