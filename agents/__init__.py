"""What a plug-in needs to write an agent. Importing this does not need Django."""

from agents.base import Agent, Turn
from agents.errors import Refusal
from agents.plugins import agent

__all__ = ["Agent", "Refusal", "Turn", "agent"]
