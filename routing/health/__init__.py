"""How agents and the LLM router really are: from their recent calls, and from `doctor`."""
