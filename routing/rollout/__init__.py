"""Compares a candidate with the current version on real traffic, and stops one that is clearly worse."""
