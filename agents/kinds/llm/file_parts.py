"""Files as the content parts of a chat completion. Providers take those only in a user's message."""

from collections.abc import Sequence
from dataclasses import replace

from agents.base import Message
from agents.files import File, mention
from agents.kinds.llm.wire import Json
from agents.net.payload import Base64


def content_of(text: str, files: Sequence[File]) -> str | list[Json]:
    if not files:
        return text
    return [*_as_parts(text), *map(_file_part, files)]


def joined(first: str | list[Json], second: str | list[Json]) -> str | list[Json]:
    if isinstance(first, str) and isinstance(second, str):
        return f"{first}\n\n{second}"
    return [*_as_parts(first), *_as_parts(second)]


def with_files_from_users(conversation: Sequence[Message]) -> list[Message]:
    """A reply only mentions its files, which the user's next message then brings."""
    moved = []
    waiting: list[File] = []
    for message in conversation:
        if message.role == "assistant" and message.files:
            waiting += message.files
            text = "\n".join([message.text, *map(mention, message.files)]).strip()
            message = replace(message, text=text, files=())
        elif message.role == "user" and waiting:
            message = replace(message, files=[*waiting, *message.files])
            waiting = []
        moved.append(message)
    return moved


def show_tool_files(files: Sequence[File]) -> list[Json]:
    if not files:
        return []
    return [{"role": "user", "content": content_of("The tools returned these files. The user has them too.", files)}]


def _as_parts(content: str | list[Json]) -> list[Json]:
    if isinstance(content, list):
        return content
    return [{"type": "text", "text": content}] if content else []


def _file_part(file: File) -> Json:
    url = Base64(file.data, prefix=f"data:{file.media_type};base64,")
    if file.media_type.startswith("image/"):
        return {"type": "image_url", "image_url": {"url": url}}
    return {"type": "file", "file": {"filename": file.name, "file_data": url}}
