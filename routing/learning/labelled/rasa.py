"""The training data of Rasa 2 and 3, nlu.yml. Its intents are the labels."""

import re
from collections.abc import Collection, Iterator

import yaml

from agents.base import FALLBACK
from routing.classify.words import fold
from routing.errors import FileError
from routing.learning.labelled.rows import Columns, Fields
from routing.learning.labelled.yaml_nodes import documents, is_blank, line_of, values_of

OUT_OF_SCOPE = ("out_of_scope", "nlu_fallback")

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
        intents = values_of(entry, "intent")
        if not intents:
            continue  # a synonym, a regex or a lookup table
        if len(intents) > 1:
            raise FileError(f'line {line_of(intents[1])}: a second intent in one entry; is its "- " missing?')
        labels = _labels(intents[0], known)
        for examples in values_of(entry, "examples"):
            for line, text in _examples(examples):
                yield line, {columns.text: _ENTITY.sub(r"\g<words>", text), columns.label: labels}


def _entries(content: str) -> Iterator[yaml.Node]:
    sections = []
    for document in documents(content):
        sections += values_of(document, "nlu")
    if not sections:
        raise FileError('there is no "nlu:" section; of YAML files, only Rasa\'s nlu.yml holds labelled messages')
    for section in sections:
        if is_blank(section):
            continue
        if not isinstance(section, yaml.SequenceNode):
            raise FileError(f'line {line_of(section)}: nlu must be a list of entries such as "- intent: billing"')
        for entry in section.value:
            if not isinstance(entry, yaml.MappingNode) and not is_blank(entry):
                raise FileError(f'line {line_of(entry)}: an entry must begin like "- intent: billing"')
            yield entry


def _labels(intent: yaml.Node, known: set[str]) -> list[str]:
    """Rasa writes several requests in one message as `a+b`."""
    if not isinstance(intent, yaml.ScalarNode) or is_blank(intent):
        raise FileError(f"line {line_of(intent)}: intent must be a name")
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
        raise FileError(f'line {line_of(node)}: write "examples: |", and under it a "- " line for each example')
    return _block_examples(node)


def _block_examples(block: yaml.ScalarNode) -> Iterator[tuple[int, str]]:
    for offset, written in enumerate(block.value.split("\n"), start=1):
        line = line_of(block)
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
        texts = values_of(item, "text") or [item]
        for text in texts:
            if not isinstance(text, yaml.ScalarNode):
                raise FileError(f'line {line_of(item)}: an example in a list is written "- text: ..."')
            yield line_of(item), text.value
