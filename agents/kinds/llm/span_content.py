"""This describes a call to a model for its span, in the shapes of OpenTelemetry's GenAI conventions."""

import functools
import json
from collections.abc import Sequence
from typing import Any
from urllib.parse import urlsplit

from agents.config.apis import Api
from agents.files import File
from agents.kinds.llm.report import ModelCallReport
from agents.kinds.llm.transcript import FunctionCall, FunctionResult, Json, Part, Text, Transcript
from agents.kinds.llm.wires.base import Delta
from agents.support import telemetry
from agents.support.text import jsonable

_PROVIDERS_BY_DOMAIN = {
    "openai.com": "openai",
    "anthropic.com": "anthropic",
    "openai.azure.com": "azure.ai.openai",
    "generativelanguage.googleapis.com": "gcp.gemini",
    "openrouter.ai": "openrouter",
    "mistral.ai": "mistral_ai",
    "groq.com": "groq",
    "deepseek.com": "deepseek",
    "x.ai": "x_ai",
}
_FINISH_REASONS = {"truncated": "length", "refused": "content_filter"}


@functools.lru_cache
def provider_name(base_url: str, api: Api) -> str:
    """Return the conventions' name for the provider. An unknown host goes by the maker of the API that it speaks."""
    host = f".{urlsplit(base_url).hostname}"
    for domain, name in _PROVIDERS_BY_DOMAIN.items():
        if host.endswith(f".{domain}"):
            return name
    return "anthropic" if api == "messages" else "openai"


class ChatContent:
    """This is the content of one `chat` span. It is not masked, and has neither reasoning nor the bytes of files."""

    def __init__(self, transcript: Transcript, report: ModelCallReport) -> None:
        self._transcript = transcript
        self._report = report
        self._parameters = report.parameters
        # The newest delta of the reply, if one has begun.
        self.last: Delta | None = None

    def __call__(self) -> dict[str, Any]:
        transcript = self._transcript
        content: dict[str, Any] = {
            telemetry.INPUT: [{"role": each.role, "parts": _parts(each.parts)} for each in transcript.messages]
        }
        if transcript.system:
            content[telemetry.SYSTEM] = [telemetry.text_part(transcript.system)]
        if transcript.tools:
            content[telemetry.TOOL_DEFINITIONS] = [
                {"type": "function", "name": each.name, "description": each.description, "parameters": each.schema}
                for each in transcript.tools
            ]
        for name, attribute in telemetry.PARAMETERS.items():
            value = self._parameters.get(name)
            if isinstance(value, int | float) and abs(value) < 2**63:
                content[attribute] = value
        if self.last:
            content[telemetry.OUTPUT] = [self._output(self.last)]
        return content

    def _output(self, last: Delta) -> Json:
        calls = [part for part in last.parts if isinstance(part, FunctionCall)]
        reason = "tool_call" if calls else "stop"
        if self._report.error:
            reason = _FINISH_REASONS.get(self._report.error, "error")
        return {"role": "assistant", "parts": _parts([Text(self._report.text), *calls]), "finish_reason": reason}


def _parts(parts: Sequence[Part]) -> list[Json]:
    described: list[Json] = []
    for part in parts:
        if isinstance(part, Text) and part.text:
            described.append(telemetry.text_part(part.text))
        elif isinstance(part, FunctionCall):
            described.append({"type": "tool_call", "id": part.id, "name": part.name, "arguments": _plain(part.args)})
        elif isinstance(part, FunctionResult):
            described.append({"type": "tool_call_response", "id": part.call_id, "response": _parsed(part.text)})
        elif isinstance(part, File):
            modality = part.media_type.partition("/")[0]
            described.append({"type": "file", "modality": modality, "mime_type": part.media_type, "file_id": part.name})
    return described


def _parsed(text: str) -> Any:
    """Return a result as its value, since JSON's escapes could hide a secret from masking."""
    try:
        return _plain(json.loads(text))
    except (ValueError, RecursionError):
        return text


def _plain(value: Any) -> Any:
    try:
        return jsonable(value)
    except ValueError:
        return "[a value that JSON cannot hold]"
