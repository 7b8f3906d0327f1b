"""The terminal's door."""

import asyncio
import json
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TextIO

from rich.console import Console

from agents.base import FALLBACK
from agents.support.text import excerpt
from hubsite.boot import tracing
from routing.classify.intent import Stage
from routing.hub import Hub
from routing.models.records import FileRecord
from routing.models.states import CallStatus
from routing.request.draft import DecisionDraft, PartDraft
from routing.request.events import Done, Interrupted, Routed, TextChunk, ToolUsed
from routing.request.request import Door, HubRequest

TERMINAL = Door("terminal", carries_files=True)

# A model's text must not be able to move the cursor or retitle the window. Unlike the log, a reply keeps
# the marks that right-to-left text needs.
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def printable(text: str) -> str:
    return _CONTROL.sub("", text)


@contextmanager
def local_hub() -> Iterator[tuple[asyncio.Runner, Hub]]:
    """A hub of this process's own, on the same database as any server."""
    tracing.configure()
    with asyncio.Runner() as runner:
        hub = Hub()
        runner.run(hub.start(as_server=False))
        try:
            yield runner, hub
        finally:
            runner.run(hub.close())


async def converse(hub: Hub, request: HubRequest, notes: TextIO) -> DecisionDraft:
    """Print the reply to stdout as it comes, and the routing lines to `notes`."""
    console = Console(file=notes, highlight=False, markup=False, emoji=False, soft_wrap=True)
    line_open = False

    def note(text: str, style: str) -> None:
        nonlocal line_open
        print(end="\n" if line_open else "", flush=True)
        line_open = False
        console.print(printable(text), style=style)

    try:
        async with hub.handle(request) as stream:
            async for event in stream:
                match event:
                    case Routed(part):
                        note(_routing_line(part), "dim")
                        speaker, spoke = part.intent.agent, False
                    case TextChunk(text, agent):
                        if agent not in (speaker, FALLBACK):
                            speaker = agent
                            note(f"→ {agent} answers instead", "yellow")
                        text = text if spoke else text.lstrip("\n")
                        spoke = True
                        print(printable(text), end="", flush=True)
                        line_open = not text.endswith("\n")
                    case ToolUsed(call) if call["status"] != CallStatus.RUNNING:
                        note(_call_line(call), "dim")
                    case Interrupted(message):
                        note(message, "red")
                    case Done(done):
                        draft = done
        for record in draft.returned_files:
            note(await _save(hub, record), "dim")
    finally:
        print(end="\n" if line_open else "", flush=True)
    return draft


async def _save(hub: Hub, record: FileRecord) -> str:
    """Save the file in a new folder, since an agent chose its name, and return a line that says where."""
    file = await hub.services.files.read(record.info())
    if not file:
        return f"{record.name} is no longer available"
    try:
        path = Path(tempfile.mkdtemp(prefix="agenthub-")) / file.name
        await asyncio.to_thread(path.write_bytes, file.data)
    except OSError as error:
        return f"{file.name} could not be saved: {error.strerror}"
    return f"Saved {path}"


def _call_line(call: dict[str, Any]) -> str:
    if call.get("consulted"):
        question = json.dumps(call["args"]["question"], ensure_ascii=False)
        return f"  consult {call['consulted']} {excerpt(question, 200)}: {call['status']}"
    return f"  {call['tool']} {excerpt(json.dumps(call['args']), 200)}: {call['status']}"


def _routing_line(part: PartDraft) -> str:
    intent = part.intent
    if intent.stage is Stage.HAND_OVER:
        return f"⇒ {intent.agent} · {intent.reason}"
    return f"→ {intent.agent} · {intent.confidence:.0%} · {intent.stage} · {part.route_ms:.0f} ms · {intent.reason}"
