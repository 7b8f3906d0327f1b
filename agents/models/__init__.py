from agents.models.health import CallTrouble, Health
from agents.models.registry import AgentConfig, McpServer, Provider
from agents.models.revision import Revision, Revisioned

__all__ = ["AgentConfig", "CallTrouble", "Health", "McpServer", "Provider", "Revision", "Revisioned"]
