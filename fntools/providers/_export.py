"""The tools of one request as a provider will take them, each strict or not."""

from __future__ import annotations

from collections import Counter
from typing import Any, NamedTuple

from fntools._define.types.defaults import admits_none
from fntools._schema.shape import records_in
from fntools._schema.user_schema import SCHEMA_KEYS
from fntools._schema.walk import Schema, descend, map_children
from fntools._support.text import did_you_mean
from fntools._support.warn import warn
from fntools._tool.function_tool import FunctionTool
from fntools._tool.tool_lists import Tools, tools_in
from fntools.errors import DefinitionError
from fntools.providers._dialects import Dialect
from fntools.providers._reply import Data
from fntools.providers._rewrite import Inexpressible, rewrite

PROVIDER_NAMES = {"mcp"}
"""The names that `provider_options` may have. `_lookup` adds those of its table."""
_NAME_AND_SCHEMA = {"name", *SCHEMA_KEYS, "parametersJsonSchema", "parameters_json_schema"}


class Exported(NamedTuple):
    name: str
    description: str
    schema: Schema
    """Empty if the tool's options give it a type that has none."""
    strict: bool
    tool: FunctionTool
    options: Data
    """The tool's `provider_options` for this provider."""

    def described(self, **rest: Any) -> Data:
        """Give the name, `rest` and the options, with the description and `strict` if set."""
        description = {"description": self.description} if self.description.strip() else {}
        strict = {"strict": True} if self.strict else {}
        return {"name": self.name, **description, **rest, **strict, **self.options}


def options_for(tool: FunctionTool, provider: str) -> Data:
    """Give the keys that `tool` adds to its definition for `provider`, and check all of them."""
    options = tool.provider_options
    for name, keys in options.items():
        if name not in PROVIDER_NAMES:
            names = sorted(PROVIDER_NAMES)
            raise DefinitionError(
                f"Tool {tool.name!r} has provider_options for {name!r:.60}, which is no provider"
                f"{did_you_mean(name, names)}. The providers are {', '.join(names)}."
            )
        taken = keys.keys() & _NAME_AND_SCHEMA
        if taken:
            raise DefinitionError(
                f"Tool {tool.name!r}: its provider_options cannot replace {min(taken)!r}. Give the "
                "tool itself that name or schema."
            )
    return options.get(provider, {})


def distinct(tools: Tools) -> list[FunctionTool]:
    """Make a tool of each of `tools`. Two with one name are refused."""
    by_name: dict[str, FunctionTool] = {}
    for tool in tools_in(tools):
        taken = by_name.setdefault(tool.wire_name, tool)
        if taken != tool:
            raise DefinitionError(
                f"The tool {tool.name!r} would reach providers as {tool.wire_name!r}, and another "
                "already has that name. Rename one with .replace(name=...)."
            )
    return list(by_name.values())


def export(
    tools: Tools,
    dialect: Dialect,
    strict_dialect: Dialect | None = None,
    strict: bool = False,
) -> list[Exported]:
    made = distinct(tools)
    used = Counter[str]()
    done = {}
    # Those that insist on strict mode have the first claim on the request's budget.
    for tool in sorted(made, key=lambda each: not each.strict):
        options = options_for(tool, dialect.name)
        plain = Exported(tool.wire_name, tool.description, {}, False, tool, options)
        if dialect.plain_type and options.get("type") not in (None, dialect.plain_type):
            done[tool] = plain
            continue
        try:
            done[tool] = _with_schema(plain, dialect)
        except Inexpressible as error:
            raise DefinitionError(
                f"Tool {tool.name!r} cannot go to {dialect.provider}: {error}."
            ) from None
        wants_strict = strict if tool.strict is None else tool.strict
        if strict_dialect is None or not wants_strict:
            continue
        try:
            if strict_dialect.all_required:
                _check_secret_defaults(tool)
            done[tool] = _within_limits(_with_schema(plain, strict_dialect), strict_dialect, used)
        except Inexpressible as error:
            problem = f"Tool {tool.name!r} cannot be strict for {dialect.provider}: {error}."
            if tool.strict:
                raise DefinitionError(f"{problem} Change that, or drop strict=True.") from None
            warn(f"{problem} It is sent as non-strict; give it strict=False to silence this.")
    return [done[tool] for tool in made]


def _check_secret_defaults(tool: FunctionTool) -> None:
    """Refuse a secret default that a model which must send every key has no way to ask for.

    Such a model omits a key by sending null, which is a value if the type admits it.
    """
    contract = tool._pipeline.plan.contract
    if contract.user_schema is not None:
        return
    for record in records_in(contract.shape.schema):
        for key in record.secrets:
            if admits_none(record[key]):
                reason = "has a default that may be secret, and null would take its place"
                raise Inexpressible(key, reason)


def _with_schema(plain: Exported, dialect: Dialect) -> Exported:
    schema, note = rewrite(plain.tool.parameters, dialect)
    description = f"{plain.description}\n\n{note}".strip() if note else plain.description
    return plain._replace(description=description, schema=schema, strict=dialect.strict)


def _within_limits(exported: Exported, dialect: Dialect, used: Counter[str]) -> Exported:
    size = measure(exported.schema)
    for what, limit in dialect.schema_limits.items():
        if size[what] > limit:
            raise Inexpressible("its schema", f"has {size[what]} {what}, and the limit is {limit}")
    for what, limit in dialect.request_limits.items():
        if used[what] + size[what] > limit:
            raise Inexpressible("the request", f"would be over its budget of {limit} {what}")
    used.update(size)
    return exported


def measure(schema: Schema) -> Counter[str]:
    size = Counter({"strict tools": 1, "levels of nesting": _levels(schema)})
    for node in descend(schema):
        properties, values = node.get("properties", {}), node.get("enum", ())
        size["properties"] += len(properties)
        size["enum values"] += len(values)
        size["optional parameters"] += len(properties.keys() - set(node.get("required", ())))
        size["union-typed parameters"] += "anyOf" in node or isinstance(node.get("type"), list)
        words = (*properties, *node.get("$defs", ()), *values, node.get("const", ""))
        size["characters in names and values"] += sum(len(str(word)) for word in words)
        if len(values) > 250:
            size |= {"characters in one long enum": sum(len(str(value)) for value in values)}
    return size


def _levels(node: Schema) -> int:
    """Count the objects that are nested in one another, down from `node`."""
    below = [0]

    def measure_child(child: Schema, keyword: str, _: str | None) -> None:
        levels = _levels(child)
        below.append(levels - 1 if keyword == "$defs" else levels)  # Those stand beside the root.

    map_children(node, measure_child)
    own = 1 if "properties" in node else 0
    return own + max(below)
