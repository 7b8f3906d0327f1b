"""What the agents that change things have in common."""

import re
from collections.abc import AsyncIterator

from agents import Agent, Refusal, ToolError, Turn
from agents.base import ApprovalResult, PendingCall
from agents.tool_errors import Denied, UnknownResult

_UNKNOWN = "The call was cut off, so I can't tell whether it took effect. Please check before asking again."
_NOT_DONE = {
    "rejected": "{who} rejected the request to {what}, so nothing was changed.",
    "withdrawn": "You withdrew the request to {what}, so nothing was changed.",
    "expired": "The request to {what} expired before it was decided, so nothing was changed.",
    "unknown": "{who} approved the request to {what}. " + _UNKNOWN,
    "failed": "{who} approved the request to {what}, but it failed.",
}
_REPORT = re.compile(r".+? (approved it\.|(approved|rejected) the request to )")


class ActingAgent(Agent):
    """Replies in paragraphs, each sent as soon as it is true, so that a later failure cannot hide what was done."""

    def answer(self, turn: Turn, last_reply: str) -> AsyncIterator[str]:
        """`last_reply` is this agent's own, and empty if it had no part in the last reply."""
        raise NotImplementedError

    def resume(self, turn: Turn, approval: ApprovalResult) -> AsyncIterator[str]:
        """Report a call that was approved and that succeeded."""
        raise NotImplementedError

    def left_undone(self, turn: Turn, approval: ApprovalResult) -> str:
        """Says so if more was to follow a call that did not succeed."""
        return ""

    def describe(self, call: ApprovalResult | PendingCall) -> str:
        """Completes "the request to ..."."""
        return call.tool.replace("_", " ")

    def waiting(self, turn: Turn) -> str:
        """Says which of this agent's calls are waiting, if any are."""
        requests = [f"the request to {self.describe(call)}" for call in turn.pending if call.agent == self.id]
        if not requests:
            return ""
        listed = "; ".join(requests)
        return f"Still waiting for approval: {listed}. If you no longer want that, withdraw it on its card."

    async def reply(self, turn: Turn) -> AsyncIterator[str]:
        approval = turn.approval
        if approval and approval.status != "succeeded":
            yield f"{self._not_done(approval)} {self.left_undone(turn, approval)}".strip()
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

    def _not_done(self, approval: ApprovalResult) -> str:
        template = _NOT_DONE.get(approval.status, "The request to {what} was not carried out.")
        who = "You" if approval.effect == "confirm" else approval.decided_by
        told = template.format(who=who, what=self.describe(approval))
        if approval.reason:
            return f"{told} The reason: {approval.reason}"
        if approval.status in ("refused", "declined", "failed"):
            return f"{told} {_sentence(approval.error)}".strip()
        return told

    def _last(self, turn: Turn) -> str:
        """Several agents may have answered the last message, each its own part."""
        for message in reversed(turn.history):
            if message.role == "user":
                break
            if message.agent in (self.id, ""):  # a client's own history names no agents
                return message.text.strip()
        return ""


def approved(approval: ApprovalResult) -> str:
    """How a report opens. The asker's own yes needs no mention."""
    return "" if approval.effect == "confirm" else f"{approval.decided_by} approved it. "


def reports_decision(reply: str) -> bool:
    """Return whether the reply opens by saying that someone approved or rejected a call."""
    return bool(_REPORT.match(reply[:300]))


def _sentence(text: str) -> str:
    return text and text[0].upper() + text[1:] + ("" if text.endswith((".", "?", "!")) else ".")
