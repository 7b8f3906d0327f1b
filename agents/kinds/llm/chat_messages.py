"""A conversation as the messages of a chat completion, with the reasoning that its model needs back."""

import json
from collections.abc import Sequence

from pydantic import BaseModel

from agents.base import Message, PendingCall
from agents.kinds.llm.file_parts import content_of, joined, with_files_from_users
from agents.kinds.llm.steps import ModelStep
from agents.kinds.llm.tool_calls import OfferedTools
from agents.kinds.llm.wire import Json
from agents.support.text import excerpt, jsonable

# For one turn, and for all the earlier turns of one request.
MAX_REASONING_CHARS = 100_000

_PENDING = (
    "These tool calls of this conversation are waiting for approval and have not run. Do not make them again. "
    "You cannot cancel them, and must not say that you have: the user does that with the button on the call's card."
)


class TurnReasoning(BaseModel):
    """Stored with a reply. No other model could read it, so it says whose it is."""

    model: str
    steps: list[ModelStep]
    # That of the answer itself, which DeepSeek wants back too.
    final: str = ""

    def to_store(self) -> Json:
        if not (self.final or any(step.has_reasoning for step in self.steps)):
            return {}
        try:
            stored: Json = jsonable(self.model_dump())
        except ValueError:
            return {}
        return stored if len(json.dumps(stored, ensure_ascii=False)) <= MAX_REASONING_CHARS else {}


def build_messages(system: str, conversation: Sequence[Message], offered: OfferedTools, model: str) -> list[Json]:
    """Reasoning goes back only to the `model` that it came from."""
    messages: list[Json] = [{"role": "system", "content": system}] if system else []
    conversation = with_files_from_users(conversation)
    for message, reasoning in zip(conversation, _reasoning_within_budget(conversation, model), strict=True):
        calls = _call_messages(message, reasoning, offered)
        if calls and messages and messages[-1]["role"] == "assistant":  # as after the earlier part of a split message
            calls[0] = _led_by(messages.pop()["content"], calls[0])
        messages += calls
        content = content_of(message.text, message.files)
        if not content:
            continue
        if messages and messages[-1]["role"] == message.role:  # many chat templates insist that roles alternate
            messages[-1]["content"] = joined(messages[-1]["content"], content)
        else:
            messages.append({"role": message.role, "content": content})
        if reasoning and reasoning.final:
            messages[-1]["reasoning_content"] = reasoning.final
    return messages


def describe_pending(pending: Sequence[PendingCall]) -> str:
    """For the system message. The arguments are JSON, so that they cannot pass for the hub's own words."""
    if not pending:
        return ""
    lines = [f"- {call.tool} {excerpt(json.dumps(call.args, ensure_ascii=False), 500)}" for call in pending[-20:]]
    return "\n".join([_PENDING, *lines])


def newer_half(history: Sequence[Message]) -> Sequence[Message]:
    starts = [index for index, message in enumerate(history) if message.role == "user"]
    return history[starts[(len(starts) + 1) // 2] :] if len(starts) > 1 else ()


def _led_by(said: str, step: Json) -> Json:
    """One message in place of two from the assistant. Providers want its reasoning to stay in front."""
    content = step["content"]
    if not isinstance(content, list):
        return step | {"content": "\n\n".join(filter(None, [said, content]))}
    thinking = [part for part in content if part.get("type") != "text" or part.get("thought")]
    return step | {"content": [*thinking, {"type": "text", "text": said}, *content[len(thinking) :]]}


def _reasoning_within_budget(conversation: Sequence[Message], model: str) -> list[TurnReasoning | None]:
    found: list[TurnReasoning | None] = [None] * len(conversation)
    budget = MAX_REASONING_CHARS
    for index in reversed(range(len(conversation))):
        stored = conversation[index].reasoning
        if stored and stored["model"] == model:
            budget -= len(json.dumps(stored, ensure_ascii=False))
            if budget < 0:
                break
            found[index] = TurnReasoning.model_validate(stored)
    return found


def _call_messages(message: Message, reasoning: TurnReasoning | None, offered: OfferedTools) -> list[Json]:
    """The calls in the steps in which the model made them, or without its reasoning all in one."""
    steps = [step for step in reasoning.steps if step.calls] if reasoning else []
    made = sum(len(step.calls) for step in steps)
    if not 0 < made <= len(message.calls) or not offered:
        calls = [call for call in message.calls if call.tool in offered]
        return ModelStep().messages(calls, offered) if calls else []
    # Any calls before these were made by an agent that failed, and whose stand-in this model was.
    remaining = list(message.calls[-made:])
    messages = []
    for step in steps:
        messages += step.messages(remaining[: len(step.calls)], offered)
        del remaining[: len(step.calls)]
    return messages
