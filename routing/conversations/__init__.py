"""What was said earlier in a conversation."""
