"""Helpers that know nothing of any one feature."""
