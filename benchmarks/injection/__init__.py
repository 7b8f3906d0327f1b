"""Plays AgentDojo through a real hub, with a scripted model and user. benchmarks/README.md has the method."""
