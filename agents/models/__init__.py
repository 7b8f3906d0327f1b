from agents.models.accounts import AccountRecord
from agents.models.config_token import ConfigToken, Watched
from agents.models.health import CallTrouble, Health
from agents.models.registry import AgentConfig, McpServer, Provider

__all__ = ["AccountRecord", "AgentConfig", "CallTrouble", "ConfigToken", "Health", "McpServer", "Provider", "Watched"]
