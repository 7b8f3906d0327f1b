"""Names that the hub keeps for itself."""

# The name of the router model's breaker and health. No agent can have it.
ROUTER = "(router)"
