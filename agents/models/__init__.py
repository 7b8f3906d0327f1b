from agents.models.config_token import ConfigToken, Watched
from agents.models.health import CallTrouble, Health
from agents.models.registry import AgentConfig, McpServer, Provider

__all__ = ["AgentConfig", "CallTrouble", "ConfigToken", "Health", "McpServer", "Provider", "Watched"]
