"""Sends one request to an OpenAI-compatible provider, and streams its reply."""

import asyncio
import json
from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import Any

import aiohttp
import pydantic_core
from opentelemetry.trace import SpanKind

from agents.errors import AgentError, Fault, ProviderRefusal
from agents.kinds.llm import wire
from agents.kinds.llm.errors import interpret
from agents.kinds.llm.meter import Meter
from agents.kinds.llm.provider import Endpoint
from agents.kinds.llm.wire import Chunk, Delta, Json
from agents.net import outbound
from agents.support import telemetry
from agents.usage import Usage

_OUT_OF_TOKENS = ("length", "max_tokens", "model_length")
_BROKE_OFF = ("error", "insufficient_system_resource")


async def stream_completion(endpoint: Endpoint, body: Json, usage: Usage) -> AsyncGenerator[Delta]:
    """Yield the reply's deltas. What the call used is added to `usage`, however it ends."""
    url = endpoint.url("chat/completions")
    attributes = {telemetry.OPERATION: "chat", telemetry.PROVIDER: endpoint.name, telemetry.MODEL: body["model"]}
    meter = Meter(body)
    was_cut_off = True
    finish_reason = ""
    has_content = False
    with telemetry.leaf(f"chat {body['model']}", attributes, SpanKind.CLIENT) as step:
        try:
            async with (
                outbound.request("POST", url, endpoint.headers, body, step.span, repeatable=True) as response,
                aclosing(_chunks(response)) as chunks,
            ):
                meter.began = response.status == 200 and response.content_type == "text/event-stream"
                async for chunk in chunks:
                    meter.read(chunk)
                    _raise_for_error(chunk, response)
                    finish_reason = chunk.finish_reason or finish_reason
                    # A stream may end with the whole message again.
                    if chunk.delta and not (chunk.delta.whole and has_content):
                        has_content = has_content or chunk.delta.has_content
                        yield chunk.delta
                    if chunk.usage and wire.reasoning_tokens(chunk.usage):
                        yield Delta(reasoned_unseen=True)
            meter.ended, was_cut_off = True, False
        except asyncio.CancelledError:
            meter.began = True  # the provider has the prompt, even if it has yet to answer
            raise
        except AgentError as error:
            only_sign_off_lost = finish_reason and (error.fault is Fault.CONNECTION or isinstance(error, _NoSignOff))
            if not only_sign_off_lost:
                meter.began = has_content  # a provider that fails at once bills nothing
                step.fail(error.fault)
                raise
        finally:
            used = meter.usage(was_cut_off=was_cut_off)
            if not used.estimated:
                step.set_usage(used)
            usage.add_call(used)
    if finish_reason in _OUT_OF_TOKENS:
        raise AgentError(Fault.TRUNCATED, f"finish_reason: {finish_reason}")


class _NoSignOff(AgentError):
    def __init__(self) -> None:
        super().__init__(Fault.BAD_REPLY, "the stream stopped with neither a finish_reason nor [DONE]")


async def _chunks(response: aiohttp.ClientResponse) -> AsyncGenerator[Chunk]:
    if response.status != 200:
        body = await outbound.read(response)
        raise interpret(body.decode(errors="replace"), response.status, outbound.retry_after(response))
    if response.content_type != "text/event-stream":  # some servers ignore `stream`, most of all to fail
        yield _read_whole(await outbound.read(response, outbound.MAX_BYTES_WITH_FILES))
        return
    async with aclosing(outbound.events(response, outbound.MAX_BYTES_WITH_FILES)) as events:
        async for name, data in events:
            data = data.strip()
            if data == b"[DONE]":
                return
            if name == "error":
                raise interpret(data.decode(errors="replace"))
            # An event with a name of its own is a chunk only if it looks like one. Others are pings and the like.
            if data and (name == "message" or data.startswith(b"{")):
                yield _read(data, streamed=True)
    raise _NoSignOff


def _read_whole(data: bytes) -> Chunk:
    chunk = _read(data, streamed=False)
    if not (chunk.delta or chunk.error or chunk.finish_reason):
        raise _not_a_completion(data)
    return chunk


def _read(data: bytes, *, streamed: bool) -> Chunk:
    try:
        parsed = _parse_json(data)
        if isinstance(parsed, list) and len(parsed) == 1:  # as Gemini wraps an error
            parsed = parsed[0]
        return wire.read_chunk(parsed, streamed=streamed) if isinstance(parsed, dict) else Chunk()
    except (ValueError, RecursionError, wire.NotACompletion):
        raise _not_a_completion(data) from None


def _parse_json(data: bytes) -> Any:
    """Pydantic's parser is the faster. Python's also takes broken UTF-8, half a surrogate pair and deep nesting."""
    try:
        return pydantic_core.from_json(data)
    except ValueError:
        return json.loads(data.decode(errors="replace"))


def _not_a_completion(data: bytes) -> AgentError:
    return AgentError(Fault.BAD_REPLY, f"not a chat completion: {outbound.quoted(data)}")


def _raise_for_error(chunk: Chunk, response: aiohttp.ClientResponse) -> None:
    if chunk.error:
        raise interpret(chunk.error, retry_after=outbound.retry_after(response))
    if chunk.finish_reason in _BROKE_OFF:
        raise interpret(f"the model stopped with finish_reason: {chunk.finish_reason}")
    if chunk.finish_reason == "content_filter":
        raise ProviderRefusal("finish_reason: content_filter")
    if chunk.delta and chunk.delta.refusal:
        raise ProviderRefusal(chunk.delta.refusal)
