"""The HTML of a result, a paused turn, a turn and a run."""

from __future__ import annotations

import json
from typing import TYPE_CHECKING

from msgspec.structs import asdict

from fntools._display import html

if TYPE_CHECKING:
    from fntools._records import Pending, Run, ToolResult, Turn


def result_html(result: ToolResult) -> str:
    colour = html.RED if result.is_error else html.GREEN
    badges = [html.badge(type(result.error).__name__ if result.is_error else "ok", colour)]
    if result.cached:
        badges.append(html.badge("cached"))
    parts = [html.block(result.text, monospace=True)]
    if result.repairs:
        repairs = html.block("\n".join(f"repaired: {each}" for each in result.repairs))
        parts.append(html.faint(repairs))
    parts += [html.picture(image._url(), "tool output") for image in result.images]
    return html.card(result.name, badges, *parts, colour=colour)


def requests_html(pending: Pending | None) -> str:
    """Show calls that await approval. No argument is cut, as a person may decide by this."""
    cards = []
    for request in pending.requests if pending else ():
        rows = [
            [html.code(key), html.verbatim(json.dumps(value, ensure_ascii=False))]
            for key, value in request.arguments.items()
        ]
        table = html.table(("Argument", "Value"), rows)
        cards.append(
            html.card(
                request.name, [html.badge("awaits approval", html.AMBER)], table, colour=html.AMBER
            )
        )
    return "".join(cards)


def conversation_html(title: str, record: Turn | Run) -> str:
    """Show a turn or a run."""
    results, pending = record.results, record.pending
    badges = [html.badge(f"{len(results)} call(s){' before the pause' if pending else ''}")]
    if record.stopped:
        badges.append(html.badge(f"stopped: {record.stopped}", html.AMBER if pending else html.RED))
    usage = asdict(record.usage) if record.usage else {}
    badges += [html.badge(f"{count:,} {kind.replace('_', ' ')}") for kind, count in usage.items()]
    return html.card(
        title, badges, *map(result_html, results), html.block(record.text), requests_html(pending)
    )
