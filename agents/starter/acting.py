"""What the agents that change things have in common."""

from collections.abc import AsyncIterator

from agents import Agent, Refusal, ToolError, Turn
from agents.base import ApprovalResult
from agents.tool_errors import Denied, UnknownResult

_UNKNOWN = "The call was cut off, so I can't tell whether it took effect. Please check before asking again."
_NOT_DONE = {
    "rejected": "Staff rejected the request to {what}, so nothing was changed.",
    "expired": "The request to {what} expired before staff decided, so nothing was changed.",
    "unknown": "Staff approved the request to {what}. " + _UNKNOWN,
    "failed": "Staff approved the request to {what}, but it failed.",
}


class ActingAgent(Agent):
    """Replies in paragraphs, each sent as soon as it is true, so that a later failure cannot hide what was done."""

    def answer(self, turn: Turn, last_reply: str) -> AsyncIterator[str]:
        """`last_reply` is this agent's own, and empty if another has spoken since."""
        raise NotImplementedError

    def resume(self, turn: Turn, approval: ApprovalResult) -> AsyncIterator[str]:
        """Report a call that staff approved and that succeeded."""
        raise NotImplementedError

    def describe(self, approval: ApprovalResult) -> str:
        """Completes "the request to ..."."""
        return approval.tool.replace("_", " ")

    async def reply(self, turn: Turn) -> AsyncIterator[str]:
        approval = turn.approval
        if approval and approval.status != "succeeded":
            told = _NOT_DONE.get(approval.status, "The request to {what} was not carried out.")
            reason = _sentence(approval.error) if approval.status in ("refused", "declined", "failed") else ""
            yield f"{told.format(what=self.describe(approval))} {reason}".strip()
            return
        gap = ""
        try:
            async for paragraph in self.resume(turn, approval) if approval else self.answer(turn, self._last(turn)):
                yield gap + paragraph
                gap = "\n\n"
        except Denied as error:
            raise Refusal(f"I'm not allowed to do that. {_sentence(str(error))}") from error
        except UnknownResult:
            yield gap + _UNKNOWN
        except ToolError as error:
            yield gap + _sentence(str(error))

    def _last(self, turn: Turn) -> str:
        last = turn.history[-1] if turn.history else None
        return last.text.strip() if last and last.role == "assistant" and last.agent == self.id else ""


def _sentence(text: str) -> str:
    return text and text[0].upper() + text[1:] + ("" if text.endswith((".", "?", "!")) else ".")
