"""Finds private keys in PEM, OpenSSH and PGP armour, whole or cut off."""

import re
from collections.abc import Iterator

from agents.detection.found import CREDENTIALS, Found

LABEL = "private key"

_TITLE = r"(?:[A-Z0-9]{1,12} ){0,3}PRIVATE KEY(?: BLOCK)?"
_BEGIN = re.compile(rf"(?:-{{1,5}} ?)?BEGIN {_TITLE} ?-{{0,5}}")
_END = re.compile(rf"END {_TITLE}(?: ?-{{1,5}})?")

_BASE64 = r"(?:[A-Za-z0-9+/=]|\\/)"
_LINE = re.compile(rf"{_BASE64}{{16,}}+")

# Lines may be escaped, quoted as in an e-mail, or written as a program's strings.
_BREAK = r"(?:\\{1,4}[nr]|<br ?/?>|[\s>\"',]|\+(?=\s))*+"
_HEADER = r"(?:Proc-Type: ?[\w,]++|DEK-Info: ?[\w,-]++|(?:Version|Comment): [^\r\n\\]{0,100}+)"
# A short last line belongs to the key unless it reads as a word.
_LAST_LINE = rf"(?:\\{{1,4}}[nr]|\s)++(?![A-Z]?[a-z]*+(?![A-Z0-9+/=])){_BASE64}++(?![ ,:]*\w)"
_CUT_OFF_BODY = re.compile(rf"(?:{_BREAK}{_HEADER})*+(?:{_BREAK}{_LINE.pattern})++(?:{_LAST_LINE})?")


def find_private_keys(text: str) -> Iterator[Found]:
    """Yield the private keys in a text, in order. A BEGIN line with no key after it is not one."""
    if "PRIVATE KEY" not in text:
        return
    begins = list(_BEGIN.finditer(text))
    limits = [begin.start() for begin in begins[1:]] + [len(text)]
    for begin, limit in zip(begins, limits, strict=False):
        end = _END.search(text, begin.end(), limit)
        if end and _LINE.search(text, begin.end(), end.start()):
            yield Found(begin.start(), end.end(), CREDENTIALS, LABEL, "")
        elif body := _CUT_OFF_BODY.match(text, begin.end(), limit):
            yield Found(begin.start(), body.end(), CREDENTIALS, LABEL, "")
