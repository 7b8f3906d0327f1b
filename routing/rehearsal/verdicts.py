"""This says what the gate would have made of a call. It asks only the gate's rules, which run and record nothing."""

from typing import Any

from routing.config.snapshot import Snapshot
from routing.gate.judge import CallOrigin, judge
from routing.marks import outside
from routing.marks.masking import Secrets, has_placeholder, placeholder_pattern
from routing.models.states import GateVerdict, WaitReason

CANNOT_TELL = "cannot_tell"

_MASKED = "The log has only a placeholder for one of its values."


class StandingPlaceholders(Secrets):
    """The request had the values that the log's placeholders stand for, so the gate must not miss them."""

    def placeholders_in(self, text: str) -> list[str]:
        return []


def verdict_on(snapshot: Snapshot, origin: CallOrigin, tool: str, args: Any) -> tuple[str, str]:
    """Return the verdict, and why in words."""
    is_masked = has_placeholder(args)
    judgement = judge(snapshot, origin, tool, _with_numbers(snapshot, tool, args) if is_masked else args)
    if is_masked and judgement.verdict in (GateVerdict.DENIED, GateVerdict.INVALID):
        return CANNOT_TELL, f"{_MASKED} With that, {judgement.message}."

    reasons = []
    if WaitReason.UNTRUSTED in judgement.because:
        read = ", ".join(map(outside.in_words, outside.sources_of(origin.marks)))
        reasons.append(f"The model had read {read}.")
    if WaitReason.INFERRED in judgement.because:
        reasons.append("The hub, and not the user, had chosen the agent.")
    if WaitReason.POLICY in judgement.because:
        reasons.append(f"The policy {judgement.policy} applies.")
    if judgement.message and not judgement.because:
        reasons.append(f"Refused: {judgement.message.rstrip('.')}.")
    if is_masked:
        reasons.append(_MASKED)
    return judgement.verdict.value, " ".join(reasons)


def _with_numbers(snapshot: Snapshot, tool: str, args: Any) -> Any:
    """Put a number in place of a placeholder where the tool takes one, as the gate puts the real one there."""
    if tool not in snapshot.tools or not isinstance(args, dict):
        return args
    filled = dict(args)
    for name, value in args.items():
        is_placeholder = isinstance(value, str) and placeholder_pattern().fullmatch(value)
        if is_placeholder and snapshot.tools[tool].takes_number(name):
            filled[name] = 0
    return filled
