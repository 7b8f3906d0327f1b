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


class NotConnected(NotRun):
    """It needs an account at an MCP server, and has none that works."""

    def __init__(self, server: str) -> None:
        super().__init__(f"your account at {server} is not connected")


class ToolBusy(NotRun):
    """No thread came free for it."""


class UnknownResult(ToolFailed):
    """The call was cut off. It may or may not have had its effect."""


class ApprovalPending(BaseException):
    """Ends the turn until a person decides. Like a cancellation, it passes through `except Exception`."""
