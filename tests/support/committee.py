"""The agents and keys of the shared server."""

from tests.support.hubs import llm, python

STURDY = {"failures": 1000}

CONFIG = {
    "agents": [
        python("echo", keywords=["echo"]),
        python("parrot", keywords=["parrot"], description="<img src=x onerror=alert(1)>"),
        python("workers", "tracked", pattern="worker-[0-9]+", routed=False),
        python("recall", routed=False),
        llm("poet", examples=["Write a poem about the sea", "Compose a sonnet", "A limerick please"], breaker=STURDY),
        llm("maths", examples=["Add two numbers", "What is seven times eight?", "Solve this equation"], breaker=STURDY),
        llm("shaky", keywords=["shaky"], stand_in="echo", breaker=STURDY),
        llm("alone", keywords=["alone"], breaker=STURDY),
        llm("eyes", keywords=["look"], accepts=["image/*"], breaker=STURDY),
        python("mirror", keywords=["mirror"], accepts=["text/*"]),
        python("caller", routed=False, tools=["pay", "find"]),
        llm("fragile", keywords=["fragile"], stand_in="echo", breaker={"failures": 1, "open_seconds": 300}),
    ],
    "groups": [{"name": "everyone", "agents": "all"}],
    "policies": [
        {"name": "large", "tool": "pay", "when": "args.amount > 100", "effect": "approve"},
        {"name": "huge", "tool": "pay", "when": "args.amount > 1000", "effect": "deny"},
    ],
}
KEYS = {
    "main": {},
    "other": {},
    "five": {"rate": "5/minute"},
    "doomed": {},
    "admin": {"admin": True},
    "textless": {"admin": True, "read_text": False},
    "narrow": {"agents": ["echo", "alone"]},
    "revoked": {},
    "daily": {"rate": "1/day", "delegate": True},
    "sidecar": {"tools": ["pay", "misbehave", "stall"], "delegate": True},
}
