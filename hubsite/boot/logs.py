import json
import logging
import time
from datetime import UTC, datetime

from opentelemetry import trace

from agents.support.secrets import redact

COLLECTOR_QUIET_SECONDS = 300


class Formatter(logging.Formatter):
    """Every line carries its request's trace id, and none carries a secret."""

    def __init__(self, as_json: bool) -> None:
        super().__init__()
        self._as_json = as_json

    def format(self, record: logging.LogRecord) -> str:
        span = trace.get_current_span().get_span_context()
        trace_id = trace.format_trace_id(span.trace_id) if span.is_valid else None
        when, message = datetime.fromtimestamp(record.created, UTC), redact(super().format(record))
        if self._as_json:
            fields = {"time": when.isoformat(), "level": record.levelname, "logger": record.name}
            return json.dumps(fields | {"message": message, "trace_id": trace_id})
        return f"{when:%Y-%m-%d %H:%M:%S} {record.levelname} " + (f"[{trace_id}] " if trace_id else "") + message


class QuietCollector(logging.Filter):
    """Exporters complain of every batch, with a traceback. A dead collector is worth a line now and then."""

    _next = 0.0

    def filter(self, record: logging.LogRecord) -> bool:
        if not record.name.startswith("opentelemetry"):
            return True
        if time.monotonic() < self._next:
            return False
        self._next = time.monotonic() + COLLECTOR_QUIET_SECONDS
        cause = f" {record.exc_info[1]}" if record.exc_info else ""
        record.msg, record.args, record.exc_info = f"Telemetry: {record.getMessage()}{cause}", (), None
        return True
