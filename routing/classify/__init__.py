"""Chooses the agent for a message."""
