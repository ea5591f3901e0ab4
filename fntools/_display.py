"""Reprs, and HTML for notebooks.

All text is escaped. Styles are inline, take the page's own text colour, and tint with
transparency, so they suit light and dark themes alike.
"""

from __future__ import annotations

import html
import json
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from fntools._schema.limits import LIMITS
from fntools._support.text import printable, shorten
from fntools._tool.options import DEFAULTS

if TYPE_CHECKING:
    from fntools._registry.registry import ToolRegistry
    from fntools._tool.function_tool import FunctionTool
    from fntools._types import Run, ToolResult

_GREY, _GREEN, _RED = "128,128,128", "46,160,67", "229,72,77"
_CELL = "text-align:left;vertical-align:top;padding:3px 14px 3px 0;"
_RULE = f"border-top:1px solid rgba({_GREY},.25)"
_MAX_TEXT = 4000


def _text(text: object) -> str:
    # A dollar sign in an element of its own cannot open a formula for MathJax.
    return html.escape(printable(str(text), keep="\n\t")).replace("$", "<span>$</span>")


def _code(text: object) -> str:
    return f'<code style="color:inherit;background:none;padding:0">{_text(text)}</code>'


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


def _parameters(tool: FunctionTool) -> list[tuple[str, dict[str, Any], bool]]:
    schema = tool.parameters
    return [
        (name, child if isinstance(child, dict) else {}, name in schema.get("required", ()))
        for name, child in schema.get("properties", {}).items()
    ]


def _policies(tool: FunctionTool) -> list[str]:
    """The options that differ from their defaults."""
    options, shown = tool._pipeline.options, []
    for name in options.__struct_fields__:
        value = getattr(options, name)
        if value != getattr(DEFAULTS, name):
            plain = value if isinstance(value, str | int | float | None) else type(value).__name__
            shown.append(name if value is True or callable(value) else f"{name}={plain}")
    return shown


def _signature(tool: FunctionTool) -> str:
    parts = [
        f"{name}{'' if needed else '?'}: {shorten(_type(s), 40)}"
        for name, s, needed in _parameters(tool)
    ]
    return shorten(", ".join(parts), 120)


def tool_repr(tool: FunctionTool) -> str:
    return printable(
        f"<{' '.join(['FunctionTool', f'{tool.name}({_signature(tool)})', *_policies(tool)])}>"
    )


def registry_repr(registry: ToolRegistry) -> str:
    names = shorten(", ".join(each.name for each in registry), 120)
    return f"<ToolRegistry of {len(registry)}: {names}>"


def tool(tool: FunctionTool) -> str:
    rows = []
    for name, schema, needed in _parameters(tool):
        default = (
            _code(shorten(_json(schema["default"]), 60)) if "default" in schema else "optional"
        )
        limits = [_badge(f"{key}: {value}") for key, value in schema.items() if key in LIMITS]
        about = " ".join([_text(schema.get("description", "")), *limits])
        rows.append(
            [
                _code(name),
                _code(shorten(_type(schema), 120)),
                "required" if needed else default,
                about,
            ]
        )
    table = _table(("Parameter", "Type", "Default", "Description"), rows)
    return _card(tool.name, map(_badge, _policies(tool)), _block(tool.description), table)


def registry(registry: ToolRegistry) -> str:
    rows = [
        [
            _code(each.name),
            _code(_signature(each)),
            " ".join(
                [
                    _text(shorten(each.description.partition("\n")[0], 200)),
                    *map(_badge, _policies(each)),
                ]
            ),
        ]
        for each in registry
    ]
    return _card(
        "ToolRegistry",
        [_badge(f"{len(rows)} tool(s)")],
        _table(("Tool", "Parameters", "Description"), rows),
    )


def result(result: ToolResult) -> str:
    colour = _RED if result.is_error else _GREEN
    badges = [_badge(type(result.error).__name__ if result.is_error else "ok", colour)]
    badges += [_badge("cached")] * result.cached
    repairs = _block("\n".join(f"repaired: {each}" for each in result.repairs))
    pictures = [
        f'<img alt="tool output" style="max-width:100%" src="{html.escape(image._url())}">'
        for image in result.images
    ]
    text = _block(result.text, code=True)
    return _card(
        result.name,
        badges,
        text,
        repairs and f'<div style="opacity:.7">{repairs}</div>',
        *pictures,
        colour=colour,
    )


def run(run: Run) -> str:
    badges = [
        _badge(f"{len(run.results)} call(s)"),
        *([_badge(f"stopped: {run.stopped}", _RED)] if run.stopped else []),
    ]
    return _card("Agent run", badges, *map(result, run.results), _block(run.text))
