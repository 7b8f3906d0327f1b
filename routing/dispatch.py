"""Gets one part of a message answered: by the chosen agent, or else down its chain of stand-ins."""

import asyncio
import logging
import time
from collections.abc import AsyncGenerator, Callable
from dataclasses import dataclass, replace

from agents import notices, telemetry
from agents.base import FALLBACK, Agent, Turn
from agents.errors import AgentError, Fault, Refusal, Unconfigured
from agents.instances import Instances
from agents.secrets import redact
from agents.silence import Silence
from agents.spec import AgentSpec
from agents.text import excerpt, storable
from routing.breaker.board import Breakers, Permit
from routing.breaker.rules import Result
from routing.classify.intent import Stage
from routing.events import Event, Interrupted, Text
from routing.outcome import Outcome
from routing.record import PART_SEPARATOR, Attempt, Part, Record
from routing.snapshot import Snapshot

MAX_REPLY_CHARS = 200_000
MAX_REPLY_SECONDS = 600
_PIECES_PER_BREATH = 64

logger = logging.getLogger(__name__)


@dataclass
class Dispatch:
    snapshot: Snapshot
    breakers: Breakers
    instances: Instances
    record: Record
    part: Part
    turn: Turn
    emit: Callable[[Event], None]

    async def run(self) -> None:
        chain = self.snapshot.chain(self.part.intent.agent)
        errors: list[AgentError | None] = []
        for agent in chain:
            try:
                if await self._attempt(agent):
                    self.part.outcome = self._outcome_of(agent)
                    return
                errors.append(None)
            except Refusal as refusal:
                self._end(Outcome.REFUSED, agent.name, storable(str(refusal)))
                return
            except AgentError as error:
                if self.part.pieces and error.fault is Fault.TRUNCATED:
                    self._end(self._outcome_of(agent), agent.name, notices.TRUNCATED)
                    return
                if self.part.pieces:
                    self._end(Outcome.FAILED, agent.name, notices.CUT_OFF)
                    return
                errors.append(error)
                if agent.side_effects and error.fault.may_have_acted:
                    self._end(Outcome.FAILED, FALLBACK, notices.may_have_acted(agent.name))
                    return
        self._give_up(chain, errors)

    async def _attempt(self, agent: AgentSpec) -> bool:
        """True if the agent answered and False if it was skipped. A failure is raised."""
        attempt = Attempt(agent.name)
        self.part.attempts.append(attempt)
        attributes = {
            telemetry.OPERATION: "invoke_agent",
            telemetry.AGENT: agent.name,
            telemetry.CONVERSATION: self.turn.conversation,
        }
        with telemetry.step(f"invoke_agent {agent.name}", attributes) as step:
            permit = await self.breakers.admit(agent) if agent.enabled else None
            if not permit:
                breaker = self.breakers.state(agent.name).status.replace("_", " ")
                attempt.result = "skipped"
                attempt.detail = f"its breaker is {breaker}" if agent.enabled else "it is disabled"
                step.set({"hub.skipped": attempt.detail})
                return False

            attempt.probe, result, started = permit.probe, Result(), time.perf_counter()
            try:
                await self._listen(agent, permit, replace(self.turn, usage=attempt.usage))
            except Refusal as refusal:
                attempt.result, attempt.detail = "refused", _loggable(refusal.detail or str(refusal))
                raise
            except AgentError as error:
                attempt.result, attempt.detail = error.fault.value, _loggable(str(error))
                if error.fault.counts:
                    result = Result(failed=True, retry_after=error.retry_after)
                    step.fail(error.fault)
                    logger.warning("%s failed (%s): %s", agent.name, attempt.result, attempt.detail)
                raise
            else:
                attempt.result, result = "answered", Result(failed=False)
                return True
            finally:
                attempt.ms = round((time.perf_counter() - started) * 1000, 2)
                step.set({"hub.result": attempt.result})
                await self.breakers.settle(agent, permit, result)

    async def _listen(self, spec: AgentSpec, permit: Permit, turn: Turn) -> None:
        """Pass on what the agent says. Whatever goes wrong comes out as a `Refusal` or an `AgentError`."""
        silence = Silence(spec.timeout)
        try:
            async with silence.watch(), self.instances.use(spec.name, self.snapshot.blueprints[spec.name]) as agent:
                await self._relay(agent, spec, permit, turn, silence)
        except (Refusal, AgentError):
            raise
        except (Exception, SystemExit, asyncio.CancelledError) as error:
            if _cancelling():
                raise asyncio.CancelledError from error
            if silence.expired:
                raise AgentError(Fault.TIMEOUT, f"silent for {spec.timeout:g} s") from error
            logger.exception("%s raised an exception", spec.name)
            raise AgentError(Fault.CRASH, f"{type(error).__name__}: {error}") from error
        if not self.part.pieces:
            raise AgentError(Fault.BAD_REPLY, "the reply was empty")

    async def _relay(self, agent: Agent, spec: AgentSpec, permit: Permit, turn: Turn, silence: Silence) -> None:
        clock = asyncio.get_running_loop().time
        started, size, count = clock(), 0, 0
        pieces = agent.reply(turn)
        if asyncio.iscoroutine(pieces):
            pieces.close()
            raise AgentError(Fault.BAD_REPLY, "reply() must yield its text, not return it")
        try:
            async for piece in pieces:
                if _cancelling():  # the agent swallowed it
                    raise asyncio.CancelledError
                if not isinstance(piece, str):
                    raise AgentError(Fault.BAD_REPLY, f"the agent gave {type(piece).__name__}, not text")
                if (size := size + len(piece)) > MAX_REPLY_CHARS:
                    raise AgentError(Fault.BAD_REPLY, f"the reply is longer than {MAX_REPLY_CHARS:,} characters")
                if clock() - started > max(MAX_REPLY_SECONDS, spec.timeout):
                    raise AgentError(Fault.TIMEOUT, f"still going after {clock() - started:.0f} s")
                # Leading white space is not yet an answer, and must not rule out a stand-in.
                if piece if self.part.pieces else piece.strip():
                    self._say(spec.name, storable(piece))
                if permit.probe and clock() - started > spec.timeout:
                    await self.breakers.settle(spec, permit, Result(failed=False))
                if (count := count + 1) % _PIECES_PER_BREATH == 0:
                    await asyncio.sleep(0)  # an agent that never awaits must not hold the event loop
                silence.reset()
        finally:
            if isinstance(pieces, AsyncGenerator):
                await pieces.aclose()

    def _say(self, agent: str, text: str) -> None:
        self.record.first_text_ms = self.record.first_text_ms or self.record.timeline.ms()
        # A door that joins every `Text` gets the same response as one that waits for `Done`.
        separator = PART_SEPARATOR if not self.part.pieces and self.record.response else ""
        self.part.agent = agent
        self.part.pieces.append(text)
        self.emit(Text(separator + text, agent))

    def _end(self, outcome: Outcome, agent: str, notice: str) -> None:
        self.part.outcome = outcome
        if self.part.pieces:
            self.part.error = notice
            self.emit(Interrupted(notice))
        else:
            self._say(agent, notice)

    def _outcome_of(self, agent: AgentSpec) -> Outcome:
        intent = self.part.intent
        if agent.name != intent.agent:
            return Outcome.REROUTED
        return Outcome.UNMATCHED if agent.name == FALLBACK and intent.stage is not Stage.NAMED else Outcome.ANSWERED

    def _give_up(self, chain: list[AgentSpec], errors: list[AgentError | None]) -> None:
        """The chosen agent's own trouble is the one to report, whatever became of its stand-ins."""
        chosen, error = chain[0].name, errors[0]
        if isinstance(error, Unconfigured):
            self._end(Outcome.UNCONFIGURED, FALLBACK, notices.unconfigured(chosen, error.setting))
        elif error and error.fault is Fault.TOO_LONG:
            self._end(Outcome.REFUSED, FALLBACK, notices.TOO_LONG)
        else:
            self.part.retry_after = min(
                max(self.breakers.wait(agent.name), round(error.retry_after) if error else 0)
                for agent, error in zip(chain, errors, strict=True)
                if agent is chain[0] or (agent.enabled and (not error or error.fault.counts))
            )
            if self.part.intent.stage is Stage.NAMED:  # the caller gets an error and not a reply
                self.part.outcome, self.part.error = Outcome.UNAVAILABLE, f"{chosen} can't answer right now."
            else:
                self._end(Outcome.UNAVAILABLE, FALLBACK, notices.unavailable(chosen))


def _cancelling() -> bool:
    task = asyncio.current_task()
    return bool(task and task.cancelling())


def _loggable(detail: str) -> str:
    return excerpt(storable(redact(detail)), 500)
