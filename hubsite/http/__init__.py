"""What the doors and pages share."""
