"""Tries an agent out with a real call of the hub's own, and says what was seen or what to mend."""

from collections.abc import Awaitable
from dataclasses import dataclass

from agents.errors import AgentError, Fault, Refusal, Unconfigured
from agents.kinds.base import TrialResult
from agents.support.idle_timeout import IdleTimeout
from agents.support.secrets import loggable

TRIAL_SECONDS = 30


@dataclass(frozen=True)
class TrialFinding:
    """The outcome of a trial. It is not private: the trial's request held no caller's text."""

    # What was seen to work, or else the cause of the failure.
    text: str
    fault: Fault | None = None
    # Whether it was seen to answer.
    answered: bool = False
    # The setting that it lacks.
    setting: str = ""
    warning: str = ""

    @property
    def needs_operator(self) -> bool:
        """A rejection cannot be a caller's doing here, so it too will last."""
        return bool(self.fault and (self.fault.is_permanent or self.fault.is_ambiguous))


async def run_trial(trial: Awaitable[TrialResult], seconds: float = TRIAL_SECONDS) -> TrialFinding:
    try:
        async with IdleTimeout(seconds).watch():
            result = await trial
    except TimeoutError:
        return TrialFinding(f"no answer in {seconds:g} s", Fault.TIMEOUT)
    except Unconfigured as error:
        return TrialFinding(loggable(str(error)), error.fault, setting=error.setting)
    except AgentError as error:
        return TrialFinding(loggable(str(error)), error.fault)
    except Refusal as refusal:  # the test message is harmless, so refusing it is a fault
        return TrialFinding(loggable(refusal.detail or str(refusal)), Fault.REJECTED)
    except Exception as error:
        return TrialFinding(loggable(f"{type(error).__name__}: {error}"), Fault.CRASH)
    return TrialFinding(result.seen, answered=result.answered, warning=result.warning)
