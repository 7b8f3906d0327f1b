"""The hub's long-lived services: made, started, kept up to date and stopped."""
