"""OpenTelemetry: a span for each call, by the semantic conventions for generative AI."""

from collections.abc import Generator
from typing import Any

from fntools._display.outline import arguments_text
from fntools._records import Hook, ToolCall, ToolResult
from fntools._registry.call_log import problem_paths
from fntools._run.failures import must_propagate
from fntools._support.extras import require
from fntools._support.text import encodable, printable, safe_str, shorten
from fntools.errors import DefinitionError, ToolFailed

_MAX_NAME_LENGTH = 128
"""A registry's hook also sees the names that a model makes up."""


def otel(tracer: Any = None, *, content: bool = False) -> Hook:
    """Make a hook that records each call as an `execute_tool` span. Give it to `around`.

    The span is the current one while the function runs, so the function's own spans are its
    children. A call that is refused or fails has the status ERROR and an `error.type`.

    Args:
        tracer: An OpenTelemetry `Tracer`. By default, one from the global provider.
        content: Whether to record the arguments, the result's text and the text of errors. These
            may hold personal data.

    Raises:
        DefinitionError: If `tracer` is not a tracer.
        ImportError: If the extra `otel` is not installed.
    """
    trace = require("opentelemetry.trace", "opentelemetry-api", "otel")
    if tracer is None:
        tracer = trace.get_tracer("fntools")
    elif not hasattr(tracer, "start_as_current_span"):
        raise DefinitionError(
            f"otel takes a Tracer, such as provider.get_tracer(__name__), not {tracer!r}."
        )

    def record_error(span: Any, error: Exception, text: str) -> None:
        span.set_attribute("error.type", type(error).__name__)
        span.set_status(trace.StatusCode.ERROR, encodable(text) if content else None)

    def trace_call(call: ToolCall, _: object) -> Generator[ToolCall, ToolResult, None]:
        name = shorten(printable(str(call.name)), _MAX_NAME_LENGTH)
        attributes = {
            "gen_ai.operation.name": "execute_tool",
            "gen_ai.tool.name": name,
            "gen_ai.tool.type": "function",
        }
        if call.id is not None:
            attributes["gen_ai.tool.call.id"] = call.id
        if content:
            attributes["gen_ai.tool.call.arguments"] = encodable(arguments_text(call.arguments))
        # The SDK would record an exception's message, which may quote the arguments.
        with tracer.start_as_current_span(
            f"execute_tool {name}",
            attributes=attributes,
            record_exception=False,
            set_status_on_exception=False,
        ) as span:
            try:
                result = yield call
            except Exception as error:
                if not must_propagate(error):  # A host's interrupt is no failure.
                    record_error(span, error, safe_str(error))
                raise
            span.set_attributes(_details(result))
            if result.error is not None:
                record_error(span, result.error, result.text)
            elif content:
                span.set_attribute("gen_ai.tool.call.result", result.text)

    return trace_call


def _details(result: ToolResult) -> dict[str, Any]:
    """Say what was mended or went wrong, in words that hold none of the call's data."""
    details: dict[str, Any] = {}
    if result.repairs:
        details["fntools.repairs"] = len(result.repairs)
    paths = problem_paths(result)
    if paths:
        details["fntools.problem_paths"] = paths
    if isinstance(result.error, ToolFailed) and result.error.__cause__ is not None:
        details["fntools.error.cause"] = type(result.error.__cause__).__name__
    return details
