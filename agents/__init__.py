"""What a plug-in needs to write agents, tools and detectors. Importing this does not need Django."""

from agents.base import Agent, Caller, Progress, Turn
from agents.detection import detector
from agents.errors import HandOver, Refusal
from agents.files import File
from agents.kinds.http.transport import HTTPTransport
from agents.plugins import agent
from agents.registry import AgentRegistry
from agents.tool_errors import ToolError
from agents.tools.registry import ToolRegistry, tool

__all__ = [
    "Agent",
    "AgentRegistry",
    "Caller",
    "File",
    "HTTPTransport",
    "HandOver",
    "Progress",
    "Refusal",
    "ToolError",
    "ToolRegistry",
    "Turn",
    "agent",
    "detector",
    "tool",
]
