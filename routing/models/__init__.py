from routing.models.breaker import Breaker, BreakerChange
from routing.models.conversation import Conversation, Exchange
from routing.models.decision import Decision
from routing.models.embedding import Embedding
from routing.models.key import Key
from routing.models.review import ExampleEdit, Label, Lesson

__all__ = [
    "Breaker",
    "BreakerChange",
    "Conversation",
    "Decision",
    "Embedding",
    "ExampleEdit",
    "Exchange",
    "Key",
    "Label",
    "Lesson",
]
