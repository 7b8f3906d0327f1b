"""Judges agents and the LLM router by their recent calls."""
