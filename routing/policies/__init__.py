"""CEL conditions over tool calls."""
