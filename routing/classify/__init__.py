"""This package chooses the agent for a message."""
