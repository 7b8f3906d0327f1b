"""Loads `.env`. A line that was meant to set something of the hub's must not be skipped for a slip in it."""

import os
import re
from collections.abc import Collection
from io import StringIO
from pathlib import Path

from django.core.exceptions import ImproperlyConfigured
from dotenv import load_dotenv
from dotenv.parser import Binding, parse_stream

PATH = Path(".env")


def load(settings: Collection[str]) -> None:
    if os.environ.get("PYTHON_DOTENV_DISABLED", "").lower() in ("1", "true", "t", "yes", "y"):
        return
    try:
        text = PATH.read_text(encoding="utf-8-sig")
    except (FileNotFoundError, IsADirectoryError):  # a virtual environment may go by that name
        return
    except ValueError:
        raise ImproperlyConfigured(".env is not UTF-8 text. Save it as UTF-8.") from None
    problems = [_problem(binding, settings) for binding in parse_stream(StringIO(text))]
    if any(problems):
        raise ImproperlyConfigured("\n".join(filter(None, problems)))
    load_dotenv(stream=StringIO(text), interpolate=False)


def _problem(binding: Binding, settings: Collection[str]) -> str:
    """It never quotes the line, which may hold a secret."""
    if _is_readable(binding, settings):
        return ""
    text = binding.original.string
    for word in re.finditer(r"\w+", text):
        name = word[0].upper()
        if name in settings or name.startswith(("HUB_SECRET_", "OTEL_")):
            line = binding.original.line + text.count("\n", 0, word.start())
            return f".env, line {line}: {name} cannot be read. Write it as {name}=value, with any quotes closed."
    return ""


def _is_readable(binding: Binding, settings: Collection[str]) -> bool:
    key = binding.key or ""
    if binding.error or (key.upper().startswith("HUB_") and key.upper() in settings and not key.isupper()):
        return False
    # A name alone is how Docker passes a variable on. With more in it, its "=" has been mistyped.
    return bool(re.fullmatch(r"\w*" if binding.value is None else r"[\w.-]*", key))
