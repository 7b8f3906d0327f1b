"""Agents behind A2A."""
