"""An OTLP collector that keeps what it is sent."""

import threading
from collections import defaultdict
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest


@contextmanager
def collecting():
    """Yields its URL, and the bodies that it has received by path."""
    received = defaultdict(list)

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            received[self.path].append(self.rfile.read(int(self.headers["Content-Length"])))
            self.send_response(200)
            self.end_headers()

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}", received
        server.shutdown()


def spans_in(received):
    batches = [ExportTraceServiceRequest.FromString(body).resource_spans[0] for body in received["/v1/traces"]]
    return [span for batch in batches for scope in batch.scope_spans for span in scope.spans]
