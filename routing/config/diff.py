"""How two configurations differ, field by field, in lines for people to read."""

import difflib
import json
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from routing.config.schema import Config
from routing.config.store import ConfigChange, field_in_words

# A value that is longer than this gets lines of its own.
INLINE_CHARS = 60
INDENT = "  "

_UNSET = object()


def describe(
    changes: Sequence[ConfigChange], before: Config, after: Config, *, max_entries: int | None = None
) -> list[str]:
    """Each change, with its fields below it. `max_entries` limits how many of one list's entries are spelled out."""
    lines = []
    for change in changes:
        lines.append(str(replace(change, fields=())))
        if change.action != "rename":
            old, new = _values(change, before, after)
            lines += _indented(_compare_mappings(old, new, max_entries))
    return lines


def changes_to(described: str, section: str, name: str) -> dict[str, str]:
    """Read from a stored diff what it did to one item, in a word or two for each action or field."""
    heading = rf"^(\w+) {section}: (?:(.+) to )?{re.escape(name)}$((?:\n{INDENT}.*)*)"
    words = {}
    for action, old_name, fields in re.findall(heading, described, re.MULTILINE):
        if action == "update":
            for field, values in re.findall(rf"^{INDENT}(\w+):(.*)", fields, re.MULTILINE):
                words[field] = field_in_words(field, {"true": True, "false": False}.get(values.rpartition(" -> ")[2]))
        else:
            words[action] = {"add": "added", "remove": "deleted", "rename": f"renamed from {old_name}"}[action]
    return words


def _values(change: ConfigChange, before: Config, after: Config) -> tuple[dict[str, Any], dict[str, Any]]:
    old = {item.name: item for item in getattr(before, change.section)}
    new = {item.name: item for item in getattr(after, change.section)}
    if change.action == "reorder":
        return {"order": list(old)}, {"order": list(new)}
    if change.action == "add":
        return {}, new[change.name].model_dump(mode="json", exclude_defaults=True, exclude={"name"})
    if change.action == "remove":
        return old[change.name].model_dump(mode="json", exclude_defaults=True, exclude={"name"}), {}
    was, now = old[change.old_name], new[change.name]
    return was.model_dump(mode="json", exclude={"name"}), now.model_dump(mode="json", exclude={"name"})


def _compare_mappings(old: dict[str, Any], new: dict[str, Any], max_entries: int | None) -> list[str]:
    lines = []
    for name in old | new:
        lines += _compare(name, old.get(name, _UNSET), new.get(name, _UNSET), max_entries)
    return lines


def _compare(name: str, old: Any, new: Any, max_entries: int | None) -> list[str]:
    if old == new:
        return []
    if isinstance(old, dict) and isinstance(new, dict):
        return [f"{name}:", *_indented(_compare_mappings(old, new, max_entries))]
    present = [value for value in (old, new) if value is not _UNSET]
    is_reworded = all(isinstance(value, str) and len(value.split()) > 1 for value in (old, new))
    if is_reworded or any(len(_shown(value)) > INLINE_CHARS for value in present):
        if all(value is None or isinstance(value, dict) for value in present) and None in present:
            return [f"{name}:", *_indented(_compare_mappings(old or {}, new or {}, max_entries))]
        if all(isinstance(value, list) for value in present):
            return [f"{name}:", *_indented(_compare_lists(_or(old, []), _or(new, []), max_entries))]
        if all(isinstance(value, str) for value in present):
            return [f"{name}:", *_indented(_compare_texts(_or(old, ""), _or(new, "")))]
    if old is _UNSET:
        return [f"+ {name}: {_shown(new)}"]
    if new is _UNSET:
        return [f"- {name}: {_shown(old)}"]
    return [f"{name}: {_shown(old)} -> {_shown(new)}"]


def _compare_lists(old: list[Any], new: list[Any], max_entries: int | None) -> list[str]:
    """Compare the lists as sets, since a line-by-line comparison of thousands of examples can take minutes."""
    before = [_shown(entry) for entry in old]
    after = [_shown(entry) for entry in new]
    kept = set(before) & set(after)
    lines = []
    for sign, entries in (("-", before), ("+", after)):
        changed = [entry for entry in entries if entry not in kept]
        listed = changed[:max_entries]
        lines += [f"{sign} {entry}" for entry in listed]
        if len(listed) < len(changed):
            lines.append(f"{sign} and {len(changed) - len(listed):,} more")
    if [entry for entry in before if entry in kept] != [entry for entry in after if entry in kept]:
        lines.append(f"now in the order {', '.join(after[:20])}{' and so on' if after[20:] else ''}")
    return lines


def _compare_texts(old: str, new: str) -> list[str]:
    unified = list(difflib.unified_diff(old.splitlines(), new.splitlines(), n=1, lineterm=""))
    lines = []
    for line in unified[3:]:  # after the two file names and the first position
        lines.append("..." if line.startswith("@@") else f"{line[0]} {line[1:]}")
    return lines or ["only its line endings differ"]


def _or(value: Any, empty: Any) -> Any:
    return empty if value is _UNSET else value


def _shown(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)


def _indented(lines: list[str]) -> list[str]:
    return [INDENT + line for line in lines]
