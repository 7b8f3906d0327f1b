"""The `search` and `calc` tools, and the `desk` agent that answers with them when no model can."""
