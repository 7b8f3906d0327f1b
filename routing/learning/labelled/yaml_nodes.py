"""YAML as nodes, which know their lines and leave every scalar as it was typed."""

from collections.abc import Iterator
from typing import cast

import yaml

from routing.errors import FileError

MAX_DEPTH = 50
# How many times its own size a file may become once its aliases are expanded.
MAX_EXPANSION = 20


def documents(content: str) -> list[yaml.Node]:
    try:
        _check_size(content)
        return list(yaml.compose_all(content, yaml.CSafeLoader))
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise FileError(f"line {line}: not valid YAML ({error.problem}); check the indentation and quotes") from None
    except yaml.reader.ReaderError as error:
        line = content.encode().count(b"\n", 0, error.position) + 1
        raise FileError(f"line {line}: not valid YAML ({error.reason})") from None


def line_of(node: yaml.Node) -> int:
    return node.start_mark.line + 1


def is_blank(node: yaml.Node) -> bool:
    return isinstance(node, yaml.ScalarNode) and not node.value.strip()


def values_of(node: yaml.Node, key: str) -> list[yaml.Node]:
    """What a mapping has under `key`: more than one value if the key is repeated, as it is in joined files."""
    found = list(_own_values(node, key))
    if found:
        return found
    for merged in _own_values(node, "<<"):
        sources = merged.value if isinstance(merged, yaml.SequenceNode) else [merged]
        for source in sources:
            found.extend(_own_values(source, key))
    return found[:1]


def _own_values(node: yaml.Node, key: str) -> Iterator[yaml.Node]:
    if isinstance(node, yaml.MappingNode):
        for name, value in node.value:
            if name.value == key:
                yield value


def _check_size(content: str) -> None:
    """Goes by the parser's events, because building a deeply nested document overflows the C stack."""
    size = 0
    anchored_sizes: dict[str | None, int] = {}
    opened: list[tuple[str | None, int]] = []
    for event in yaml.parse(content, yaml.CSafeLoader):
        line = cast(yaml.Mark, event.start_mark).line + 1
        if isinstance(event, yaml.ScalarEvent):
            anchored_sizes[event.anchor] = len(event.value) + 1
            size += len(event.value) + 1
        elif isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, size))
            size += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, size_before = opened.pop()
            anchored_sizes[anchor] = size - size_before
        elif isinstance(event, yaml.AliasEvent):
            if any(anchor == event.anchor for anchor, _ in opened):
                raise FileError(f"line {line}: this alias is inside the value that it stands for")
            size += anchored_sizes.get(event.anchor, 1)
        if len(opened) > MAX_DEPTH:
            raise FileError(f"line {line}: the file is nested more than {MAX_DEPTH} levels deep")
        if size > MAX_EXPANSION * len(content):
            raise FileError(f"line {line}: aliases make the file more than {MAX_EXPANSION} times its size")
