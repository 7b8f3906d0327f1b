"""Turns an MCP tool's result into the value that an agent gets."""

import base64
import json
from contextlib import suppress
from typing import Any
from urllib.parse import unquote

from agents.files import File, WithFiles, decoded, mention
from agents.support import secrets
from agents.support.text import excerpt
from agents.tool_errors import ToolFailed, UnknownResult

_RESOURCE_BLOCKS = ("resource", "resource_link")
_TEXT_TYPES = ("text/", "application/json")


def read_result(server: str, result: dict[str, Any]) -> Any:
    """Return the structured content, with any text and resources that add to it, or else the text.

    Pictures and other binary content come with it as files.
    """
    blocks = result.get("content") or []
    readable = "content" in result and isinstance(blocks, list) and all(isinstance(each, dict) for each in blocks)
    files = []
    described = []
    for block in blocks if readable else ():
        file = _file_in(block)
        if file:
            files.append(file)
        described.append({"type": block["type"], "text": mention(file)} if file else block)
    value = _value_of(server, result, described, readable=readable)
    return WithFiles(value, files) if files else value


def _value_of(server: str, result: dict[str, Any], blocks: list[dict[str, Any]], *, readable: bool) -> Any:
    structured = result.get("structuredContent")
    text = "\n".join(_block_text(block) for block in blocks)
    if result.get("isError"):
        raise ToolFailed(excerpt(secrets.redact(text), 2000) or f"the MCP server {server} reported an error")
    if structured is None:
        if not readable:
            raise UnknownResult(f"the MCP server {server} gave a result that cannot be read. The tool may have run")
        return text

    value = structured
    if isinstance(structured, dict) and structured.keys() == {"result"}:  # how servers wrap what is not an object
        value = structured["result"]
    beside: dict[str, Any] = {}
    texts = [_block_text(block) for block in blocks if block.get("type") == "text"]
    if added := _not_repeating(texts, structured, value):
        beside["text"] = "\n".join(added)
    if resources := [_block_text(block) for block in blocks if block.get("type") in _RESOURCE_BLOCKS]:
        beside["resources"] = resources
    return {"result": value, **beside} if beside else value


def _not_repeating(texts: list[str], structured: Any, unwrapped: Any) -> list[str]:
    """Return the texts that say something which the structured content does not."""
    if isinstance(unwrapped, list) and len(unwrapped) == len(texts):  # servers give each item a block of its own
        texts = [text for text, item in zip(texts, unwrapped, strict=True) if not _spells(text, item)]
    fields = set()
    if isinstance(structured, dict):
        fields = {field for field in structured.values() if isinstance(field, str)}
    texts = [text for text in texts if text.strip() and text not in fields]
    return [text for text in texts if not _spells(text, structured, unwrapped)]


def _spells(text: str, *values: Any) -> bool:
    """Return whether the text is one of the values, as it stands or in JSON."""
    with suppress(ValueError, RecursionError):
        return text in values or json.loads(text) in values
    return False


def _file_in(block: dict[str, Any]) -> File | None:
    with suppress(ValueError):
        match block:
            case {"type": "image" | "audio", "data": str(data), "mimeType": str(media_type)}:
                return decoded("", media_type, data)
            case {"type": "resource", "resource": {"blob": str(data)} as resource}:
                media_type = str(resource.get("mimeType") or "")
                if not media_type.startswith(_TEXT_TYPES):
                    return decoded(unquote(str(resource.get("uri") or "")), media_type, data)
    return None


def _block_text(block: dict[str, Any]) -> str:
    kind = block.get("type")
    if kind == "resource" and isinstance(block.get("resource"), dict):
        return _resource_text(block["resource"])
    text = block.get("uri") if kind == "resource_link" else block.get("text")
    return text if isinstance(text, str) else f"[{kind}]"


def _resource_text(resource: dict[str, Any]) -> str:
    text = resource.get("text")
    if isinstance(text, str):
        return text
    media_type = str(resource.get("mimeType") or "binary")
    if media_type.startswith(_TEXT_TYPES):
        with suppress(KeyError, TypeError, ValueError):
            return base64.b64decode(resource["blob"]).decode()
    return f"[{media_type} resource: {resource.get('uri')}]"
