"""Rates, concurrency and budgets."""
