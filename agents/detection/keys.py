"""Finds keys and tokens that are one long word: by their prefix, by the name before them, or as a JWT."""

import re
import string
from collections.abc import Iterator

from agents.detection.found import CREDENTIALS, Found

# Lengths are open-ended wherever the prefix allows, as providers lengthen their keys. That also keeps the time
# linear: nothing can fail after an open-ended repeat. Where two shapes fit, the first wins.
_PREFIXED = {
    "AWS access key": r"(?:AKIA|ASIA|ABIA|ACCA)[A-Z0-9]{16}(?![A-Za-z0-9])",
    "Bedrock key": r"ABSK[A-Za-z0-9+/]{100,}=*|bedrock-api-key-[A-Za-z0-9+/]{28,}=*",
    "Google key": r"AIza[\w-]{35,}|GOCSPX-[\w-]{24,}",
    "Google token": r"ya29\.(?:[a-z]\.)?[\w-]{30,}|1//0[\w-]{40,}",
    "Azure secret": r"[\w~.-]{3}\dQ~[\w~.-]{30,33}[\w~-]",
    "Alibaba Cloud key": r"LTAI[A-Za-z0-9]{16,20}(?![A-Za-z0-9])",
    "DigitalOcean token": r"do[opr]_v1_[0-9a-f]{64,}",
    "Heroku key": r"HRKU-[\w-]{36,}",
    "Databricks token": r"dapi[0-9a-f]{32,}(?:-\d)?",
    "Vault token": r"hv[sbr]\.[\w-]{24,}",
    "GitHub token": r"gh[pousr]_[A-Za-z0-9]{30,}|github_pat_\w{36,}",
    "GitLab token": r"gl(?:pat|dt|rt|ptt|cbt|oas|ft|ffct|imt|agent|soat)-[\w-]{20,}(?:\.\w\w\.\w{9}|\.\w{9}\b)?",
    "Atlassian token": r"AT(?:ATT|CTT)3[\w=-]{40,}|ATBB[A-Za-z0-9]{32,}",
    "npm token": r"npm_[A-Za-z0-9]{36,}",
    "PyPI token": r"pypi-AgE[\w-]{50,}",
    "Docker token": r"dckr_[po]at_[\w-]{24,}",
    "Slack token": r"(?:xoxe\.)?(?:xox[abcdeoprs]|xapp)-\d[A-Za-z0-9-]{14,}",
    "Slack webhook": r"(?:(?<=slack\.com/services/)|(?<=slack\.com/triggers/)|(?<=slack\.com/workflows/))[\w/]{40,}",
    "Discord webhook": r"(?<=/api/webhooks/)\d{17,20}/[\w-]{60,}",
    "Telegram token": r"(?:bot)?\d{8,12}:AA[\w-]{32,}",
    "Anthropic key": r"sk-ant-[\w-]{20,}",
    "OpenRouter key": r"sk-or-v1-[A-Za-z0-9]{32,}",
    "OpenAI key": r"sk-(?:proj|svcacct|admin|None)-[\w-]{20,}",
    "API key": r"sk-[A-Za-z0-9]{20}[\w-]*",  # OpenAI's older shape, which many others use
    "Hugging Face token": r"hf_[A-Za-z0-9]{30,}",
    "Groq key": r"gsk_[A-Za-z0-9]{40,}",
    "xAI key": r"xai-[A-Za-z0-9]{40,}",
    "Perplexity key": r"pplx-[A-Za-z0-9]{40,}",
    "Replicate token": r"r8_[A-Za-z0-9]{36,}",
    "NVIDIA key": r"nvapi-[\w-]{60,}",
    "Stripe key": r"[sr]k_(?:live|test)_[A-Za-z0-9]{16,}",
    "webhook secret": r"whsec_[A-Za-z0-9+/]{24,}=*",
    "SendGrid key": r"SG\.[\w-]{22}\.[\w-]{43,}",
}

# These have no prefix, so the name before them counts. The secret is the pattern's only group.
_IS = r"(?:[\s\"'`\\:=>*,]|\[None\]|\bis\b){1,16}+"
_NAMED = {
    "AWS secret key": rf"(?i:secret[ _-]?access[ _-]?key|aws[ _.-]?secret(?:[ _-]?key)?){_IS}([A-Za-z0-9+/]{{40,}})",
    "AWS session token": rf"(?i:session[ _-]?token|security[_-]token){_IS}([A-Za-z0-9+/][A-Za-z0-9+/%]{{99,}}=*)",
    "Azure key": r"(?:Account|SharedAccess)Key=([A-Za-z0-9+/]{40,}=*)",
}
_LONGEST_NAME = 64

# A key starts a word, or follows an escape such as `\n` or `%3D`.
_START = r"(?:(?<![A-Za-z0-9])|(?<=\\[nrt])|(?<=%[0-9A-Fa-f]{2}))"
_PREFIXED_KEY = re.compile(_START + "(?:" + "|".join(f"({shape})" for shape in _PREFIXED.values()) + ")", re.ASCII)
_NAMED_KEY = re.compile("|".join(_NAMED.values()), re.ASCII)
_PREFIXED_LABELS = list(_PREFIXED)
_NAMED_LABELS = list(_NAMED)

# AWS's own downloads put the secret straight after the access key.
_SECRET_AFTER_ACCESS_KEY = re.compile(r"[\s\"',:]{1,8}+([A-Za-z0-9+/]{40})(?![A-Za-z0-9+/])")

# The rest is optional, so that a header without one is passed over once, and not tried again from each `eyJ` in it.
_SIGNED = r"\.e[wy3][\w-]++(?:\.[\w-]++)?"
_ENCRYPTED = r"\.[\w-]*+(?:\.[\w-]{16,}+){3}"
_JWT = re.compile(rf"eyJ[\w-]{{10,}}+({_ENCRYPTED}|{_SIGNED})?", re.ASCII)

LABELS = frozenset({*_PREFIXED, *_NAMED, "JWT"})

_KEY_CHARACTERS = string.ascii_letters + string.digits + "_-+/=.~:%"
_AS_X = bytes(ord("x") if chr(code) in _KEY_CHARACTERS else ord(" ") for code in range(256))
_SHORTEST_KEY = b"x" * 20


def find_keys(text: str) -> Iterator[Found]:
    """Yield the keys and tokens in a text. They may overlap."""
    for start, end in _long_words(text):
        yield from _prefixed_keys(text, start, end)
        for match in _NAMED_KEY.finditer(text, max(start - _LONGEST_NAME, 0), end):
            group = match.lastindex or 0
            yield Found(*match.span(group), CREDENTIALS, _NAMED_LABELS[group - 1], "")
        for match in _JWT.finditer(text, start, end):
            if match[1]:
                yield Found(*match.span(), CREDENTIALS, "JWT", "")


def _long_words(text: str) -> Iterator[tuple[int, int]]:
    """Yield the spans that could hold a key. Most texts have none, and this is far cheaper than a pattern."""
    outline = text.encode("ascii", "replace").translate(_AS_X) + b" "
    start = outline.find(_SHORTEST_KEY)
    while start >= 0:
        end = outline.find(b" ", start)
        yield start, end
        start = outline.find(_SHORTEST_KEY, end)


def _prefixed_keys(text: str, start: int, end: int) -> Iterator[Found]:
    for match in _PREFIXED_KEY.finditer(text, start, end):
        label = _PREFIXED_LABELS[(match.lastindex or 0) - 1]
        ending = match[0].rstrip("=")[-4:]
        if not ending.isalnum():
            ending = ""
        yield Found(*match.span(), CREDENTIALS, label, ending)
        if label == "AWS access key" and (secret := _SECRET_AFTER_ACCESS_KEY.match(text, match.end())):
            yield Found(*secret.span(1), CREDENTIALS, "AWS secret key", "")
