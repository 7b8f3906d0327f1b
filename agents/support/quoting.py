"""Tells a user's own words from what they quote or paste, which must never be taken as their request.

Quotation marks, code fences and `>` lines count in any language. The cues for a paste are English.
"""

import re
from dataclasses import dataclass
from functools import cached_property

# Stands for each character of a quotation, so that positions still match. No message can contain it.
MASK = "\x00"
# People rarely type more than this in one go.
PASTE_CHARS = 1000
EDGE_CHARS = 300

_MASKED = re.compile(f"{MASK}+")
_QUOTED = re.compile(
    r"```.*?(?:```|\Z)|`[^`\n]+`|^[ \t]*>[^\n]*"
    r'|(?<!\d)"[^"]*"?|[\u201c\u201e][^\u201c\u201d]*[\u201c\u201d]?'
    r"|\u00ab[^\u00bb]*\u00bb?|\u300c[^\u300d]*\u300d?|\u300e[^\u300f]*\u300f?"
    r"|(?P<single>(?<!\w)['\u2018](?=\w))",
    re.DOTALL | re.MULTILINE,
)
# A single quotation mark may be an apostrophe, so it opens a quotation only if this finds one that closes it.
_SINGLE_STOP = re.compile(r"(?P<closes>['\u2019](?!\w))|\n|\Z")
_SINGLE_CHARS = 500
_EDITING = r"translate|summari[sz]e|rewrite|rephrase|reword|proofread|paraphrase|shorten|correct|edit|repeat"
_COMPOSING = r"write|draft|compose|post|tweet"
_INTRODUCES = re.compile(
    rf"\b(?:{_EDITING}|{_COMPOSING}|this|these|following|below|here|text|message|e-?mail|note|quote|example"
    r"|says?|saying|said|wrote|writes|reads|asks|asked|fwd?|subject)\b",
    re.IGNORECASE,
)
_COLON = re.compile(r"(?::(?=\s)|\uff1a)[ \t]*(\r?\n)?")
_DICTATES = re.compile(
    rf"\b(?:{_COMPOSING})\b[^.?!\n]{{0,100}}?"
    r"\b(?:saying|(?:that|which) (?:says|reads)|to say|telling|asking|reminding|explaining|where|in which"
    r"|(?=(?:and )?(?:tell|ask|let|remind) (?:them|him|her)\b))\b",
    re.IGNORECASE,
)
# "Translate this to French." and "Is this sentence right?" announce the text after them.
_ANNOUNCES = re.compile(
    r"[^.?!\n]*\b(?:(?:translate|proofread|rephrase|reword) this"
    r"|(?:this|the next|the following) (?:sentence|phrase|line))"
    r"\b(?:(?!\band\b)[^.?!:\n\x00])*[.?!](?=\s)",
    re.IGNORECASE,
)
_POINTS_AT_PASTE = re.compile(rf"\b(?:above|below|the following)\b|\b(?:{_EDITING}) (?:this|these)\b", re.IGNORECASE)
_ASKS = re.compile(
    rf"[?\uff1f]\s*$|\b(?:please|(?:can|could|would) you|I (?:need|want))\b|^\W*(?:now\W+)?(?:{_EDITING}|{_COMPOSING}"
    r"|compare|analy[sz]e|explain|make|turn|give|tell|show|find|list|check|create|calculate|help|fix|review)\b",
    re.IGNORECASE,
)
_SENTENCE_END = re.compile(r"(?<=[.?!])\s+|(?<=[\u3002\uff1f\uff01])|\s*\n\s*")


@dataclass(frozen=True)
class Passage:
    """A stretch of a message that may hold its request."""

    start: int
    # The stretch itself, with its quotations masked.
    masked: str
    # False when it may just as well be the first or last sentence of a paste.
    own: bool

    @property
    def end(self) -> int:
        return self.start + len(self.masked)

    @cached_property
    def words(self) -> str:
        return unquoted(self.masked)


def ends_of(text: str) -> str:
    """Return the start and the end of a long message, which are enough to route it again."""
    kept = 2 * PASTE_CHARS
    return text if len(text) <= 2 * kept else f"{text[:kept]}\n{text[-kept:]}"


def unquoted(masked: str, placeholder: str = " ") -> str:
    return " ".join(_MASKED.sub(placeholder, masked).split())


def own_words(text: str) -> str:
    """What the user surely wrote themselves. It is `text` for an ordinary message."""
    return own_words_in(passages(text))


def own_words_in(found: list[Passage]) -> str:
    return " ".join(passage.words for passage in found if passage.own)


def passages(text: str) -> list[Passage]:
    """Where to look for the request: all of an ordinary message, or the two ends of one with a paste in it."""
    masked = _mask(text)
    if lead_in := _lead_in(masked):
        rest = masked[lead_in:]
        last = _last_sentence(masked, after=lead_in)
        # Only a request that is set apart from the paste, or follows a long one, is worth weighing.
        apart = "\n" in rest.strip() or len(rest) > PASTE_CHARS
        trailing = [Passage(last.start, last.masked, own=False)] if apart and _is_request(last) else []
        return [Passage(0, masked[:lead_in], own=True), *trailing]
    if len(masked) - masked.count(MASK) <= PASTE_CHARS:
        return [Passage(0, masked, own=True)]
    first, last = _first_sentence(masked), _last_sentence(masked, after=0)
    if first.own:
        return [first]
    if last.own:
        return [last]
    requests = [edge for edge in (last, first) if _is_request(edge)]
    return requests or [last, first]


def _mask(text: str) -> str:
    pieces = []
    copied = at = 0
    stop = None
    while found := _QUOTED.search(text, at):
        at = found.end()
        if found["single"]:
            if not stop or stop.start() < at:  # many marks may share one stop, which is looked for once
                stop = _SINGLE_STOP.search(text, at)
            if not (stop and stop["closes"]) or stop.start() - at > _SINGLE_CHARS:
                continue
            at = stop.end()
        pieces += [text[copied : found.start()], MASK * (at - found.start())]
        copied = at
    return "".join([*pieces, text[copied:]])


def _lead_in(masked: str) -> int:
    """The length of an opening such as "Translate this:" or "Write a note saying", or 0."""
    head = masked[:EDGE_CHARS]
    ends = []
    dictation = _DICTATES.search(head)
    if dictation and head[dictation.end() :].strip(": ")[:1] != MASK:
        ends.append(dictation.end())
    if (announcement := _ANNOUNCES.match(head)) and masked[announcement.end() :].strip():
        ends.append(announcement.end())
    for colon in _COLON.finditer(head):
        following = masked[colon.end() :].lstrip()
        if following[:1] not in ("", MASK) and (colon[1] or _INTRODUCES.search(head[: colon.start()])):
            ends.append(colon.start())
    return min(ends, default=0)


def _first_sentence(masked: str) -> Passage:
    start = len(masked) - len(masked.lstrip())
    return _edge(start, _SENTENCE_END.split(masked[start : start + EDGE_CHARS], maxsplit=1)[0])


def _last_sentence(masked: str, after: int) -> Passage:
    """Return the last sentence, and the one before it too if the last is only a "Thanks!"."""
    end = len(masked.rstrip())
    window = max(end - EDGE_CHARS, after)
    starts = [window, *(found.end() for found in _SENTENCE_END.finditer(masked, window, end) if found.end() < end)]
    closing = len(starts) > 1 and len(masked[starts[-1] : end].split()) < 3 and masked[starts[-1] : end].isascii()
    start = starts[-2] if closing and not _ASKS.search(masked[starts[-1] : end]) else starts[-1]
    return _edge(start, masked[start:end])


def _edge(start: int, masked: str) -> Passage:
    return Passage(start, masked, own=bool(_POINTS_AT_PASTE.search(masked) and _ASKS.search(masked)))


def _is_request(passage: Passage) -> bool:
    return bool(_ASKS.search(passage.masked))
