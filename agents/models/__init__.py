from agents.models.registry import AgentConfig, McpServer, Provider
from agents.models.revision import Revision, Revisioned

__all__ = ["AgentConfig", "McpServer", "Provider", "Revision", "Revisioned"]
