"""Configuration as plain, validated values."""
