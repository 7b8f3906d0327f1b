"""Ranked full-text search over the sections of a folder's documents."""

import re
import sqlite3
import threading
from collections.abc import Iterator
from pathlib import Path

from django.conf import settings
from markdown_it import MarkdownIt
from markdown_it.token import Token

from agents.starter.desk.terms import terms
from agents.support.text import storable

MAX_FILE_BYTES = 2_000_000
MAX_PASSAGE_CHARS = 3000
_MAX_TERMS = 32
_HEADING_WEIGHT = 8
_RELATIVE_LINK = re.compile(r"\[([^\[\]\n]{1,200})\]\((?!https?:|mailto:)[^()\s]{1,300}\)")


def folder() -> Path:
    if settings.HUB_DOCS_DIR:
        return Path(settings.HUB_DOCS_DIR)
    starter = Path(__file__).resolve().parents[1]
    checkout = starter.parents[1]
    return checkout / "docs" if (checkout / "manage.py").is_file() else starter / "manual"


class Library:
    """An index in memory, rebuilt when a file is added, changed or removed."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._indexed: dict[Path, tuple[int, int]] = {}
        self._index: sqlite3.Connection | None = None

    def search(self, root: Path, query: str, limit: int = 5) -> list[dict[str, str]]:
        # In quotation marks a term is text, whatever it would mean to FTS5.
        match = " OR ".join(f'"{term}"' for term in terms(query)[:_MAX_TERMS])
        if not match:
            return []
        with self._lock:
            rows = self._current(root).execute(
                "SELECT source, heading, text FROM passages WHERE passages MATCH ?"
                " ORDER BY bm25(passages, 0, ?, 1) LIMIT ?",
                (match, _HEADING_WEIGHT, limit),
            )
            return [{"source": source, "heading": heading, "text": text} for source, heading, text in rows]

    def _current(self, root: Path) -> sqlite3.Connection:
        files = dict(_documents(root))
        if self._index and files == self._indexed:
            return self._index
        index = sqlite3.connect(":memory:", check_same_thread=False)
        index.execute("CREATE VIRTUAL TABLE passages USING fts5(source UNINDEXED, heading, text, tokenize=porter)")
        for path in files:
            source = storable(path.relative_to(root).as_posix())
            index.executemany("INSERT INTO passages VALUES (?, ?, ?)", [(source, *each) for each in _passages(path)])
        if self._index:
            self._index.close()
        self._index, self._indexed = index, files
        return index


def _documents(root: Path) -> Iterator[tuple[Path, tuple[int, int]]]:
    """Leaves out hidden files, and links that lead out of the folder."""
    inside = root.resolve()
    for path in sorted(root.rglob("*")):
        if path.suffix.lower() not in (".md", ".txt") or any(part[0] == "." for part in path.relative_to(root).parts):
            continue
        try:
            stat = path.stat()
        except OSError:
            continue
        if path.is_file() and stat.st_size <= MAX_FILE_BYTES and path.resolve().is_relative_to(inside):
            yield path, (stat.st_mtime_ns, stat.st_size)


def _passages(path: Path) -> Iterator[tuple[str, str]]:
    try:
        text = storable(path.read_text(encoding="utf-8-sig", errors="replace"))
    except OSError:
        return
    lines: list[str | None] = [*text.split("\n")]
    tokens = MarkdownIt().parse(text) if path.suffix.lower() == ".md" else []
    _join_wrapped_lines(lines, tokens)
    heading, start = storable(path.stem), 0
    for position, token in enumerate(tokens):
        if token.type == "heading_open" and token.map:
            yield from _cut(heading, _section(lines[start : token.map[0]]))
            heading, start = tokens[position + 1].content[:200], token.map[1]
    yield from _cut(heading, _section(lines[start:]))


def _join_wrapped_lines(lines: list[str | None], tokens: list[Token]) -> None:
    """A chat shows every line break. Each paragraph moves to its first line, and None takes the place of the rest."""
    for token in tokens:
        if token.type == "paragraph_open" and token.map:
            first, end = token.map
            paragraph = [line or "" for line in lines[first:end]]
            if not paragraph[0].lstrip().startswith(("|", ">")):  # this parser takes a table for a paragraph
                joined = " ".join([paragraph[0].rstrip(), *(line.strip() for line in paragraph[1:])])
                lines[first:end] = [joined, *[None] * (len(paragraph) - 1)]


def _section(lines: list[str | None]) -> str:
    """A link to another document would lead nowhere from a chat, so only its words stay."""
    return _RELATIVE_LINK.sub(r"\1", "\n".join(line for line in lines if line is not None))


def _cut(heading: str, section: str) -> Iterator[tuple[str, str]]:
    """A long section is cut at a paragraph's end, or failing that at a line's or a word's."""
    most = f".{{1,{MAX_PASSAGE_CHARS}}}"
    for passage in re.findall(rf"{most}\Z|{most}\n\n|{most}\n|{most}\s|{most}", section.strip(), re.DOTALL):
        yield heading, passage.strip()
