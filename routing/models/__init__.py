from routing.models.access import Allowance, Key, Spend
from routing.models.approval import Approval
from routing.models.breaker import Breaker, BreakerChange
from routing.models.conversation import Conversation, Exchange, TurnTicket
from routing.models.decision import Decision
from routing.models.embedding import Embedding
from routing.models.history import ConfigRevision
from routing.models.idempotency import IdempotencyRecord
from routing.models.learned import LearnedExample, LearningRound
from routing.models.people import GroupRole, Person
from routing.models.review import ExampleEdit, Label, Lesson
from routing.models.rollup import Rollup
from routing.models.tools import Policy, Tool, ToolCall

__all__ = [
    "Allowance",
    "Approval",
    "Breaker",
    "BreakerChange",
    "ConfigRevision",
    "Conversation",
    "Decision",
    "Embedding",
    "ExampleEdit",
    "Exchange",
    "GroupRole",
    "IdempotencyRecord",
    "Key",
    "Label",
    "LearnedExample",
    "LearningRound",
    "Lesson",
    "Person",
    "Policy",
    "Rollup",
    "Spend",
    "Tool",
    "ToolCall",
    "TurnTicket",
]
