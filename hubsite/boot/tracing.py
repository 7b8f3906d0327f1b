"""Sets up OpenTelemetry's SDK. The layers below use only its API."""

import os
from collections.abc import Iterator
from functools import cache
from importlib.metadata import entry_points
from typing import Any

from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from opentelemetry import metrics, trace
from opentelemetry.exporter.prometheus import PrometheusMetricReader
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import PeriodicExportingMetricReader
from opentelemetry.sdk.resources import SERVICE_NAME, OTELResourceDetector, Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

from agents.support.text import unknown

JAEGER = "http://localhost:16686/trace/{trace_id}"


@cache
def configure() -> None:
    """Spans are always made, so that every decision has a trace id. They are sent only if an exporter is set."""
    provider = TracerProvider(resource=_resource())
    for exporter in _exporters("traces"):
        provider.add_span_processor(BatchSpanProcessor(exporter))
    trace.set_tracer_provider(provider)


@cache
def configure_metrics() -> None:
    pushed = [PeriodicExportingMetricReader(exporter) for exporter in _exporters("metrics")]
    metrics.set_meter_provider(MeterProvider([PrometheusMetricReader(), *pushed], _resource()))


def trace_url(trace_id: str) -> str:
    if not trace_id:
        return ""
    template = settings.HUB_TRACE_URL
    if not template and _exporter_names("traces"):
        template = JAEGER
    return template.replace("{trace_id}", trace_id)


class _OnlyResource(Resource):
    """An exporter groups every span by its resource, and the SDK's own hash writes that out as JSON each time."""

    def __hash__(self) -> int:
        return 0


def _resource() -> Resource:
    found = Resource.create({SERVICE_NAME: "agent-hub"}).merge(OTELResourceDetector().detect())
    return _OnlyResource(found.attributes, found.schema_url)


def _exporters(signal: str) -> Iterator[Any]:
    for name in _exporter_names(signal):
        installed = entry_points(group=f"opentelemetry_{signal}_exporter")
        if name not in installed.names:
            raise ImproperlyConfigured(
                f"OTEL_{signal.upper()}_EXPORTER: {unknown('installed exporter', name, installed.names)}. "
                f"These are installed: {', '.join(sorted(installed.names))}. Others come as packages, "
                "as in: pip install opentelemetry-exporter-otlp-proto-grpc"
            )
        yield installed[name].load()()


def _exporter_names(signal: str) -> list[str]:
    listed = os.getenv(f"OTEL_{signal.upper()}_EXPORTER", "")
    if not listed and _otlp_option(signal, "ENDPOINT"):
        listed = "otlp"
    names = []
    for name in listed.replace(",", " ").split():
        if name in ("none", "prometheus"):  # Prometheus metrics are always served
            continue
        if name != "otlp":
            names.append(name)
        elif _otlp_option(signal, "PROTOCOL") == "grpc":
            names.append("otlp_proto_grpc")
        else:
            names.append("otlp_proto_http")
    return names


def _otlp_option(signal: str, option: str) -> str | None:
    return os.getenv(f"OTEL_EXPORTER_OTLP_{signal.upper()}_{option}") or os.getenv(f"OTEL_EXPORTER_OTLP_{option}")
