"""The repr and the HTML of a tool, and the HTML of a registry."""

import json
from collections.abc import Iterator
from typing import Any, NamedTuple

from fntools._display import html
from fntools._support.text import printable, shorten

_MAX_ADVERTISED = 100
_MAX_UNADVERTISED = 25
_LIMIT_PREFIXES = ("min", "max", "exclusive", "multipleOf", "pattern", "uniqueItems")


class ToolView(NamedTuple):
    name: str
    description: str
    schema: dict[str, Any]
    labels: list[str]
    """Its hooks, and the options that differ from their defaults."""


class _Parameter(NamedTuple):
    name: str
    schema: dict[str, Any]
    is_required: bool


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)


def _type(schema: Any) -> str:
    """Write a schema as a short type, such as `list["a" | "b"]`."""
    if not isinstance(schema, dict):
        return "any"
    if "enum" in schema or "const" in schema:
        choices = schema.get("enum") or [schema.get("const")]
        return " | ".join(map(_json, choices))
    if "anyOf" in schema or "oneOf" in schema:
        members = schema.get("anyOf") or schema["oneOf"]
        return " | ".join(map(_type, members))
    if "$ref" in schema:
        return str(schema["$ref"]).rpartition("/")[2]
    if schema.get("properties"):
        return "{" + ", ".join(schema["properties"]) + "}"
    if "prefixItems" in schema:
        return "[" + ", ".join(map(_type, schema["prefixItems"])) + "]"
    if schema.get("type") == "array":
        return f"list[{_type(schema.get('items'))}]"
    kind = schema.get("format") or schema.get("type", "any")
    return kind if isinstance(kind, str) else " | ".join(kind)


def _parameters(tool: ToolView) -> Iterator[_Parameter]:
    required = tool.schema.get("required", ())
    for name, schema in tool.schema.get("properties", {}).items():
        if not isinstance(schema, dict):  # A schema may be true or false.
            schema = {}
        yield _Parameter(name, schema, name in required)


def _signature(tool: ToolView) -> str:
    parts = []
    for name, schema, is_required in _parameters(tool):
        label = name if is_required else f"{name}?"
        parts.append(f"{label}: {shorten(_type(schema), 40)}")
    return shorten(", ".join(parts), 120)


def tool_repr(tool: ToolView) -> str:
    words = ["FunctionTool", f"{tool.name}({_signature(tool)})", *tool.labels]
    return printable(f"<{' '.join(words)}>")


def tool_html(tool: ToolView) -> str:
    rows = [_parameter_row(parameter) for parameter in _parameters(tool)]
    table = html.table(("Parameter", "Type", "Default", "Description"), rows)
    return html.card(tool.name, map(html.badge, tool.labels), html.block(tool.description), table)


def _parameter_row(parameter: _Parameter) -> list[str]:
    name, schema, is_required = parameter
    if is_required:
        default = "required"
    elif "default" in schema:
        default = html.code(shorten(_json(schema["default"]), 60))
    else:
        default = "optional"
    about = [html.escape(schema.get("description", ""))]
    for keyword, limit in schema.items():
        if keyword.startswith(_LIMIT_PREFIXES):
            about.append(html.badge(f"{keyword}: {limit}"))
    return [html.code(name), html.code(shorten(_type(schema), 120)), default, " ".join(about)]


def registry_html(advertised: list[ToolView], unadvertised: list[ToolView]) -> str:
    """Show the advertised tools, and folded away, those that a model finds by searching."""
    shared = _shared_labels([*advertised, *unadvertised])
    badges = [f"{len(advertised):,} tool(s)"]
    parts = [_tools_table(advertised, _MAX_ADVERTISED, shared)]
    if unadvertised:
        badges.append(f"{len(unadvertised):,} more to search")
        table = _tools_table(unadvertised, _MAX_UNADVERTISED, shared)
        parts.append(html.folded("Found by searching", table))
    return html.card("ToolRegistry", map(html.badge, [*badges, *shared]), *parts)


def _shared_labels(tools: list[ToolView]) -> list[str]:
    """List the labels that all of several tools have, such as their registry's hooks."""
    if len(tools) < 2:
        return []
    shared = tools[0].labels
    for tool in tools[1:]:
        shared = [label for label in shared if label in tool.labels]
    return shared


def _tools_table(tools: list[ToolView], max_rows: int, shared_labels: list[str]) -> str:
    """Give a row to each of the first tools, and only name the next ones."""
    rows = [_tool_row(tool, shared_labels) for tool in tools[:max_rows]]
    table = html.table(("Tool", "Parameters", "Description"), rows)
    names = [tool.name for tool in tools[max_rows:]]
    if not names:
        return table
    rest = f'And {len(names):,} more, which .search("…") finds: {", ".join(names)}'
    return table + html.block(rest)


def _tool_row(tool: ToolView, shared_labels: list[str]) -> list[str]:
    first_line = tool.description.partition("\n")[0]
    about = [html.escape(shorten(first_line, 200))]
    about += [html.badge(label) for label in tool.labels if label not in shared_labels]
    return [html.code(tool.name), html.code(_signature(tool)), " ".join(about)]
