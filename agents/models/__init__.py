from agents.models.registry import AgentConfig, Provider
from agents.models.revision import Revision, Revisioned

__all__ = ["AgentConfig", "Provider", "Revision", "Revisioned"]
