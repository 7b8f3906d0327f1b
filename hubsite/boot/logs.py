import json
import logging
import re
import time
from datetime import UTC, datetime

from opentelemetry import trace

from agents.support.secrets import redact

COLLECTOR_QUIET_SECONDS = 300

# A caller's text can reach the log, as in an exception's message. It must neither begin a record nor steer a terminal.
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")
_CONTINUED = "\n  | "


class Formatter(logging.Formatter):
    """Adds the request's trace id to each line, and redacts secrets."""

    def __init__(self, as_json: bool) -> None:
        super().__init__()
        self._as_json = as_json

    def format(self, record: logging.LogRecord) -> str:
        span = trace.get_current_span().get_span_context()
        trace_id = trace.format_trace_id(span.trace_id) if span.is_valid else None
        when = datetime.fromtimestamp(record.created, UTC)
        message = redact(super().format(record))
        if self._as_json:
            fields = {"time": when.isoformat(), "level": record.levelname, "logger": record.name}
            return json.dumps(fields | {"message": message, "trace_id": trace_id})
        message = _CONTROL.sub(lambda found: ascii(found[0])[1:-1], message).replace("\n", _CONTINUED)
        prefix = f"{when:%Y-%m-%d %H:%M:%S} {record.levelname}"
        if trace_id:
            return f"{prefix} [{trace_id}] {message}"
        return f"{prefix} {message}"


class QuietCollector(logging.Filter):
    """Limits OpenTelemetry to an occasional line. With the collector down, it logs a traceback for every batch."""

    _quiet_until = 0.0

    def filter(self, record: logging.LogRecord) -> bool:
        if not record.name.startswith("opentelemetry"):
            return True
        if time.monotonic() < self._quiet_until:
            return False
        self._quiet_until = time.monotonic() + COLLECTOR_QUIET_SECONDS
        cause = f" {record.exc_info[1]}" if record.exc_info else ""
        record.msg = f"Telemetry: {record.getMessage()}{cause}"
        record.args = ()
        record.exc_info = None
        return True
