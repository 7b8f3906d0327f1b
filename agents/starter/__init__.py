"""The committee that a new hub starts with."""

from pathlib import Path

CONFIG = Path(__file__).with_name("hub.yaml")
