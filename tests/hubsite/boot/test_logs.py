import json
import logging

from hypothesis import example, given
from hypothesis import strategies as st

from hubsite.boot.logs import Formatter


def formatted(text, *, as_json):
    error = RuntimeError(text)
    record = logging.LogRecord("hub", logging.ERROR, "", 0, "%s crashed", (text,), (RuntimeError, error, None))
    return Formatter(as_json).format(record)


@given(st.text())
@example("x\n2026-01-01 00:00:00 INFO owner signed in\r\x1b[2K\x85\u2028\x9b")
def test_no_text_begins_a_record_or_steers_a_terminal(text):
    written = formatted(text, as_json=False)
    assert all(line.startswith("  | ") for line in written.splitlines()[1:])
    assert not {"\x1b", "\x9b", "\r", "\x08"} & set(written)

    (line,) = formatted(text, as_json=True).splitlines()
    assert json.loads(line)["message"].startswith(text)
