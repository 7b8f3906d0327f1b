"""Puts tool calls together from the fragments in which they are streamed.

By the protocol a fragment's index names its call. Servers also leave the index out, give every call the same index or
id, change the id with each fragment, repeat or cut the name, and send all of the arguments again.
"""

import json
from dataclasses import dataclass, field
from typing import Any

from agents.kinds.llm.transcript import Json
from agents.kinds.llm.wires.base import check_call_size, parse_args

# Where providers put a call's share of the reasoning.
_SIGNATURE_FIELDS = ("extra_content", "provider_specific_fields", "thought_signature")


@dataclass
class Fragment:
    index: int | None
    id: str
    name: str
    arguments: str
    signature: Json

    @classmethod
    def read(cls, data: Json) -> "Fragment":
        function = data["function"] if isinstance(data.get("function"), dict) else data
        arguments = function.get("arguments")
        if arguments is not None and not isinstance(arguments, str):
            arguments = json.dumps(arguments)
        index = str(data.get("index"))
        return cls(
            index=int(index) if index.isdecimal() and len(index) < 10 else None,
            id=str(data.get("id") or ""),
            name=str(function.get("name") or ""),
            arguments=arguments or "",
            signature={name: data[name] for name in _SIGNATURE_FIELDS if data.get(name)},
        )


@dataclass
class RequestedCall:
    index: int | None = None
    id: str = ""
    name: str = ""
    signature: Json = field(default_factory=dict)
    arguments: str = ""
    # The last fragment, if it began with all that came before it: it may be the whole and not a piece.
    _restated: str = ""

    def add(self, fragment: Fragment) -> None:
        self.id = self.id or fragment.id
        self.signature |= fragment.signature
        if fragment.name.startswith(self.name):
            self.name = fragment.name
        elif not self.arguments:
            self.name += fragment.name
        self._add_arguments(fragment.arguments)

    def _add_arguments(self, piece: str) -> None:
        if not piece.strip():
            self.arguments += piece
        elif self.arguments.strip() == "{}":  # a placeholder
            self.arguments = piece
        elif not (piece == "{}" and self.is_complete):
            self._restated = piece if piece.startswith(self._restated or self.arguments) else ""
            self.arguments += piece

    @property
    def is_complete(self) -> bool:
        return self.arguments.rstrip().endswith("}") and isinstance(self.args(), dict)

    def args(self) -> Any:
        """Broken JSON stays text, for the gate to refuse and record."""
        for text in filter(None, (self.arguments or "{}", self._restated)):
            args = parse_args(text)
            if args != text:
                return args
        return self.arguments


class CallAssembler:
    def __init__(self) -> None:
        self._calls: list[RequestedCall] = []

    def add(self, data: Json, *, whole: bool = False) -> None:
        fragment = Fragment.read(data)
        call = None if whole else self._call_continued_by(fragment)
        if call is None:
            call = RequestedCall(fragment.index)
            self._calls.append(call)
        call.add(fragment)
        check_call_size(len(self._calls), call.arguments)

    def calls(self) -> list[RequestedCall]:
        return [call for call in self._calls if call.name or call.arguments.strip()]

    def _call_continued_by(self, fragment: Fragment) -> RequestedCall | None:
        if not self._calls:
            return None
        same_id = [call for call in self._calls if fragment.id and call.id == fragment.id]
        same_index = [call for call in same_id or self._calls if fragment.index in (None, call.index)]
        if same_index:
            call = same_index[-1]
            return None if _begins_another(fragment, call) else call
        # The index is new. A fragment with a name begins a call, and one without may be a tail that has strayed.
        if fragment.name:
            return None
        if same_id:
            return same_id[-1]
        last = self._calls[-1]
        return None if fragment.id or last.is_complete else last


def _begins_another(fragment: Fragment, call: RequestedCall) -> bool:
    """For a fragment whose index does not set it apart from `call`."""
    has_new_id = bool(fragment.id and call.id and fragment.id != call.id)
    if not (fragment.name and call.name):
        return has_new_id and call.is_complete and call.arguments.strip() != "{}"
    if fragment.name != call.name:
        is_rest_of_name = not (has_new_id or call.arguments) and fragment.index is not None
        return not is_rest_of_name
    if not call.is_complete:
        return has_new_id and not call.arguments and fragment.arguments.strip() in ("", "{}")
    if has_new_id:
        return True
    # With nothing else to go by, the same call twice is a repeat: running it twice would do more harm.
    starts_over = fragment.arguments.lstrip().startswith("{") and call.arguments.strip() != "{}"
    return starts_over and RequestedCall(arguments=fragment.arguments).args() not in ({}, call.args())
