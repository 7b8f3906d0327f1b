"""Correcting and measuring the router."""
