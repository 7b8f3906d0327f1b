"""Finds the password in a URL such as `postgres://user:password@host`."""

import re
from collections.abc import Iterator

from agents.detection.found import CREDENTIALS, Found

LABEL = "password"

# People leave `@`, `/` and `#` unescaped in passwords. No part runs past the next `://`, which keeps the time linear.
_URL = re.compile(
    r"""
    :(?://|\\/\\/)
    [^\s:/?\#"<>\[\]\\]*+ :                     # the user
    (?! \d{1,5} [/?,;'\\)\]|] )                 # not a port
    (
        (?: [^\s@:"] | :(?!//|\\/) )++
        (?: @ [^\s@/?"',;<>\\|]*+ (?=@) )*+
    )
    @ (?= [\w\[$%{</] )                         # the host
    """,
    re.VERBOSE,
)

_PLACEHOLDER = re.compile(
    r"""
    (?: \$?\{.*\} | \$\(.*\) | <.*> | \[.*\] | %5B.*%5D | \#\{.*\} | &lt;.*&gt;
      | \$[A-Z_][A-Z0-9_]* | \$[a-z_]*pass(?:word)? | %[A-Z_]+% | %s | %\(\w+\)s
      | \*+ | \.{3} | \u2026 | \u2022+ | [xX]{3,}
    )
    """,
    re.VERBOSE,
)
_PORT_AND_PATH = re.compile(r"(?:port|PORT|\$\{?\w+\}?|[{<]\w+[}>])/")


def find_passwords(text: str) -> Iterator[Found]:
    """Yield the passwords of the URLs in a text, in order."""
    if "@" not in text:
        return
    for url in _URL.finditer(text):
        if not _PLACEHOLDER.fullmatch(url[1]) and not _PORT_AND_PATH.match(url[1]):
            yield Found(*url.span(1), CREDENTIALS, LABEL, "")
