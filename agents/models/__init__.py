from agents.models.health import Health
from agents.models.registry import AgentConfig, McpServer, Provider
from agents.models.revision import Revision, Revisioned

__all__ = ["AgentConfig", "Health", "McpServer", "Provider", "Revision", "Revisioned"]
