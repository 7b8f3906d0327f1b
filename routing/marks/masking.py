"""Cards and credentials are replaced by placeholders before a model is sent them, and before anything is stored.

A request remembers what it has replaced, so that a tool and the caller still get the real values.
"""

import asyncio
import functools
import json
import logging
import re
import threading
from collections import Counter
from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from itertools import islice
from typing import Any, TypeVar

from django.conf import settings

from agents import detection
from agents.base import Message
from agents.detection import DetectorFailed, Found
from agents.files import File, text_in
from agents.support.threads import BoundedThreads
from routing.errors import MaskingFailed
from routing.support.sized_work import run_by_size

T = TypeVar("T")
# By placeholder: the kind of secret, and its value.
Known = Mapping[str, tuple[str, str]]

DETECTOR_SECONDS = 10
# A value that has been found once is also replaced where nothing around it gives it away, as a bare password is.
MAX_REMEMBERED = 100
# Unless it could be an ordinary word, as in postgres://postgres:postgres@localhost.
_ORDINARY_WORD = re.compile(r".{0,5}|[^\W\d_][a-z]{0,11}")
# A shorter text holds no card and no key.
_MIN_BUILT_IN_CHARS = 9

logger = logging.getLogger(__name__)


def masked_kinds() -> list[str]:
    return detection.kinds() if settings.HUB_MASK is None else list(settings.HUB_MASK)


def placeholder_pattern() -> re.Pattern[str]:
    return _pattern_for(detection.labels())


@functools.cache
def _pattern_for(labels: frozenset[str]) -> re.Pattern[str]:
    label = "|".join(map(re.escape, sorted(labels)))
    return re.compile(rf"\[(?:{label})(?: ending \w{{4}}(?: #\d{{1,6}})?| #\d{{1,6}})\]")


def has_placeholder(value: Any) -> bool:
    return bool(placeholder_pattern().search(json.dumps(value, ensure_ascii=False)))


def each_text(value: Any, change: Callable[[str], str]) -> Any:
    """Return a JSON value with each text in it changed, and each number that `change` alters turned into text."""
    if isinstance(value, str):
        return change(value)
    if isinstance(value, dict):
        return {each_text(key, change): each_text(each, change) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [each_text(each, change) for each in value]
    if type(value) is int and 10**12 <= value < 10**19:  # as long as a card's number
        changed = change(str(value))
        return value if changed == str(value) else changed
    return value


class Secrets:
    """These are the secrets of one request. No two of them, nor any placeholder seen earlier, share a placeholder."""

    def __init__(self, known: Known | None = None, threads: BoundedThreads | None = None) -> None:
        # Set once a detector has failed. Nothing can be masked after that, and so nothing is sent or stored.
        self.failure: MaskingFailed | None = None
        self._kinds = masked_kinds()
        self._is_built_in = all(map(detection.is_built_in, self._kinds))
        self._threads = threads
        self._known: dict[str, tuple[str, str]] = {}
        self._placeholders: dict[str, str] = {}
        self._taken: set[str] = set()
        # The values that the hub has put back into a text. Those are masked wherever they stand.
        self._restored: set[str] = set()
        self._counts: Counter[str] = Counter()
        self._found: dict[str, list[Found]] = {}
        self._lock = threading.Lock()
        if known:
            self.adopt(known)

    @property
    def known(self) -> Known:
        return self._known

    @property
    def may_block(self) -> bool:
        """Return whether masking runs an operator's own detector, which may take any time."""
        return not self._is_built_in

    def adopt(self, known: Known) -> None:
        """Take up the secrets of the request whose waiting call this one carries on from."""
        with self._lock:
            self._known.update(known)
            self._placeholders = {value: placeholder for placeholder, (_, value) in self._known.items()}
            self._taken.update(known)

    async def run(self, chars: int, work: Callable[..., T], /, *args: Any) -> T:
        """Do work that masks about so many characters, without holding up the event loop."""
        if self.failure:
            raise self.failure
        if self._is_built_in:
            return await run_by_size(chars, work, *args)
        try:
            async with asyncio.timeout(DETECTOR_SECONDS):
                threads = self._threads or BoundedThreads()
                result: T = await threads.run(work, *args, on_start=lambda: None)
                return result
        except TimeoutError:
            raise self._fail(f"no answer in {DETECTOR_SECONDS} s") from None

    def mask(self, value: T) -> T:
        """Return a text or JSON value with its secrets replaced. Async code calls this through `run`."""
        masked: T = each_text(value, self._mask_text) if self._kinds else value
        return masked

    def mask_incoming(self, value: T) -> T:
        """Mask a tool's result or a file. A placeholder that its author wrote must not come to stand for a secret."""

        def defused(placeholder: re.Match[str]) -> str:
            return f"({placeholder[0][1:-1]})" if placeholder[0] in self._known else placeholder[0]

        if self._known:
            value = each_text(value, lambda text: placeholder_pattern().sub(defused, text))
        return self.mask(value)

    def mask_message(self, message: Message) -> Message:
        """Return the message with its text and calls masked. Its reasoning is signed, and so is left alone."""
        calls = [replace(call, args=self.mask(call.args), result=self.mask(call.result)) for call in message.calls]
        return replace(message, text=self.mask(message.text), calls=tuple(calls))

    def mask_file(self, file: File, *, keeping: Collection[str] = ()) -> File:
        """Return a model's copy of a file, which is masked if the model will read it as text."""
        name, text = self.mask(file.name), text_in(file)
        if text is None:
            return replace(file, name=name)
        text = self.restore(self.mask_incoming(text), keeping)
        return File(name, file.media_type, text.encode(errors="replace"))

    def restore(self, value: T, kinds: Collection[str] | None = None) -> T:
        """Return a text or JSON value with the placeholders of this request, or of these kinds, put back."""
        if not self._known or (kinds is not None and not kinds):
            return value

        def original(placeholder: re.Match[str]) -> str:
            kind, secret = self._known.get(placeholder[0], ("", ""))
            if not secret or (kinds is not None and kind not in kinds):
                return placeholder[0]
            if not placeholder.string.startswith("@", placeholder.end()):  # in its URL, it will be found again
                self._restored.add(secret)
            return secret

        restored: T = each_text(value, lambda text: placeholder_pattern().sub(original, text))
        return restored

    def placeholders_in(self, text: str) -> list[str]:
        return placeholder_pattern().findall(text) if self._kinds and "[" in text else []

    def are_in(self, text: str) -> bool:
        return any(secret in text for secret in self._placeholders)

    def _mask_text(self, text: str) -> str:
        if self._is_built_in and len(text) < _MIN_BUILT_IN_CHARS and not self._known:
            return text
        found = self._find(text)
        if not (found or self._known or "[" in text):
            return text
        with self._lock:
            self._taken.update(self.placeholders_in(text))
            pieces, done = [], 0
            for each in found:
                pieces += [text[done : each.start], self._placeholder_for(text[each.start : each.end], each)]
                done = each.end
            return self._mask_remembered("".join([*pieces, text[done:]]))

    def _find(self, text: str) -> list[Found]:
        if text not in self._found:
            try:
                found = detection.find(text, self._kinds)
            except DetectorFailed as error:
                raise self._fail(str(error)) from None
            if found and "[" in text:  # a detector may well match the digits in a placeholder
                inside = {at for match in placeholder_pattern().finditer(text) for at in range(*match.span())}
                found = [each for each in found if not (each.start in inside and each.end - 1 in inside)]
            self._found[text] = found
        return self._found[text]

    def _placeholder_for(self, secret: str, found: Found) -> str:
        if secret not in self._placeholders:
            stem = f"{found.label} ending {found.ending}" if found.ending else found.label
            placeholder = ""
            while not placeholder or placeholder in self._taken:
                self._counts[stem] += 1
                is_plain = found.ending and self._counts[stem] == 1
                placeholder = f"[{stem}]" if is_plain else f"[{stem} #{self._counts[stem]}]"
            self._taken.add(placeholder)
            self._known[placeholder] = (found.kind, secret)
            self._placeholders[secret] = placeholder
        return self._placeholders[secret]

    def _mask_remembered(self, text: str) -> str:
        present = [secret for secret in islice(self._placeholders, MAX_REMEMBERED) if secret in text]
        present = [secret for secret in present if secret in self._restored or not _ORDINARY_WORD.fullmatch(secret)]
        if not present:
            return text
        longest_first = "|".join(map(re.escape, sorted(present, key=len, reverse=True)))
        either = re.compile(rf"{placeholder_pattern().pattern}|(?<![^\W_])(?:{longest_first})(?![^\W_])")
        return either.sub(lambda match: self._placeholders.get(match[0], match[0]), text)

    def _fail(self, cause: str) -> MaskingFailed:
        logger.error("A request failed, because its text could not be checked for secrets: %s", cause)
        self.failure = MaskingFailed()
        return self.failure
