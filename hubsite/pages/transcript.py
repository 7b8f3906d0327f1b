"""This lays out a decision's calls to models for its page."""

import json
from collections.abc import Sequence
from typing import Any

from django.core.exceptions import PermissionDenied
from django.http import Http404, JsonResponse

from agents.kinds.registry import KINDS
from agents.models import AgentConfig
from hubsite.http.hub_bridge import wait_on_hub
from routing.classify.router_model import ROUTER
from routing.marks.masking import placeholder_pattern
from routing.models import Decision
from routing.transcripts.model_calls import Json, model_calls, why_absent
from routing.transcripts.reading import renamed_since

# A text that is longer than either of these is folded.
FOLD_CHARS = 600
FOLD_LINES = 10
PREVIEW_CHARS = 160
# Of a history, all but this many of the newest messages are folded.
OPEN_MESSAGES = 6


def for_page(decision: Decision) -> dict[str, Any]:
    """Return what the template needs. The decision must have its text."""
    calls = _calls_of(decision)
    shown = []
    for position, call in enumerate(calls):
        shown.append(_laid_out(call, calls[position - 1] if position else None))
    return {"calls": shown, "absent": why_absent(decision), "changeable": _changeable_agents(decision, calls)}


def call_as_json(decision: Decision, number: str, *, with_text: bool) -> JsonResponse:
    """Return one call, counted from 1, as the API gives it."""
    if not with_text:
        raise PermissionDenied
    calls = {str(each): call for each, call in enumerate(_calls_of(decision), start=1)}
    if number not in calls:
        raise Http404
    return JsonResponse(calls[number], json_dumps_params={"indent": 2, "ensure_ascii": False})


def _calls_of(decision: Decision) -> list[Json]:
    if not decision.transcript:
        return []
    return wait_on_hub(lambda hub: model_calls(decision, hub.services.file_loader))


def _changeable_agents(decision: Decision, calls: Sequence[Json]) -> list[str]:
    """Return today's names of the agents that made these calls and can still have a candidate."""
    if not calls:
        return []
    renamed, callers = renamed_since(decision), {call["agent"] for call in calls}
    agents = AgentConfig.objects.filter(kind__in=[name for name, kind in KINDS.items() if "candidate" in kind.fields])
    return [name for name in agents.values_list("name", flat=True) if renamed.get(name, name) in callers]


def _laid_out(call: Json, before: Json | None) -> dict[str, Any]:
    """Return a call with its texts ready to show. Messages that the call before it had are not shown again."""
    messages = call["messages"]
    repeated = 0
    if before and _goes_on_from(before, call):
        repeated = len(before["messages"])
    entries = []
    for position in range(repeated, len(messages) + 1):
        if not repeated:
            entries += [{"gap": gap} for gap in call["left_out"] if gap["before"] == position]
        if position < len(messages):
            entries.append(_message(messages[position]))
    folded = 0 if repeated else max(len(entries) - OPEN_MESSAGES, 0)
    return call | {
        "is_router": call["agent"] == ROUTER,
        "system": _text(call["system"]),
        "tools": [tool | {"schema": _text(_json(tool["parameters"]))} for tool in call["tools"]],
        "parameters": _text(_json(call["parameters"])),
        "repeated": repeated,
        "earlier": entries[:folded],
        "latest": entries[folded:],
        "reply": _message(call["reply"]),
        "marks": _marks(call),
    }


def _goes_on_from(before: Json, call: Json) -> bool:
    if (before["agent"], before["left_out"]) != (call["agent"], call["left_out"]):
        return False
    return bool(call["messages"][: len(before["messages"])] == before["messages"])


def _marks(call: Json) -> dict[str, bool]:
    """Return which marks the call has anywhere, so that a folded part hides none."""
    messages = call["messages"]
    has_unread_file = any(file.get("left_out") for message in messages for file in message.get("files", ()))
    has_gap = any(gap["why"] in ("private", "too_long") for gap in call["left_out"])
    return {
        "masked": bool(placeholder_pattern().search(_json([call["system"], messages, call["reply"]]))),
        "left_out": has_gap or has_unread_file or bool(call["older_exchanges"]),
        "untrusted": any(message.get("untrusted") for message in messages),
    }


def _message(message: Json) -> dict[str, Any]:
    calls = [call | {"arguments": _text(_json(call["arguments"]))} for call in message.get("tool_calls", ())]
    return message | {"content": _text(message["content"]), "tool_calls": calls}


def _text(text: str) -> dict[str, Any] | None:
    """Return a text in pieces, each with whether it is a placeholder, and with a preview if it is to be folded."""
    if not text:
        return None
    pieces, done = [], 0
    for placeholder in placeholder_pattern().finditer(text):
        pieces += [(text[done : placeholder.start()], False), (placeholder[0], True)]
        done = placeholder.end()
    pieces.append((text[done:], False))
    is_long = len(text) > FOLD_CHARS or text.count("\n") > FOLD_LINES
    return {"pieces": pieces, "length": f"{len(text):,}", "preview": text[:PREVIEW_CHARS] if is_long else ""}


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)
