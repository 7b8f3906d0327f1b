"""The languages that examples are asked for in. The model reads them, so a code and a name do equally well."""

import re

from agents.support.text import excerpt, storable
from routing.classify.words import LETTER, UNSPACED
from routing.errors import Invalid

MAX_LANGUAGES = 8

_LANGUAGE = re.compile(rf"(?:{LETTER}|[{UNSPACED} ()-]){{2,40}}")


def parse(text: str) -> list[str]:
    """An empty list means the language of the descriptions."""
    languages: dict[str, str] = {}
    for written in text.split(","):
        language = written.strip()
        if not language:
            continue
        if not _LANGUAGE.fullmatch(language):
            shown = excerpt(storable(language))
            raise Invalid(f'"{shown}" is not a language. Give codes or names with commas between them, such as de,es.')
        languages.setdefault(language.casefold(), language)
    if len(languages) > MAX_LANGUAGES:
        raise Invalid(f"Ask for up to {MAX_LANGUAGES} languages at a time.")
    return list(languages.values())
