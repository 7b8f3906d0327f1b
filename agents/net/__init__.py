"""Outbound HTTP, and the rule for where it may go."""
