"""The repr and the HTML of a tool, and the HTML of a registry."""

import json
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
    table = html.table(("Parameter", "Type", "Default", "Description"), rows)
    return html.card(tool.name, map(html.badge, tool.labels), html.block(tool.description), table)


def _parameter_row(name: str, schema: dict[str, Any], is_required: bool) -> list[str]:
    default = "required" if is_required else "optional"
    if "default" in schema and not is_required:
        default = html.code(shorten(_json(schema["default"]), 60))
    limits = [html.badge(f"{k}: {v}") for k, v in schema.items() if k.startswith(_LIMIT_PREFIXES)]
    about = " ".join([html.escape(schema.get("description", "")), *limits])
    return [html.code(name), html.code(shorten(_type(schema), 120)), default, about]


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
    return [label for label in tools[0].labels if all(label in each.labels for each in tools)]


def _tools_table(tools: list[ToolView], max_rows: int, shared_labels: list[str]) -> str:
    """Give a row to each of the first tools, and only name the next ones."""
    rows = []
    for each in tools[:max_rows]:
        summary = html.escape(shorten(each.description.partition("\n")[0], 200))
        badges = [html.badge(label) for label in each.labels if label not in shared_labels]
        rows.append(
            [html.code(each.name), html.code(_signature(each)), " ".join([summary, *badges])]
        )
    table = html.table(("Tool", "Parameters", "Description"), rows)
    names = [each.name for each in tools[max_rows:]]
    if not names:
        return table
    return table + html.block(
        f'And {len(names):,} more, which .search("…") finds: {", ".join(names)}'
    )
