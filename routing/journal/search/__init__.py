"""Finds decisions by their words, their parts and their callers."""
