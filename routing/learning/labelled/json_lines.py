"""JSON Lines: one object for each message."""

import io
import json
from collections.abc import Iterator

from routing.errors import FileError
from routing.learning.labelled.rows import Columns, Fields, column_name


def parse(content: str, columns: Columns) -> Iterator[Fields]:
    if content.lstrip().startswith("["):
        raise FileError("this is a JSON array; each line must be one object, with no brackets or commas around it")
    for line, text in enumerate(io.StringIO(content, newline=None), start=1):
        if not text.strip():
            continue
        try:
            fields = json.loads(text)
        except (ValueError, RecursionError) as error:
            cause = getattr(error, "msg", "too large or nested too deeply")
            raise FileError(f"line {line}: not valid JSON ({cause}); each line must be one whole object") from None
        if not isinstance(fields, dict):
            raise FileError(f"line {line}: each line must be one object with {columns}")
        yield line, {column_name(name): value for name, value in fields.items()}
