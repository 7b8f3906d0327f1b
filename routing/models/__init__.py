from routing.models.breaker import Breaker, BreakerChange
from routing.models.conversation import Conversation, Exchange
from routing.models.decision import Decision
from routing.models.key import Key

__all__ = ["Breaker", "BreakerChange", "Conversation", "Decision", "Exchange", "Key"]
