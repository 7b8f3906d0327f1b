"""Agents that are a prompt and a model."""
