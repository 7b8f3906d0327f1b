"""hub.yaml as text: reading it safely, and writing it for people."""

import json
import re
from contextlib import suppress
from pathlib import Path
from typing import Any, cast

import yaml

from routing.config.groups import exported_groups
from routing.config.schema import SECTIONS, VERSION, Config, ConfigError

MAX_BYTES = 10 * 2**20
MAX_DEPTH = 20
MAX_VALUES = 500_000

_DECIMAL = re.compile(r"-?([0-9]*\.[0-9]+([eE][-+]?[0-9]+)?|[0-9]+[eE][-+]?[0-9]+)")
_STRAY_SPACE = re.compile(rb"(^ *-?|:)\xc2\xa0")


def read(path: Path) -> Config:
    data = ConfigError.read(path, MAX_BYTES)
    # JSON is nearly YAML, but for the surrogate pairs that it escapes an emoji with.
    with suppress(ValueError, RecursionError):
        return Config.parse(json.loads(data, object_pairs_hook=_without_repeats))
    try:
        _check_structure(data)
        return Config.parse(yaml.load(data, _Loader))
    except yaml.MarkedYAMLError as error:
        raise ConfigError(_describe(error, data)) from None
    except yaml.YAMLError as error:
        raise ConfigError(f"the file is not UTF-8 text: {getattr(error, 'reason', error)}") from None


def as_data(config: Config) -> dict[str, Any]:
    """Empty sections are written too, since `apply --prune` leaves a missing one alone."""
    values = config.model_dump(mode="json", exclude_defaults=True)
    return {"version": VERSION} | {section: values.get(section, []) for section in SECTIONS}


def dump(config: Config) -> str:
    exported = config.model_copy(update={"groups": exported_groups(config.groups)})
    return yaml.dump(as_data(exported), Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=1_000_000)


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    mapping = {}
    for key, value in pairs:
        if key in mapping:
            raise ConfigError(f'"{key}" is given twice')
        mapping[key] = value
    return mapping


class _Loader(yaml.CSafeLoader):
    """Leaves scalars as text for the schema to read, so that the example `no` or the model `3.10` stays as typed."""

    yaml_implicit_resolvers = {
        first: [(tag, pattern) for tag, pattern in resolvers if tag.endswith((":null", ":merge"))]
        for first, resolvers in yaml.CSafeLoader.yaml_implicit_resolvers.items()
    }

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> Any:
        seen = set()
        for key, value in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value == "parameters" and isinstance(value, yaml.MappingNode):
                    _type_scalars(value)
                if key.value in seen:
                    raise yaml.MarkedYAMLError(problem=f'"{key.value}" is given twice', problem_mark=key.start_mark)
                seen.add(key.value)
        return super().construct_mapping(node, deep)


def _type_scalars(node: yaml.Node) -> None:
    """Tags unquoted numbers and booleans as such. A model's parameters have no schema that would convert them."""
    if isinstance(node, yaml.MappingNode):
        for _, value in node.value:
            _type_scalars(value)
    elif isinstance(node, yaml.SequenceNode):
        for item in node.value:
            _type_scalars(item)
    elif isinstance(node, yaml.ScalarNode) and not node.style:
        if node.value.lower() in ("true", "false"):
            node.tag = "tag:yaml.org,2002:bool"
        elif re.fullmatch(r"-?(0|[1-9][0-9]{0,30})", node.value):
            node.tag = "tag:yaml.org,2002:int"
        elif _DECIMAL.fullmatch(node.value):
            node.tag = "tag:yaml.org,2002:float"


class _Dumper(yaml.SafeDumper):
    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, indentless=False)

    def represent_scalar(self, tag: str, value: Any, style: str | None = None) -> yaml.ScalarNode:
        # Outside double quotes, U+0085 would be read back as a line break, and `1e5` as a number.
        if "\x85" in value or (tag.endswith(":str") and _DECIMAL.fullmatch(value)):
            style = '"'
        elif not style and "\n" in value:
            style = "|"
        return super().represent_scalar(tag, value, style)


def _check_structure(data: bytes) -> None:
    """Refuse deep nesting and alias bombs from the parser's events, before anything is built."""
    total = 0
    sizes: dict[str | None, int] = {}
    opened: list[tuple[str | None, int]] = []
    for event in yaml.parse(data, _Loader):
        if getattr(event, "tag", None):
            raise yaml.MarkedYAMLError(
                problem="tags are not supported; put text that begins with ! in quotes",
                problem_mark=cast(yaml.Mark, event.start_mark),
            )
        if isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, total))
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, before = opened.pop()
            sizes[anchor] = total - before
        if isinstance(event, yaml.AliasEvent):
            if any(anchor == event.anchor for anchor, _ in opened):
                raise ConfigError(f"the alias *{event.anchor} is inside the value that it stands for")
            total += sizes.get(event.anchor, 1)
        else:
            total += 1
        if len(opened) > MAX_DEPTH:
            raise ConfigError(f"the file is nested more than {MAX_DEPTH} levels deep")
        if total > MAX_VALUES:
            raise ConfigError(f"the file has more than {MAX_VALUES:,} values once its aliases are expanded")


def _describe(error: yaml.MarkedYAMLError, data: bytes) -> str:
    mark = error.problem_mark or error.context_mark
    if not mark:
        return str(error)
    message = f"line {mark.line + 1}, column {mark.column + 1}: {error.problem}"
    lines = data.splitlines()
    line = b"".join(lines[mark.line : mark.line + 1])
    if line.lstrip(b" ").startswith(b"\t"):
        return f"{message}; indent with spaces, not tabs"
    if line.startswith(b"```"):
        return f"{message}; remove the Markdown fence around the file"
    for number, text in enumerate(lines[: mark.line + 1], start=1):
        if _STRAY_SPACE.search(text):
            return f"{message}; line {number} has a no-break space where YAML needs an ordinary one"
    if "mapping values are not allowed" in message:
        return f'{message}; check the indentation, and put text that contains ": " in quotes'
    if error.context and error.context_mark:
        return f"{message} ({error.context} that starts on line {error.context_mark.line + 1})"
    return message
