"""Tries out the whole hub with real calls."""
