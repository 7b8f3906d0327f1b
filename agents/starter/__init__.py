"""The committee that a new hub starts with."""

from pathlib import Path

CONFIG = Path(__file__).with_name("hub.yaml")

# The router gives both of these to `analyst`, which hands the first over and consults about the second.
HAND_OVER_PROMPT = "Our revenue trend last quarter, in rhyme: up 12%"
CONSULTATION_PROMPT = "What share of Portugal's population are our 40,000 monthly active users?"
