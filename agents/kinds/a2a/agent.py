"""Agents behind A2A's JSON-RPC binding."""

import asyncio
import hashlib
from collections.abc import AsyncGenerator, AsyncIterator, Mapping
from contextlib import aclosing

from agents.base import Agent, Progress, Turn
from agents.config import placeholders
from agents.errors import AgentError, EndedEarly, Fault, Refusal
from agents.files import File
from agents.kinds.a2a.answer import MAX_REMEMBERED_ARTIFACTS, A2AAnswer
from agents.kinds.a2a.card import find_endpoint, forget_endpoint
from agents.kinds.a2a.client import A2AClient, A2ARpcError
from agents.kinds.a2a.questions import NO_QUESTION
from agents.kinds.a2a.wire import A2AContent, A2APart, A2AResult, A2AState, A2ATaskEvent
from agents.kinds.base import AWAITS_ANSWER
from agents.net import outbound
from agents.support.usage_reports import take_report
from agents.usage import CallUsage

MAX_ID_CHARS = 500

# How servers answer when the task that a message continues has gone or ended.
_STALE_TASK_CODES = (-32001, -32004, -32602)
# An invalid request, an unknown method, an unsupported operation and an unsupported version.
_NOT_UNDERSTOOD_CODES = (-32600, -32601, -32004, -32009)


class A2AAgent(Agent):
    """Its context, and a task that waits for input, are kept in `turn.state`."""

    def __init__(self, agent_id: str, url: str, headers: Mapping[str, str]) -> None:
        super().__init__(agent_id)
        self._url = url
        self._headers = headers

    async def reply(self, turn: Turn) -> AsyncIterator[str | File | Progress]:
        """The message goes again only if the server turned it away unread, and only in a way that differs."""
        headers = placeholders.fill_all(self._headers, placeholders.values(self.id, turn))
        endpoint = await find_endpoint(self._url, headers)
        card_was_reread = False
        while True:
            delivery = _A2ADelivery(A2AClient(endpoint, headers), turn)
            try:
                async with aclosing(delivery.run()) as pieces:
                    async for piece in pieces:
                        yield piece
                return
            except AgentError as error:
                forget_endpoint(self._url)
                if delivery.accepted:
                    raise
                if "task" in turn.state and _has_code(error, _STALE_TASK_CODES):
                    _forget_task(turn)
                    continue
                if _was_misdirected(error) and not card_was_reread:
                    card_was_reread = True
                    current = await find_endpoint(self._url, headers)
                    if current != endpoint:
                        endpoint = current
                        continue
                if isinstance(error, A2ARpcError) or error.fault in (Fault.NOT_FOUND, Fault.REJECTED):
                    _forget_task(turn)  # it may be the cause, and would then fail every later turn too
                raise


def _has_code(error: AgentError, codes: tuple[int, ...]) -> bool:
    return isinstance(error, A2ARpcError) and error.code in codes


def _was_misdirected(error: AgentError) -> bool:
    """Whether the server has no such path or method, as when it has changed since its card was read."""
    return error.fault is Fault.NOT_FOUND or _has_code(error, _NOT_UNDERSTOOD_CODES)


def _forget_task(turn: Turn) -> None:
    turn.state.pop("task", None)
    turn.state.pop(AWAITS_ANSWER, None)
    turn.state.pop("artifacts", None)
    turn.state.pop("files", None)


class _A2ADelivery:
    """Sends a turn's message once, and follows the answer to its end."""

    def __init__(self, client: A2AClient, turn: Turn) -> None:
        self._client = client
        self._turn = turn
        self._continued_task: str = turn.state.get("task", "")
        self._answer = A2AAnswer(turn.state.get("artifacts", {}))
        # A digest of each file that the task has given. Every snapshot of it repeats them.
        self._given_files: list[str] = list(turn.state.get("files", []))
        self._running_task = ""
        self._ended = False
        # Whether the server has answered with anything but an error.
        self.accepted = False

    async def run(self) -> AsyncGenerator[str | File | Progress]:
        usage = CallUsage()
        try:
            async with aclosing(self._results()) as results:
                async for result in results:
                    for report in result.usage_reports():
                        take_report(usage, report)
                    files = [await self._new_file(part) for part in result.file_parts()]
                    yield self._take(result)
                    for file in filter(None, files):
                        yield file
                    if note := result.note():
                        yield Progress(note)
                    if self._ended:
                        return
            raise EndedEarly("the reply ended before its task did")
        finally:
            self._turn.usage.add_call(usage)
            if self._running_task:  # hanging up does not stop an A2A task
                await self._client.cancel(self._running_task)

    async def _results(self) -> AsyncGenerator[A2AResult]:
        """A continued task may first come back as it stood, with the question that was just answered.

        That is passed on only if nothing follows it.
        """
        held = None
        turn = self._turn
        sent = self._client.send(turn.text, turn.files, turn.state.get("context", ""), self._continued_task)
        async with aclosing(sent) as results:
            async for result in results:
                if not self.accepted:
                    self.accepted = True
                    _forget_task(self._turn)
                    if self._continued_task and result.task and result.task.status.state.waits_for_user:
                        held = result
                        continue
                held = None
                yield result
        if held:
            yield held

    async def _new_file(self, part: A2APart) -> File | None:
        file = await outbound.decode_file(part.filename, part.media_type, part.encoded_file)
        digest = (await asyncio.to_thread(hashlib.sha256, file.data)).hexdigest()[:16]
        if digest in self._given_files:
            return None
        self._given_files.append(digest)
        return file

    def _take(self, result: A2AResult) -> str:
        """The new text in `result`."""
        if result.event:
            return self._take_event(result.event)
        if not result.message or result.message.is_from_user:
            return ""
        self._keep_context(result.message.context_id)
        self._end()
        return self._answer.message(result.message)

    def _take_event(self, event: A2ATaskEvent) -> str:
        self._keep_context(event.context_id)
        task_id = (event.task_id or event.id)[:MAX_ID_CHARS] or self._running_task
        state = event.status.state
        if state is A2AState.WORKING:
            self._running_task = task_id
            return self._artifact_text(event)  # notes on progress are not the answer

        self._end()
        if state is A2AState.REJECTED:
            raise Refusal(detail=event.status.message.shown())
        if state in (A2AState.FAILED, A2AState.CANCELED):
            raise AgentError(Fault.UPSTREAM, f"TASK_STATE_{state.name}: {event.status.message.shown()}")
        text = self._artifact_text(event)
        text += self._answer.message(event.status.message)
        if self._answer.is_empty:
            text += self._answer.message(_last_resort(event))
        if state.waits_for_user:
            if self._answer.is_empty and not self._given_files:
                text += NO_QUESTION
            self._turn.state[AWAITS_ANSWER] = True
            self._turn.state["task"] = task_id
            self._turn.state["artifacts"] = self._answer.digests()
            self._turn.state["files"] = self._given_files[-MAX_REMEMBERED_ARTIFACTS:]
        return text

    def _artifact_text(self, event: A2ATaskEvent) -> str:
        if event.artifact and event.append:
            return self._answer.append(event.artifact)
        if event.artifact:
            return self._answer.replace(event.artifact)
        return self._answer.snapshot(event.artifacts)

    def _keep_context(self, context_id: str) -> None:
        if context_id:
            self._turn.state["context"] = context_id[:MAX_ID_CHARS]

    def _end(self) -> None:
        self._ended = True
        self._running_task = ""


def _last_resort(task: A2ATaskEvent) -> A2AContent:
    """The answer of a task with no new artifact and no message: the agent's last words, or else its last artifact."""
    if task.history and not task.history[-1].is_from_user:
        return task.history[-1]
    if task.artifacts:
        return task.artifacts[-1]
    return A2AContent()
