"""Sets up OpenTelemetry's SDK. The layers below use only its API."""

import os
from functools import cache
from importlib.metadata import entry_points

from django.core.exceptions import ImproperlyConfigured
from opentelemetry import trace
from opentelemetry.sdk.resources import SERVICE_NAME, OTELResourceDetector, Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

from agents.text import unknown


@cache
def configure() -> None:
    """Spans are always made, so that every decision has a trace id. They leave only if an exporter is set."""
    resource = Resource.create({SERVICE_NAME: "agent-hub"}).merge(OTELResourceDetector().detect())
    provider = TracerProvider(resource=resource)
    for name in exporter_names():
        installed = entry_points(group="opentelemetry_traces_exporter")
        if name not in installed.names:
            raise ImproperlyConfigured(
                f"OTEL_TRACES_EXPORTER: {unknown('installed exporter', name, installed.names)}. "
                f"These are installed: {', '.join(sorted(installed.names))}."
            )
        provider.add_span_processor(BatchSpanProcessor(installed[name].load()()))
    trace.set_tracer_provider(provider)


def exporter_names() -> list[str]:
    listed = os.environ.get("OTEL_TRACES_EXPORTER") or ("otlp" if _otlp("ENDPOINT") else "")
    otlp = "otlp_proto_grpc" if _otlp("PROTOCOL") == "grpc" else "otlp_proto_http"
    return [otlp if name == "otlp" else name for name in listed.replace(",", " ").split() if name != "none"]


def _otlp(option: str) -> str | None:
    return os.environ.get(f"OTEL_EXPORTER_OTLP_TRACES_{option}") or os.environ.get(f"OTEL_EXPORTER_OTLP_{option}")
