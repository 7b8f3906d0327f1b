"""What an MCP server writes to its standard error goes through the hub's log, which redacts secrets."""

import logging
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TextIO

from agents.support.secrets import redact

# A longer line is cut, well short of where reading it stopped, since that may be in the middle of a secret.
READ_CHARS = 2**16
SHOWN_CHARS = 2000

logger = logging.getLogger(__name__)


@contextmanager
def logged_stderr(server: str) -> Iterator[TextIO]:
    """The file to give to the server's process."""
    reading, writing = os.pipe()
    threading.Thread(target=_log_lines, args=[server, reading], name="mcp stderr", daemon=True).start()
    with os.fdopen(writing, "w") as stream:
        yield stream


def _log_lines(server: str, descriptor: int) -> None:
    begins_line = True
    with os.fdopen(descriptor, encoding="utf-8", errors="replace") as stream:
        while line := stream.readline(READ_CHARS):
            if begins_line and line.strip():
                logger.info("MCP server %s: %s", server, redact(line)[:SHOWN_CHARS].rstrip())
            begins_line = line.endswith("\n")
