"""The HTML of a result, a paused turn, a turn and a run. Long texts are folded, and none is cut."""

from __future__ import annotations

import json
from typing import TYPE_CHECKING

from msgspec.structs import asdict

from fntools._display import html, outline
from fntools._support.text import safe_str, shorten

if TYPE_CHECKING:
    from fntools._records import Pending, Run, ToolCall, ToolResult, Turn

_MAX_OPEN_LENGTH = 1500
_MAX_OPEN_LINES = 15


def run_html(run: Run) -> str:
    parts = []
    if run.prompt is not None:
        parts.append(html.heading("Prompt"))
    for part in outline.prompt_parts(run):
        if isinstance(part, str):
            parts.append(_text(part))
        else:
            parts.append(html.picture(part._url(), "picture in the prompt"))
    for section in outline.sections(run):
        parts += [html.heading(section.heading), _text(section.text)]
        parts += [result_html(result, call) for call, result in section.calls]
    return _conversation_card("Agent run", run, parts)


def turn_html(turn: Turn) -> str:
    calls = [result_html(result, call) for call, result in outline.calls_of(turn)]
    return _conversation_card("Turn", turn, [_text(turn.text), *calls])


def _conversation_card(title: str, record: Turn | Run, parts: list[str]) -> str:
    count, colour = f"{len(record.results)} call(s)", html.RED
    if record.pending is not None:
        count, colour = f"{count} before the pause", html.AMBER
        parts = [*parts, requests_html(record.pending)]
    badges = [html.badge(count)]
    if record.stopped:
        badges.append(html.badge(f"stopped: {record.stopped}", colour))
    if record.usage is not None:
        for kind, tokens in asdict(record.usage).items():
            badges.append(html.badge(f"{tokens:,} {kind.replace('_', ' ')}"))
    return html.card(title, badges, *parts)


def result_html(result: ToolResult, call: ToolCall | None = None) -> str:
    """Show a result. With its `call`, show the arguments and a failure's cause too."""
    colour = html.RED if result.is_error else html.GREEN
    badges = [html.badge(outline.outcome_of(result), colour)]
    badges += map(html.badge, outline.notes_on(call, result))
    parts = [_row("repaired", "\n".join(result.repairs)), _row("result", result.text)]
    if call is not None:
        arguments = _row("arguments", outline.arguments_text(call.arguments))
        cause = _row("cause", _untold_cause(result), html.badge("not sent to the model"))
        parts = [arguments, *parts, cause]
    parts += [html.picture(image._url(), "tool output") for image in result.images]
    return html.card(result.name, badges, *parts, colour=colour)


def _untold_cause(result: ToolResult) -> str:
    """Describe the exception behind a failure, unless the model was told of it."""
    if result.error is None or result.error.__cause__ is None:
        return ""
    cause = result.error.__cause__
    message = safe_str(cause)
    description = f"{type(cause).__name__}: {message}".removesuffix(": ")
    is_told = description in result.text or message == result.text
    return "" if is_told else description


def _row(label: str, text: str, badge: str = "") -> str:
    return html.labelled(label, _text(text, monospace=True) + badge) if text else ""


def _text(text: str, *, monospace: bool = False) -> str:
    whole = html.block(text, monospace=monospace, limit=len(text))
    if len(text) <= _MAX_OPEN_LENGTH and text.count("\n") < _MAX_OPEN_LINES:
        return whole
    return html.folded(f"{shorten(text, 80)} ({len(text):,} characters)", whole)


def requests_html(pending: Pending) -> str:
    """Show calls that await approval. Nothing is folded, as a person may decide by this."""
    cards = []
    for request in pending.requests:
        rows = [
            [html.code(name), html.verbatim(json.dumps(value, ensure_ascii=False))]
            for name, value in request.arguments.items()
        ]
        table = html.table(("Argument", "Value"), rows)
        badge = html.badge("awaits approval", html.AMBER)
        cards.append(html.card(request.name, [badge], table, colour=html.AMBER))
    return "".join(cards)
