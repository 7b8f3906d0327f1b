"""A report says what one call to a model was sent beside its messages, and what came back. The hub logs that."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from agents.kinds.llm.transcript import Function, FunctionCall, FunctionResult, Json


@dataclass
class ModelCallReport:
    provider: str
    api: str
    model: str
    # As they were sent in the end, after any that the model refused had been adapted.
    parameters: Json = field(default_factory=dict)
    pieces: list[str] = field(default_factory=list)
    # The `Fault` that ended it, or `refused` or `cancelled`.
    error: str = ""
    ms: float = 0
    input_tokens: int = 0
    output_tokens: int = 0

    # The rest is for a step of an agent's turn. Its tools go by their names in the hub.
    step: int = 1
    tools: Mapping[str, Function] = field(default_factory=dict)
    # How many of the oldest messages were left out because the model found the request too long, and which files.
    dropped_messages: int = 0
    unread_files: Sequence[str] = ()
    # Whether the history went without its earlier steps and their reasoning, which the model had refused.
    lacks_reasoning: bool = False
    calls: Sequence[FunctionCall] = ()
    # What the next step is given of those calls.
    results: Sequence[FunctionResult] = ()
    result_files: Sequence[str] = ()

    @property
    def text(self) -> str:
        return "".join(self.pieces)
