"""These are the hub's own words, to a caller or to an agent. They never quote an upstream."""

import json
from collections.abc import Sequence
from typing import Any

from django.conf import settings

from agents.base import FALLBACK, TASK
from agents.files import FileInfo
from agents.support.text import excerpt
from routing.gate import explanation
from routing.gate.connections import link_for
from routing.models import Approval, ToolCall
from routing.models.approval import argument_rows, spelt_out
from routing.models.records import FileRecord
from routing.models.states import CallStatus, GateVerdict, WaitReason

MAX_SHOWN_CHARS = 1500

CUT_OFF = "The reply was cut off before it was finished. Please try again."
ALREADY_RETRIED = "The conversation has moved on, so that message was not answered again."
CALL_FORGOTTEN = "The hub has no record of what led to this tool's result. Send the whole conversation with it."
TOO_LATE = "That was decided just now, so it can no longer be withdrawn."
TRUNCATED = "The reply stops here because the model reached its length limit."
RESTARTING = "The reply was cut off because the hub is restarting. Please try again."
BAD_PARAMETERS = "The model gave no answer with these sampling parameters. If they are right, tell an operator."
TOO_LONG = "That message is too long for this agent's model. Please shorten it and try again."
NOTHING_TO_CONTINUE = "\n\n[That reply is complete. Send a new message to go on.]"
FILES_NOT_STORED = "The hub could not store your files, so nothing was done. Please try again later, or without them."

_CARRY_ON = "No call that was to follow it has run: do the rest of the user's request now, or say that it is not done."
_STOP = "Do not try it again unless asked to. Say what else of the user's request is not done."


def files_not_accepted(agent: str, files: Sequence[FileInfo], takers: Sequence[str], *, can_retry: bool) -> str:
    if agent == FALLBACK and not takers:
        return f"No agent here can take {_files(files)}. Please send your message again in text alone."
    notice = f"`{agent}` would answer this, but it can't take {_files(files)}. Please send it again in text alone"
    if not takers:
        return f"{notice}."
    notice = f"{notice}, or choose {_any_of(takers)}, which can."
    return f"{notice} Then press Retry." if can_retry else notice


def going_on_without(agents: Sequence[str], files: Sequence[FileInfo], takers: Sequence[str]) -> str:
    them = "it" if len(files) == 1 else "them"
    if not takers:
        return f"No agent here can take {_files(files)}, so this reply goes on without {them}."
    who = " and ".join(f"`{name}`" for name in agents)
    return (
        f"{who} can't take {_files(files)}, so this reply goes on without {them}. "
        f"To use {them}, choose {_any_of(takers)}, which can."
    )


def files_went_elsewhere(best: str, files: Sequence[FileInfo], chosen: str) -> str:
    return f"`{best}` can't take {_files(files)}, so `{chosen}` answers."


def file_left_out(name: str, why: str) -> str:
    return f"{_code(name)} was left out, because {why}."


def file_link(file: FileRecord) -> str:
    return f"[{_code(file.name or 'file')}]({settings.HUB_SERVED_URL}{file.url})"


def with_links(text: str, files: Sequence[FileRecord]) -> str:
    if not files:
        return text
    links = "\n".join(map(file_link, files))
    return f"{text}\n\n{links}".lstrip()


def unavailable(agent: str) -> str:
    return f"`{agent}` would answer this, but it can't right now. Please try again shortly."


def needs_operator(agent: str) -> str:
    return f"`{agent}` would answer this, but it is out of order until an operator sees to it."


def rejected(agent: str) -> str:
    return f"`{agent}` could not take this message. If that happens with other messages too, tell an operator."


def may_have_acted(agent: str) -> str:
    return f"`{agent}` failed while working on this and may have done part of it. Please check before trying again."


def already_ran(tools: list[str]) -> str:
    return f" By then {', '.join(dict.fromkeys(tools))} had already run." if tools else ""


def unconfigured(agent: str, setting: str) -> str:
    if setting == "OPENROUTER_API_KEY":
        return (
            f"`{agent}` would answer this, but it needs a language model and none is set up. To enable it, set "
            "`OPENROUTER_API_KEY`, or `HUB_LLM_BASE_URL` for any other provider, and restart the hub."
        )
    if setting == "HUB_PLUGINS":
        return f"`{agent}` would answer this, but its code is not loaded. List it in `HUB_PLUGINS` and restart the hub."
    return f"`{agent}` would answer this, but it is not set up. To enable it, set `{setting}` and restart the hub."


def awaiting_approval(calls: Sequence[ToolCall]) -> str:
    who = ", and ".join(dict.fromkeys(call.who_decides for call in calls))
    if all(call.joined for call in calls):
        return f"The same request is already waiting for {who}, so I have not made a second one."
    return f"This needs approval from {who}. I'll carry on as soon as they have decided."


def waiting(calls: Sequence[ToolCall], *, has_cards: bool = False) -> str:
    for_staff = [call for call in calls if call.verdict != GateVerdict.UNCONFIRMED]
    paragraphs = []
    if for_staff:
        paragraphs.append(awaiting_approval(for_staff))
    paragraphs += [_question(call.approval, has_cards) for call in calls if call.verdict == GateVerdict.UNCONFIRMED]
    return "\n\n".join(paragraphs)


def _question(approval: Approval, has_card: bool) -> str:
    """Ask for a yes. A client with no card has only this, so it then says all that the card would."""
    sentences = []
    if WaitReason.UNTRUSTED in approval.because and not has_card:
        sentences.append(explanation.warning(approval))
        sentences += [f"{_code(value)} {where}" for value, where in explanation.origins(approval, for_asker=True)]
    if explanation.secrets_sent(approval) and not has_card:
        sentences.append("This call sends a secret: the tool gets the real value.")
    if approval.duplicate_of and not has_card:
        sentences.append("Possible duplicate: the same call has recently been made or asked for.")
    opening = "Please" if approval.because == [WaitReason.POLICY] else "I'm not sure that you asked for this, so please"
    args = explanation.shown_args(approval)
    action = f"run {_described(approval.call.tool, args)}"
    if approval.call.consulted and args:  # an unlogged call loses its arguments once it is settled
        question = _code(spelt_out(args["question"]))
        action = f"send {question} to `{approval.call.consulted}`, which runs outside the hub"
    return " ".join([*sentences, f"{opening} confirm: {action}? (yes or no)"])


def not_handed_over(obstacle: str) -> str:
    return f"This is a matter for another agent, but I can't pass it on, because {obstacle}."


def for_another_client(call: ToolCall) -> str:
    return f"{_call(call)} is confirmed. The app that brought that tool is to run it."


def takes_no_results(agent: str) -> str:
    return f"`{agent}` did not make that call, and cannot go on from a tool's result. Send it a message."


def file_unread(name: str) -> str:
    return f"The model cannot read {_code(name)}, so I have gone on without it."


def declined(call: ToolCall) -> str:
    return f"All right, I have not run {_call(call)}, nor anything that was to follow it."


def withdrawn(approvals: Sequence[Approval]) -> str:
    return "\n\n".join(f"Withdrawn: {_call(approval.call)}. It will not run." for approval in approvals)


def not_confirmed(call: ToolCall) -> str:
    return f"Not confirmed, so I have not run {_call(call)}, nor anything that was to follow it."


def news(approval: Approval, reply: str, dropped: Sequence[Approval]) -> str:
    """Return the agent's report, less any request for a confirmation that has been dropped, and the tool's files."""
    text = reply
    for each in dropped:
        text = text.replace(waiting([each.call]), "")
    return with_links(text.strip() or result_of(approval), approval.call.files)


def result_of(approval: Approval) -> str:
    """Tell the asker what became of a call, for when its agent cannot."""
    call = approval.call
    if call.status == CallStatus.SUCCEEDED:
        return f"{_call(call)} was approved by {approval.decided_by}, and has run."
    return f"{_call(call)} did not succeed: {_code(call.error)}."


def told_to_agent(approval: Approval) -> str:
    """Tell an agent what became of its call. This is the message of the turn in which it carries on."""
    call = approval.call
    what = f"The call to {call.tool} with {excerpt(json.dumps(call.args, ensure_ascii=False), 2000)}"
    if call.status == CallStatus.CONFIRMED:
        return f"{what} was confirmed by {approval.decided_by}."
    if call.status == CallStatus.SUCCEEDED:
        result = json.dumps(call.result, ensure_ascii=False)[:60_000]
        return f"{what} was approved by {approval.decided_by} and has run. {_CARRY_ON} Its result: {result}"
    return f"{what} did not succeed ({call.status}): {call.error[:2000]}. {_STOP}"


def needs_account(call: ToolCall) -> str:
    return f"[Connect your account at {call.server}]({link_for(call.id)}) to go on."


def needs_person(call: ToolCall) -> str:
    reason = call.error or f"{call.server} works only with a person's own account"
    return f"{_code(call.tool)} was not run: {reason}."


def has_connected(call: ToolCall) -> str:
    """Return the message that a click on "Go on" sends, when the first one cannot be answered again."""
    return f"I have connected my account at {call.server}. Please go on with what is not yet done."


def cannot_carry_on(approval: Approval, limit: str) -> str:
    return f"{result_of(approval)} Anything else that you asked for is not done. {limit}"


def unpriced(agent: str) -> str:
    where = "on an agent with the default model" if agent == TASK else "on it"
    return (
        f"`{agent}` reports no cost and has no `price`, so your budget cannot count it. "
        f"Ask an operator to set a `price` {where}, which may be 0."
    )


def _any_of(agents: Sequence[str]) -> str:
    return " or ".join(f"`{name}`" for name in agents[:3])


def _files(files: Sequence[FileInfo]) -> str:
    return ", ".join(f"{_code(file.name)} ({file.media_type})" for file in files)


def _call(call: ToolCall) -> str:
    return _described(call.tool, call.args)


def _described(tool: str, args: Any) -> str:
    # Sorted, so that a stored call reads as it did when it was made: PostgreSQL does not keep the order of keys.
    rows = sorted(argument_rows(args))
    if not rows:
        return _code(tool)
    return f"{_code(tool)} with {_code(', '.join(f'{name}: {value}' for name, value in rows))}"


def _code(text: str) -> str:
    """A model chose the arguments, so they must stay text in a client that shows Markdown."""
    return "`" + excerpt(text, MAX_SHOWN_CHARS).replace("`", "'") + "`"
