"""Reads the training data of Rasa 2 and 3, nlu.yml. Its intents are the labels."""

import re
from collections.abc import Collection, Iterator
from typing import cast

import yaml

from agents.base import FALLBACK
from routing.classify.words import fold
from routing.errors import FileError
from routing.learning.labelled.rows import Columns, Fields

OUT_OF_SCOPE = ("out_of_scope", "nlu_fallback")
MAX_DEPTH = 50
# How many times its own size a file may become once its aliases are expanded.
MAX_EXPANSION = 20

_OBJECT = r'\{(?:[^{}"]|"(?:[^"\\]|\\.)*+")*+\}'
_ENTITY = re.compile(
    rf"""\[(?P<words>[^\[\]]++)\]
    (?: \( (?:[^()]|\([^()]*+\))++ \)              # (city) or (city:NYC)
      | {_OBJECT}                                  # one JSON object
      | \[ (?:\s*+ {_OBJECT} \s*+ ,?)++ \s*+ \]    # a list of them
    )""",
    re.VERBOSE,
)


def parse(content: str, columns: Columns, agents: Collection[str]) -> Iterator[Fields]:
    known = {fold(name) for name in agents}
    for entry in _entries(content):
        intents = _values_of(entry, "intent")
        if not intents:
            continue  # a synonym, a regex or a lookup table
        if len(intents) > 1:
            raise FileError(f'line {_line_of(intents[1])}: a second intent in one entry; is its "- " missing?')
        labels = _labels(intents[0], known)
        for examples in _values_of(entry, "examples"):
            for line, text in _examples(examples):
                yield line, {columns.text: _ENTITY.sub(r"\g<words>", text), columns.label: labels}


def _entries(content: str) -> Iterator[yaml.Node]:
    sections = []
    for document in _documents(content):
        sections += _values_of(document, "nlu")
    if not sections:
        raise FileError('there is no "nlu:" section; of YAML files, only Rasa\'s nlu.yml holds labelled messages')
    for section in sections:
        if _is_blank(section):
            continue
        if not isinstance(section, yaml.SequenceNode):
            raise FileError(f'line {_line_of(section)}: nlu must be a list of entries such as "- intent: billing"')
        for entry in section.value:
            if not isinstance(entry, yaml.MappingNode) and not _is_blank(entry):
                raise FileError(f'line {_line_of(entry)}: an entry must begin like "- intent: billing"')
            yield entry


def _labels(intent: yaml.Node, known: set[str]) -> list[str]:
    """Rasa writes several requests in one message as `a+b`."""
    if not isinstance(intent, yaml.ScalarNode) or _is_blank(intent):
        raise FileError(f"line {_line_of(intent)}: intent must be a name")
    if fold(intent.value) in known:
        return [intent.value]
    return [_label(name.strip(), known) for name in intent.value.split("+")]


def _label(intent: str, known: set[str]) -> str:
    """Rasa classifies the retrieval intent `faq/ask_hours` as `faq`, and so does this."""
    name = intent.partition("/")[0]
    if fold(name) in OUT_OF_SCOPE and fold(name) not in known:
        return FALLBACK
    return name


def _examples(node: yaml.Node) -> Iterator[tuple[int, str]]:
    if isinstance(node, yaml.SequenceNode):
        return _listed_examples(node)
    if not isinstance(node, yaml.ScalarNode) or node.style == ">":
        raise FileError(f'line {_line_of(node)}: write "examples: |", and under it a "- " line for each example')
    return _block_examples(node)


def _block_examples(block: yaml.ScalarNode) -> Iterator[tuple[int, str]]:
    for offset, written in enumerate(block.value.split("\n"), start=1):
        line = _line_of(block)
        if block.style == "|":  # in quotes, a line of the text need not be a line of the file
            line += offset
        text = written.strip()
        if text in ("", "-") or text.startswith("#"):
            continue
        if not text.startswith("-"):
            raise FileError(f'line {line}: an example is one line that begins with "- "')
        yield line, text.removeprefix("-")


def _listed_examples(examples: yaml.SequenceNode) -> Iterator[tuple[int, str]]:
    for item in examples.value:
        texts = _values_of(item, "text") or [item]
        for text in texts:
            if not isinstance(text, yaml.ScalarNode):
                raise FileError(f'line {_line_of(item)}: an example in a list is written "- text: ..."')
            yield _line_of(item), text.value


def _documents(content: str) -> list[yaml.Node]:
    """Return the YAML as nodes, which know their lines and leave every scalar as it was typed."""
    try:
        _check_size(content)
        return list(yaml.compose_all(content, yaml.CSafeLoader))
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise FileError(f"line {line}: not valid YAML ({error.problem}); check the indentation and quotes") from None
    except yaml.reader.ReaderError as error:
        line = content.encode().count(b"\n", 0, error.position) + 1
        raise FileError(f"line {line}: not valid YAML ({error.reason})") from None


def _line_of(node: yaml.Node) -> int:
    return node.start_mark.line + 1


def _is_blank(node: yaml.Node) -> bool:
    return isinstance(node, yaml.ScalarNode) and not node.value.strip()


def _values_of(node: yaml.Node, key: str) -> list[yaml.Node]:
    """Return what a mapping has under `key`: several values if the key is repeated, as it is in joined files."""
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
    """Refuse deep nesting and alias bombs from the parser's events, since building those overflows the C stack."""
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
