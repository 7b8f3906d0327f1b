"""Plays AgentDojo through a real hub, with a scripted model and a scripted user. benchmarks/README.md has the method."""
