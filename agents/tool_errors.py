class ToolError(Exception):
    """A call gave no result. The message says why, in words that a user or a model may read."""

    def __str__(self) -> str:
        return str(self.args[0]) if self.args else ""  # KeyError's own would put it in quotes


class UnknownTool(ToolError, KeyError):
    pass


class BadArguments(ToolError, ValueError):
    pass


class Denied(ToolError, PermissionError):
    """It is not granted, or a policy forbids it."""


class Declined(ToolError):
    """The tool raised `Refusal`, and so did nothing."""


class ToolFailed(ToolError):
    pass


class NotRun(ToolFailed):
    """The call never reached the tool."""


class ToolBusy(NotRun):
    """No thread came free for it."""


class UnknownResult(ToolFailed):
    """The call was cut off. It may or may not have had its effect."""


class ApprovalPending(BaseException):
    """Ends the turn until staff decide. Like a cancellation, it passes through `except Exception`."""
