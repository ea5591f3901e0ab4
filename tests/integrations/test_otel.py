"""The tracing hook, on the real OpenTelemetry SDK."""

import pytest
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from opentelemetry.trace import SpanKind, StatusCode

from fntools import DefinitionError, ToolCall, ToolRegistry, tool
from fntools.integrations import otel, to_llm


@pytest.fixture
def exporter():
    return InMemorySpanExporter()


@pytest.fixture
def tracer(exporter):
    provider = TracerProvider()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    return provider.get_tracer("tests")


def echo(word: str):
    return word


def fail(word: str):
    raise ValueError(word)


def test_a_span_follows_the_conventions_and_holds_no_content(call, tracer, exporter):
    call(tool(echo).around(otel(tracer)), {"word": "secret"}, call_id="c1")
    (span,) = exporter.get_finished_spans()
    assert (span.name, span.kind) == ("execute_tool echo", SpanKind.INTERNAL)
    assert span.status.status_code == StatusCode.UNSET
    assert dict(span.attributes) == {
        "gen_ai.operation.name": "execute_tool",
        "gen_ai.tool.name": "echo",
        "gen_ai.tool.type": "function",
        "gen_ai.tool.call.id": "c1",
    }


@pytest.mark.parametrize(
    ("sent", "recorded", "result"),
    [
        ({"word": "é"}, '{"word": "é"}', "é"),
        ('{"word":"a"}', '{"word":"a"}', "a"),
        (b'{"word":"a"}', '{"word":"a"}', "a"),
        (b"\xff", r"\xff", None),
        (None, "{}", None),
        ({(1, 2): 3}, "[arguments that are not JSON]", None),
    ],
)
def test_content_is_recorded_when_asked_for(tracer, exporter, sent, recorded, result):
    tool(echo).around(otel(tracer, content=True)).call(sent)
    attributes = exporter.get_finished_spans()[0].attributes
    assert attributes["gen_ai.tool.call.arguments"] == recorded
    assert attributes.get("gen_ai.tool.call.result") == result


@pytest.mark.parametrize("content", [False, True])
def test_each_failure_has_its_type(tracer, exporter, content):
    tools = ToolRegistry([fail, tool(fail, name="crash", on_error="raise")])
    tools = tools.around(otel(tracer, content=content))
    tools.call("fail", {"word": "secret"})
    tools.call("fail", {"word": ["secret", 1]})
    tools.call("other", {"word": "secret"})
    with pytest.raises(ValueError, match="secret"):
        tools.call("crash", {"word": "secret"})
    spans = exporter.get_finished_spans()
    kinds = ["ToolFailed", "InvalidArguments", "UnknownTool", "ValueError"]
    assert [span.attributes["error.type"] for span in spans] == kinds
    assert {span.status.status_code for span in spans} == {StatusCode.ERROR}
    assert {"secret" in span.to_json() for span in spans} == {content}


def count(times: int, sizes: dict[str, int] | None = None):
    return 1 / times


@pytest.mark.parametrize(
    ("arguments", "details"),
    [
        ({"times": 1}, {}),
        ({"Times": "1"}, {"fntools.repairs": 2}),
        ({"times": "secret"}, {"fntools.problem_paths": ("times",)}),
        ({"times": 1, "sizes": {"secret": "x"}}, {"fntools.problem_paths": ("sizes.*",)}),
        ({"times": "0"}, {"fntools.repairs": 1, "fntools.error.cause": "ZeroDivisionError"}),
    ],
)
def test_a_span_has_the_repairs_the_paths_and_the_cause(call, tracer, exporter, arguments, details):
    call(ToolRegistry([count]).around(otel(tracer)), "count", arguments)
    (span,) = exporter.get_finished_spans()
    own = {key: value for key, value in span.attributes.items() if key.startswith("fntools.")}
    assert own == details
    assert "secret" not in span.to_json()


def test_a_hosts_control_flow_is_no_failure(tracer, exporter):
    import llm

    def pause():
        raise llm.PauseChain

    with pytest.raises(llm.PauseChain):
        to_llm([tool(pause).around(otel(tracer))])[0].implementation()
    assert exporter.get_finished_spans()[0].status.status_code == StatusCode.UNSET


@pytest.mark.anyio
@pytest.mark.parametrize("is_awaited", [False, True])
async def test_spans_nest_within_a_batch(tracer, exporter, is_awaited, caplog):
    def first():
        tracer.start_span("in first").end()

    async def second():
        tracer.start_span("in second").end()

    tools = ToolRegistry([first, second]).around(otel(tracer))
    calls = [ToolCall("first"), ToolCall("second")]
    with tracer.start_as_current_span("turn"):
        if is_awaited:
            await tools.acall_many(calls)
        else:
            tools.call_many(calls)
    spans = exporter.get_finished_spans()
    names = {span.context.span_id: span.name for span in spans}
    assert {span.name: names[span.parent.span_id] for span in spans if span.parent} == {
        "in first": "execute_tool first",
        "in second": "execute_tool second",
        "execute_tool first": "turn",
        "execute_tool second": "turn",
    }
    assert not caplog.records


def test_the_global_tracer_is_the_default():
    assert tool(echo).around(otel()).call({"word": "a"}).text == "a"
    with pytest.raises(DefinitionError, match="get_tracer"):
        otel(TracerProvider())
