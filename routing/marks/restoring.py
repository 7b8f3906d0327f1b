"""A reply gives the caller back their own secrets, however it is cut into pieces, but never inside a URL.

A client may fetch a URL unasked, as it does a picture's, and a model that obeys an outsider could aim one anywhere.
"""

import json
import re

from routing.marks.masking import Secrets, placeholder_pattern

# No placeholder is longer than this.
MAX_PLACEHOLDER_CHARS = 100
# Each one costs a look at the whole reply so far.
MAX_RESTORED = 200

_ADDRESS_SIGN = re.compile(r"//|\\\\|www\.|https?:|mailto:|&#", re.IGNORECASE)
_END_OF_JSON_FIELD = re.compile(r'"[,\]}]')
_LINK_DEFINITION = re.compile(r"^[ \t>]*\[[^\]\n]*\]:\s*\S*\Z", re.MULTILINE)


class ReplyRestorer:
    def __init__(self, secrets: Secrets, *, as_json: bool) -> None:
        self._secrets = secrets
        self._as_json = as_json
        self._said: list[str] = []
        self._held = ""
        self._restored = 0

    def feed(self, piece: str) -> str:
        """Return what can be passed on now. What may be the start of a placeholder is held back."""
        if not self._secrets.known:
            self._said.append(piece)
            return piece
        text, self._held = self._held + piece, ""
        start = text.rfind("[", -MAX_PLACEHOLDER_CHARS)
        if start >= 0 and any(each.startswith(text[start:]) and each != text[start:] for each in self._secrets.known):
            text, self._held = text[:start], text[start:]
        return self._restore(text)

    def flush(self) -> str:
        held, self._held = self._held, ""
        return held

    def _restore(self, text: str) -> str:
        pieces, done = [], 0
        for match in placeholder_pattern().finditer(text):
            self._said.append(text[done : match.start()])
            pieces += [self._said[-1], self._original(match[0])]
            self._said.append(match[0])
            done = match.end()
        self._said.append(text[done:])
        return "".join([*pieces, text[done:]])

    def _original(self, placeholder: str) -> str:
        self._restored += 1
        if self._restored > MAX_RESTORED or _ends_in_url("".join(self._said)):
            return placeholder
        original = self._secrets.restore(placeholder)
        return json.dumps(original, ensure_ascii=False)[1:-1] if self._as_json else original


def _ends_in_url(text: str) -> bool:
    """Return whether what follows the text may be part of an address, in plain text, Markdown or HTML."""
    text = placeholder_pattern().sub("x", text)  # its spaces end no word
    word = "" if text[-1:].isspace() else "".join(text.rsplit(maxsplit=1)[-1:])
    if _ADDRESS_SIGN.search(_END_OF_JSON_FIELD.split(word)[-1]):
        return True
    _, opening, link = text.rpartition("](")
    if opening and link.count(")") <= link.count("("):
        return True
    # An address may have spaces in it between angle brackets, and as the quoted value of an attribute.
    _, opening, bracketed = text.rpartition("<")
    if opening and not {">", "\n"} & set(bracketed) and _ADDRESS_SIGN.match(bracketed):
        return True
    for quote in "\"'":
        before, _, quoted = text.rpartition(quote)
        if before.rstrip().endswith("=") and _ADDRESS_SIGN.search("".join(quoted.split())):
            return True
    return bool(_LINK_DEFINITION.search("\n".join(text.rsplit("\n", 2)[-2:])))
