"""What a transcript and the HTML both tell of a run, in plain words that are not yet escaped."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping
from itertools import chain, repeat
from typing import TYPE_CHECKING, NamedTuple

from fntools._support.text import safe_str

if TYPE_CHECKING:
    from fntools._records import Arguments, Image, Run, ToolCall, ToolResult, Turn


class Section(NamedTuple):
    """What the model said in one turn, and then its calls."""

    heading: str
    text: str
    calls: list[tuple[ToolCall | None, ToolResult]]


def prompt_parts(run: Run) -> list[str | Image]:
    if isinstance(run.prompt, str):
        return [run.prompt]
    return list(run.prompt or ())


def sections(run: Run) -> Iterator[Section]:
    for number, turn in enumerate(run.turns, 1):
        stopped = f" (stopped: {turn.stopped})" if turn.stopped else ""
        yield Section(f"Turn {number}{stopped}", turn.text, calls_of(turn))
    if run.turns:
        return
    # A run that was made by hand has only its results and its last text.
    if run.results:
        yield Section("Calls", "", [(None, result) for result in run.results])
    if run.text:
        yield Section("Answer", run.text, [])


def calls_of(turn: Turn) -> list[tuple[ToolCall | None, ToolResult]]:
    """Pair each result with its call. A turn that was made by hand may lack the calls."""
    return list(zip(chain(turn.calls, repeat(None)), turn.results, strict=False))


def outcome_of(result: ToolResult) -> str:
    return "ok" if result.error is None else type(result.error).__name__


def notes_on(call: ToolCall | None, result: ToolResult) -> Iterator[str]:
    if result.duration is not None:
        seconds = result.duration
        yield f"{seconds * 1000:.1f} ms" if seconds < 1 else f"{seconds:.2f} s"
    if result.cached:
        yield "cached"
    if call is not None and call.name != result.name:  # Through `call_tool`, or misspelt.
        yield f"called as {call.name}"


def arguments_text(arguments: Arguments) -> str:
    """Write arguments as they were sent, however wrong they are."""
    if isinstance(arguments, bytes | bytearray | memoryview):
        return str(arguments, "utf-8", "backslashreplace")
    if isinstance(arguments, str):
        return arguments
    if arguments is None:
        return "{}"
    try:
        data = dict(arguments) if isinstance(arguments, Mapping) else arguments
        return json.dumps(data, ensure_ascii=False, default=safe_str)
    except (TypeError, ValueError, RecursionError):
        return "[arguments that are not JSON]"
