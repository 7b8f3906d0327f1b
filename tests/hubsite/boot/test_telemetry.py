import json
import os
import socket
import subprocess
from contextlib import ExitStack

import pytest
import requests
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest

from tests.support import missing, wait_for
from tests.support.collector import collecting, spans_in
from tests.support.hubs import ask, llm, python
from tests.support.services import is_listening
from tests.support.upstream import call_tools, error, say

CONFIG = {
    "agents": [
        llm("first", keywords=["private"], stand_in="second", breaker={"failures": 1}),
        llm("second", tools=["find"]),
    ]
}


def send_through_a_stand_in(hub, upstream, **env):
    upstream.script("first", error(500))
    upstream.script("second", call_tools(("find", {"query": "private"})), say("A private reply"))
    hub.env |= {"HUB_LLM_BASE_URL": upstream.url, "OTEL_BSP_SCHEDULE_DELAY": "50", **env}
    hub.start("--init", hub.write(CONFIG)).populate({"main": {"admin": True}})
    return hub.chat("A private message")


@pytest.fixture
def jaeger():
    program = os.environ.get("JAEGER") or missing("JAEGER, the path of jaeger-all-in-one")
    flags = [
        "query.http-server",
        "collector.zipkin",
        "query.grpc-server",
        "collector.http-server",
        "admin.http",
        "http-server",
    ]
    flags = [f"--{flag}.host-port" for flag in (*flags, "collector.grpc-server")]
    flags += [f"--processor.{name}.server-host-port" for name in ("jaeger-binary", "jaeger-compact", "zipkin-compact")]
    with ExitStack() as held:
        ports = [held.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in flags]
    command = [program, *(f"{flag}=127.0.0.1:{port}" for flag, port in zip(flags, ports, strict=True))]
    with subprocess.Popen(
        [*command, f"--reporter.grpc.host-port=127.0.0.1:{ports[6]}"], stderr=subprocess.DEVNULL
    ) as process:
        try:
            wait_for(lambda: all(map(is_listening, ports[:2])))
            yield [f"http://127.0.0.1:{port}" for port in ports[:2]]
        finally:
            process.kill()


def test_jaeger_has_the_whole_request_rightly_nested(fresh, upstream, jaeger):
    query, zipkin = jaeger
    env = {"OTEL_TRACES_EXPORTER": "zipkin_json", "OTEL_EXPORTER_ZIPKIN_ENDPOINT": f"{zipkin}/api/v2/spans"}
    reply = send_through_a_stand_in(fresh, upstream, HUB_TRACE_URL=f"{query}/trace/{{trace_id}}", **env)

    def complete():
        traces = requests.get(f"{query}/api/traces/{reply['trace_id']}").json()["data"] or [{"spans": []}]
        return any(span["operationName"] == "hub request" for span in traces[0]["spans"]) and traces[0]["spans"]

    spans = wait_for(complete)
    names = {span["spanID"]: span["operationName"] for span in spans}
    assert {(span["operationName"], names[each["spanID"]]) for span in spans for each in span["references"]} >= {
        ("classify", "hub request"),
        ("classify keyword", "classify"),
        ("invoke_agent first", "hub request"),
        ("chat first", "invoke_agent first"),
        ("invoke_agent second", "hub request"),
        ("chat second", "invoke_agent second"),
        ("execute_tool find", "invoke_agent second"),
    }
    failed = {span["operationName"] for span in spans if any(tag["key"] == "error" for tag in span["tags"])}
    assert failed == {"invoke_agent first", "chat first"}
    assert (
        f"{query}/trace/{reply['trace_id']}"
        in fresh.sign_in("owner").get(f"{fresh.url}/decisions/{reply['decision']}/").text
    )


@pytest.fixture
def collector():
    with collecting() as running:
        yield running


def test_otlp_prometheus_and_json_logs_tell_of_one_request(fresh, upstream, collector):
    url, received = collector
    reply = send_through_a_stand_in(fresh, upstream, OTEL_EXPORTER_OTLP_ENDPOINT=url, HUB_LOG_FORMAT="json")
    scraped = [line for line in fresh.get("/metrics").text.splitlines() if 'gen_ai_agent_name="first"' in line]
    assert [(line.partition("{")[0], line.split()[-1]) for line in sorted(scraped)] == [
        ("hub_agent_healthy", "0.0"),
        ("hub_attempts_total", "1.0"),
        ("hub_breaker_open", "1.0"),
    ]
    fresh.stop()

    spans = {span.name: span for span in spans_in(received)}
    assert {span.trace_id.hex() for span in spans.values()} == {reply["trace_id"]}
    attributes = {each.key: each.value for each in spans["chat second"].attributes}
    assert (attributes["gen_ai.request.model"].string_value, attributes["gen_ai.usage.input_tokens"].int_value) == (
        "second",
        11,
    )
    assert [event.name for event in spans["invoke_agent first"].events] == ["breaker changed"]
    assert b"private" not in b"".join(received["/v1/traces"])
    assert "hub.request.duration" in str(ExportMetricsServiceRequest.FromString(received["/v1/metrics"][-1]))

    logged = [json.loads(line) for line in fresh.log.splitlines() if line.startswith("{")]
    assert {line["trace_id"] for line in logged if "first failed" in line["message"]} == {reply["trace_id"]}


def test_a_collector_that_never_answers_holds_up_no_request_and_gets_one_line(fresh, upstream):
    with socket.create_server(("127.0.0.1", 0)) as mute:
        env = {
            "OTEL_EXPORTER_OTLP_ENDPOINT": f"http://127.0.0.1:{mute.getsockname()[1]}",
            "OTEL_EXPORTER_OTLP_TIMEOUT": "0.3",
        }
        send_through_a_stand_in(fresh, upstream, **env)
        wait_for(lambda: fresh.chat("private")["outcome"] == "rerouted" and "Telemetry" in fresh.log)
        fresh.stop()
    assert (fresh.log.count("Telemetry"), "Traceback" in fresh.log) == (1, False)


async def test_message_content_is_on_spans_only_by_choice(start_hub, spans, monkeypatch):
    monkeypatch.setenv("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT", "true")
    await ask(await start_hub(python("echo")), "private", agent="echo")
    span = next(span for span in spans() if span.name == "invoke_agent echo")
    assert "echo: private" in span.attributes["gen_ai.output.messages"]
