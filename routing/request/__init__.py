"""These are the values of one request: what a door hands over, the plan, the draft, and the events that come back."""
