"""This sends one request to a provider, and streams its reply."""

import asyncio
import json
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing
from typing import Any

import aiohttp
import pydantic_core
from opentelemetry.trace import SpanKind

from agents.config.apis import PATHS
from agents.errors import AgentError, Fault
from agents.kinds.llm.errors import ProviderError, interpret, interpret_typed
from agents.kinds.llm.meter import Meter
from agents.kinds.llm.provider import Endpoint
from agents.kinds.llm.span_content import provider_name
from agents.kinds.llm.transcript import Json
from agents.kinds.llm.wires.base import Delta, NotAReply, ReplyReader
from agents.net import outbound
from agents.support import telemetry
from agents.usage import Usage


async def stream_reply(
    endpoint: Endpoint, body: Json, usage: Usage, content: telemetry.Content | None = None
) -> AsyncGenerator[Delta]:
    """Yield the reply's deltas. What the call used is added to `usage`, however it ends."""
    url = endpoint.url(PATHS[endpoint.api])
    attributes = {
        telemetry.OPERATION: "chat",
        telemetry.PROVIDER: provider_name(endpoint.base_url, endpoint.api),
        telemetry.MODEL: body["model"],
        "hub.provider": endpoint.name,
    }
    reader = endpoint.wire.reader()
    meter = Meter(body, reader)
    was_cut_off = True
    with telemetry.leaf(f"chat {body['model']}", attributes, SpanKind.CLIENT) as step:
        if content:
            step.capture(content)
        try:
            async with (
                outbound.request("POST", url, endpoint.headers, body, step.span, repeatable=True) as response,
                aclosing(_deltas(response, reader)) as deltas,
            ):
                meter.began = response.status == 200 and response.content_type == "text/event-stream"
                async for delta in deltas:
                    meter.count(delta)
                    yield delta
            meter.ended, was_cut_off = True, False
        except asyncio.CancelledError:
            meter.began = True  # the provider has the prompt, even if it has yet to answer
            raise
        except AgentError as error:
            only_sign_off_lost = reader.stop_reason and (
                error.fault is Fault.CONNECTION or isinstance(error, _NoSignOff)
            )
            if not only_sign_off_lost:
                meter.began = meter.has_content  # a provider that fails at once bills nothing
                step.fail(error.fault)
                raise
        finally:
            used = meter.usage(was_cut_off=was_cut_off)
            if not used.estimated:
                step.set_usage(used)
            usage.add_call(used)
    yield reader.end()
    if reader.is_out_of_tokens:
        raise AgentError(Fault.TRUNCATED, f"the model stopped with: {reader.stop_reason}")


class _NoSignOff(AgentError):
    def __init__(self) -> None:
        super().__init__(Fault.BAD_REPLY, "the stream stopped before the provider said that the reply was complete")


async def _deltas(response: aiohttp.ClientResponse, reader: ReplyReader) -> AsyncGenerator[Delta]:
    if response.status != 200:
        body = await outbound.read(response)
        raise interpret(body.decode(errors="replace"), response.status, outbound.retry_after(response))
    if response.content_type == "text/event-stream":
        events = outbound.events(response, outbound.MAX_BYTES_WITH_FILES)
    else:  # some servers ignore `stream`, most of all to fail, and some do not say that they are streaming
        whole = await outbound.read(response, outbound.MAX_BYTES_WITH_FILES)
        if not whole.lstrip().startswith((b"event:", b"data:", b":")):
            yield _read(reader.read_whole, whole, response) or Delta()
            return
        events = outbound.events_in(whole)
    async with aclosing(events):
        async for name, data in events:
            data = data.strip()
            if data == b"[DONE]":
                return
            if name == "error":
                raise interpret_typed(data.decode(errors="replace"))
            # An event with a name of its own is read only if it looks like JSON. Others are pings and the like.
            is_readable = data and (name == "message" or data.startswith(b"{"))
            delta = _read(reader.read_event, data, response) if is_readable else None
            if delta:
                yield delta
            if reader.has_signed_off:
                return
    raise _NoSignOff


def _read(read: Callable[[Json], Delta | None], data: bytes, response: aiohttp.ClientResponse) -> Delta | None:
    try:
        parsed = _parse_json(data)
        if isinstance(parsed, list) and len(parsed) == 1:  # as Gemini wraps an error
            parsed = parsed[0]
        return read(parsed if isinstance(parsed, dict) else {})
    except ProviderError as error:
        error.retry_after = outbound.retry_after(response)
        raise
    except (ValueError, RecursionError, NotAReply):
        raise AgentError(Fault.BAD_REPLY, f"not a model's reply: {outbound.quoted(data)}") from None


def _parse_json(data: bytes) -> Any:
    """Pydantic's parser is the faster. Python's also takes broken UTF-8, half a surrogate pair and deep nesting."""
    try:
        return pydantic_core.from_json(data)
    except ValueError:
        return json.loads(data.decode(errors="replace"))
