"""Tells webhooks of outages, approvals and budgets."""
