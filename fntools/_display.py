"""Reprs, and HTML for notebooks. It imports none of its users.

All text is escaped. Styles are inline, take the page's own text colour, and tint with
transparency, so they suit light and dark themes alike.
"""

from __future__ import annotations

import html
import json
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, NamedTuple

from msgspec.structs import asdict

from fntools._support.text import printable, shorten

if TYPE_CHECKING:
    from fntools._records import Pending, Run, ToolResult, Turn

_GREY, _GREEN, _AMBER, _RED = "128,128,128", "46,160,67", "210,153,34", "229,72,77"
_CELL = "text-align:left;vertical-align:top;padding:3px 14px 3px 0;"
_RULE = f"border-top:1px solid rgba({_GREY},.25)"
_MAX_TEXT = 4000
_MAX_ADVERTISED = 100
_MAX_UNADVERTISED = 25
_LIMIT_PREFIXES = ("min", "max", "exclusive", "multipleOf", "pattern", "uniqueItems")


class ToolView(NamedTuple):
    name: str
    description: str
    schema: dict[str, Any]
    labels: list[str]
    """Its hooks, and the options that differ from their defaults."""


def _text(text: object) -> str:
    # A dollar sign in an element of its own cannot open a formula for MathJax.
    return html.escape(printable(str(text), keep="\n\t")).replace("$", "<span>$</span>")


def _code(text: object) -> str:
    return f'<code style="color:inherit;background:none;padding:0">{_text(text)}</code>'


def _verbatim(text: str) -> str:
    """Show code with every space kept, wrapped so that none of it is pushed out of sight."""
    style = "font-family:monospace;white-space:pre-wrap;overflow-wrap:anywhere"
    return f'<span style="{style}">{_text(text)}</span>'


def _badge(text: str, colour: str = _GREY) -> str:
    style = "border-radius:9px;padding:1px 8px;font-size:85%;white-space:nowrap"
    return f'<span style="background:rgba({colour},.2);{style}">{_text(text)}</span>'


def _block(text: str, *, code: bool = False) -> str:
    style = "white-space:pre-wrap;overflow-wrap:anywhere;margin:6px 0;max-height:24em;overflow:auto"
    font = ";font-family:monospace" if code else ""
    return f'<div style="{style}{font}">{_text(shorten(text, _MAX_TEXT))}</div>' if text else ""


def _table(headings: Iterable[str], rows: list[list[str]]) -> str:
    head = "".join(f'<th style="{_CELL}border:0;opacity:.7">{each}</th>' for each in headings)
    cells = ("".join(f'<td style="{_CELL}{_RULE}">{cell}</td>' for cell in row) for row in rows)
    body = "".join(f'<tr style="background:none">{each}</tr>' for each in cells)
    style = "border-collapse:collapse;table-layout:auto;color:inherit;margin:6px 0"
    return (
        f'<table style="{style}"><tr style="background:none">{head}</tr>{body}</table>'
        if rows
        else ""
    )


def _card(title: str, badges: Iterable[str], *parts: str, colour: str = _GREY) -> str:
    style = f"border-left:3px solid rgba({colour},.8);background:rgba({_GREY},.07);"
    style += "padding:8px 12px;margin:6px 0"
    return f'<div style="{style}"><b>{_text(title)}</b> {" ".join(badges)}{"".join(parts)}</div>'


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)


def _type(schema: Any) -> str:
    if not isinstance(schema, dict):
        return "any"
    if "enum" in schema or "const" in schema:
        return " | ".join(map(_json, schema.get("enum") or [schema.get("const")]))
    if "anyOf" in schema or "oneOf" in schema:
        return " | ".join(map(_type, schema.get("anyOf") or schema["oneOf"]))
    if "$ref" in schema:
        return str(schema["$ref"]).rpartition("/")[2]
    if schema.get("properties"):
        return f"{{{', '.join(schema['properties'])}}}"
    if "prefixItems" in schema:
        return f"[{', '.join(map(_type, schema['prefixItems']))}]"
    if schema.get("type") == "array":
        return f"list[{_type(schema.get('items'))}]"
    kind = schema.get("format") or schema.get("type", "any")
    return kind if isinstance(kind, str) else " | ".join(kind)


def _parameters(tool: ToolView) -> list[tuple[str, dict[str, Any], bool]]:
    """List each parameter's name, its schema, and whether it is required."""
    return [
        (name, child if isinstance(child, dict) else {}, name in tool.schema.get("required", ()))
        for name, child in tool.schema.get("properties", {}).items()
    ]


def _signature(tool: ToolView) -> str:
    parts = [
        f"{name}{'' if is_required else '?'}: {shorten(_type(schema), 40)}"
        for name, schema, is_required in _parameters(tool)
    ]
    return shorten(", ".join(parts), 120)


def tool_repr(tool: ToolView) -> str:
    words = ["FunctionTool", f"{tool.name}({_signature(tool)})", *tool.labels]
    return printable(f"<{' '.join(words)}>")


def tool_html(tool: ToolView) -> str:
    rows = [_parameter_row(*each) for each in _parameters(tool)]
    table = _table(("Parameter", "Type", "Default", "Description"), rows)
    return _card(tool.name, map(_badge, tool.labels), _block(tool.description), table)


def _parameter_row(name: str, schema: dict[str, Any], is_required: bool) -> list[str]:
    default = "required" if is_required else "optional"
    if "default" in schema and not is_required:
        default = _code(shorten(_json(schema["default"]), 60))
    limits = [_badge(f"{k}: {v}") for k, v in schema.items() if k.startswith(_LIMIT_PREFIXES)]
    about = " ".join([_text(schema.get("description", "")), *limits])
    return [_code(name), _code(shorten(_type(schema), 120)), default, about]


def registry_html(advertised: list[ToolView], unadvertised: list[ToolView]) -> str:
    """Show the advertised tools, and folded away, those that a model finds by searching."""
    shared = _shared_labels([*advertised, *unadvertised])
    badges = [f"{len(advertised):,} tool(s)"]
    parts = [_tools_table(advertised, _MAX_ADVERTISED, shared)]
    if unadvertised:
        badges.append(f"{len(unadvertised):,} more to search")
        table = _tools_table(unadvertised, _MAX_UNADVERTISED, shared)
        parts.append(f"<details><summary>Found by searching</summary>{table}</details>")
    return _card("ToolRegistry", map(_badge, [*badges, *shared]), *parts)


def _shared_labels(tools: list[ToolView]) -> list[str]:
    """List the labels that all of several tools have, such as their registry's hooks."""
    if len(tools) < 2:
        return []
    return [label for label in tools[0].labels if all(label in each.labels for each in tools)]


def _tools_table(tools: list[ToolView], max_rows: int, shared_labels: list[str]) -> str:
    """Give a row to each of the first tools, and only name the next ones."""
    rows = []
    for each in tools[:max_rows]:
        summary = _text(shorten(each.description.partition("\n")[0], 200))
        badges = [_badge(label) for label in each.labels if label not in shared_labels]
        rows.append([_code(each.name), _code(_signature(each)), " ".join([summary, *badges])])
    table = _table(("Tool", "Parameters", "Description"), rows)
    names = [each.name for each in tools[max_rows:]]
    if not names:
        return table
    return table + _block(f'And {len(names):,} more, which .search("…") finds: {", ".join(names)}')


def result_html(result: ToolResult) -> str:
    colour = _RED if result.is_error else _GREEN
    badges = [_badge(type(result.error).__name__ if result.is_error else "ok", colour)]
    if result.cached:
        badges.append(_badge("cached"))
    parts = [_block(result.text, code=True)]
    if result.repairs:
        repairs = _block("\n".join(f"repaired: {each}" for each in result.repairs))
        parts.append(f'<div style="opacity:.7">{repairs}</div>')
    for url in (image._url() for image in result.images):
        parts.append(f'<img alt="tool output" style="max-width:100%" src="{html.escape(url)}">')
    return _card(result.name, badges, *parts, colour=colour)


def requests_html(pending: Pending | None) -> str:
    """Show calls that await approval. No argument is cut, as a person may decide by this."""
    cards = []
    for request in pending.requests if pending else ():
        rows = [[_code(key), _verbatim(_json(value))] for key, value in request.arguments.items()]
        table = _table(("Argument", "Value"), rows)
        cards.append(_card(request.name, [_badge("awaits approval", _AMBER)], table, colour=_AMBER))
    return "".join(cards)


def conversation_html(title: str, record: Turn | Run) -> str:
    """Show a turn or a run."""
    results, pending = record.results, record.pending
    badges = [_badge(f"{len(results)} call(s){' before the pause' if pending else ''}")]
    if record.stopped:
        badges.append(_badge(f"stopped: {record.stopped}", _AMBER if pending else _RED))
    usage = asdict(record.usage) if record.usage else {}
    badges += [_badge(f"{count:,} {kind.replace('_', ' ')}") for kind, count in usage.items()]
    return _card(
        title, badges, *map(result_html, results), _block(record.text), requests_html(pending)
    )
