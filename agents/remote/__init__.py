"""Agents that run elsewhere."""
