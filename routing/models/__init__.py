from routing.models.access import Allowance, Key
from routing.models.alerts import Alert, Delivery, Outage, Webhook
from routing.models.approval import Approval
from routing.models.breaker import Breaker, BreakerChange
from routing.models.conversation import Conversation, Exchange, TurnTicket
from routing.models.decision import Decision
from routing.models.embedding import Embedding
from routing.models.erasure import Erasure
from routing.models.files import StoredFile
from routing.models.idempotency import IdempotencyRecord
from routing.models.learned import LearnedExample, LearningRound
from routing.models.people import GroupRole, Person
from routing.models.rehearsal import Rehearsal, RehearsalCase
from routing.models.review import ExampleEdit, Label, Lesson
from routing.models.revision import ConfigRevision
from routing.models.rollout import CandidateStop, Observation
from routing.models.rollup import Rollup
from routing.models.search import DecisionWords, LaterPart
from routing.models.spend import Charge, Spend, UnpricedModel
from routing.models.tools import Policy, Tool, ToolCall
from routing.models.transcript import Content
from routing.models.turn_token import TurnToken

__all__ = [
    "Alert",
    "Allowance",
    "Approval",
    "Breaker",
    "BreakerChange",
    "CandidateStop",
    "Charge",
    "ConfigRevision",
    "Content",
    "Conversation",
    "Decision",
    "DecisionWords",
    "Delivery",
    "Embedding",
    "Erasure",
    "ExampleEdit",
    "Exchange",
    "GroupRole",
    "IdempotencyRecord",
    "Key",
    "Label",
    "LaterPart",
    "LearnedExample",
    "LearningRound",
    "Lesson",
    "Observation",
    "Outage",
    "Person",
    "Policy",
    "Rehearsal",
    "RehearsalCase",
    "Rollup",
    "Spend",
    "StoredFile",
    "Tool",
    "ToolCall",
    "TurnTicket",
    "TurnToken",
    "UnpricedModel",
    "Webhook",
]
