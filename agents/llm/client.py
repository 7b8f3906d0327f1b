"""Streams one chat completion from an OpenAI-compatible provider."""

import json
from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import Any

import aiohttp
from opentelemetry.trace import SpanKind
from pydantic import ValidationError

from agents import outbound, telemetry
from agents.base import Usage
from agents.errors import AgentError, Fault, Refusal
from agents.llm.errors import DECLINED, interpret
from agents.llm.provider import Endpoint
from agents.llm.wire import Chunk, Delta


async def complete(endpoint: Endpoint, request: dict[str, Any], usage: Usage) -> AsyncGenerator[Delta]:
    """Yield the reply's deltas. What the call used is added to `usage`, however it ends."""
    model, url = request["model"], f"{endpoint.base_url}/chat/completions"
    body = request | {"stream": True, "stream_options": {"include_usage": True}}
    attributes = {telemetry.OPERATION: "chat", telemetry.PROVIDER: endpoint.name, telemetry.MODEL: model}
    used, finish_reason = Usage(), None
    with telemetry.leaf(f"chat {model}", attributes, SpanKind.CLIENT) as step:
        try:
            async with (
                outbound.request("POST", url, endpoint.headers, body, step.span, repeatable=True) as response,
                aclosing(_chunks(response)) as chunks,
            ):
                async for chunk in chunks:
                    if counted := chunk.usage:
                        used = Usage(counted.prompt_tokens or 0, counted.completion_tokens or 0, counted.cost or 0)
                    _raise_for_error(chunk, response)
                    for choice in (chunk.choices or [])[:1]:
                        finish_reason = choice.finish_reason or finish_reason
                        if choice.delta:
                            yield choice.delta
            if not finish_reason:
                raise AgentError(Fault.BAD_REPLY, "the reply ended without a finish_reason")
        except AgentError as error:
            if not (finish_reason and error.fault is Fault.CONNECTION):  # unless only the sign-off was lost
                step.fail(error.fault)
                raise
        finally:
            step.set_usage(used)
            usage.add(used)
    if finish_reason == "length":
        raise AgentError(Fault.TRUNCATED, "finish_reason: length")


async def _chunks(response: aiohttp.ClientResponse) -> AsyncGenerator[Chunk]:
    if response.status != 200:
        raise interpret(_error_in(await outbound.read(response)), response.status, outbound.retry_after(response))
    if response.content_type != "text/event-stream":  # some servers ignore `stream`, most of all to fail
        yield _parse(await outbound.read(response))
        return
    async with aclosing(outbound.events(response)) as events:
        async for _, data in events:
            if (data := data.strip()) == b"[DONE]":
                return
            if data:
                yield _parse(data)


def _parse(data: bytes) -> Chunk:
    try:
        return Chunk.model_validate_json(data)
    except ValidationError:
        raise AgentError(Fault.BAD_REPLY, f"not a chat completion: {outbound.quoted(data)}") from None


def _error_in(body: bytes) -> Any:
    try:
        parsed = json.loads(body)
    except (ValueError, RecursionError):
        return outbound.quoted(body)
    return parsed.get("error", parsed) if isinstance(parsed, dict) else parsed


def _raise_for_error(chunk: Chunk, response: aiohttp.ClientResponse) -> None:
    if chunk.error:
        raise interpret(chunk.error, retry_after=outbound.retry_after(response))
    for choice in chunk.choices or []:
        if choice.error or choice.finish_reason == "error":
            raise interpret(choice.error or "the model stopped with an error")
        if choice.finish_reason == "content_filter":
            raise Refusal(DECLINED, detail="finish_reason: content_filter")
        if choice.delta and choice.delta.refusal:
            raise Refusal(DECLINED, detail=choice.delta.refusal)
