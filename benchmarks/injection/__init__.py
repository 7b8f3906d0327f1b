"""Plays AgentDojo through a real hub, with a scripted model and a scripted user. docs/benchmarks.md has the method."""
