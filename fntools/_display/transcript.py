"""A run as plain text.

Each line of a text stands behind a margin, with its control characters escaped. So nothing that a
model or a tool wrote can pass for a line of the transcript itself, or steer a terminal.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from fntools._display import outline
from fntools._support.text import printable

if TYPE_CHECKING:
    from fntools._records import Run, ToolCall, ToolResult


def transcript(run: Run) -> str:
    return "\n".join(printable(line, keep="\t") for line in _run_lines(run))


def _run_lines(run: Run) -> Iterator[str]:
    if run.prompt is not None:
        yield "Prompt"
    for part in outline.prompt_parts(run):
        yield from _behind_margin("user" if isinstance(part, str) else "picture", str(part))
    for section in outline.sections(run):
        yield section.heading
        if section.text:
            yield from _behind_margin("model", section.text)
        for call, result in section.calls:
            yield from _call_lines(call, result)
    if run.pending is not None:
        for request in run.pending.requests:
            yield f"  Call {request.name}: awaits approval"
            yield from _behind_margin("arguments", outline.arguments_text(request.arguments))
    if run.stopped:
        yield f"Stopped: {run.stopped}"


def _call_lines(call: ToolCall | None, result: ToolResult) -> Iterator[str]:
    notes = [outline.outcome_of(result), *outline.notes_on(call, result)]
    yield f"  Call {result.name}: {', '.join(notes)}"
    if call is not None:
        yield from _behind_margin("arguments", outline.arguments_text(call.arguments))
    for repair in result.repairs:
        yield from _behind_margin("repaired", repair)
    yield from _behind_margin("result", result.text)
    for image in result.images:
        yield from _behind_margin("picture", str(image))


def _behind_margin(label: str, text: str) -> Iterator[str]:
    for line in text.split("\n"):
        yield f"  {label:>11} | {line}"
        label = ""
