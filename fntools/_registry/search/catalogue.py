"""A catalogue of tools, and the two front tools through which a model searches and calls them."""

from __future__ import annotations

from typing import Any, Literal, NamedTuple, TypeAlias

import msgspec

from fntools._define.signature.hidden import Hidden
from fntools._registry.search.searcher import Searcher
from fntools._tool.decorator import tool
from fntools._tool.function_tool import FunctionTool
from fntools.errors import DefinitionError, ToolError

FrontKind: TypeAlias = Literal["search_tools", "call_tool"]


def check_limit(limit: object) -> None:
    if type(limit) is not int or limit < 1:
        raise DefinitionError(f"limit must be 1 or more, not {limit!r}.")


class Catalogue(msgspec.Struct, frozen=True, eq=False):
    """What one call to `searchable` has made. The entries that belong to it refer to it."""

    searcher: Searcher
    limit: int


class Front(NamedTuple):
    """Marks an entry as one of the two tools that are advertised in place of a catalogue."""

    kind: FrontKind
    catalogue: Catalogue


_OUTSIDE = "This tool works only in the registry that searchable() gave, or in one that holds it."


def search_tools(query: str, search: Hidden[Any] = None) -> list[dict[str, Any]]:
    """Give the matches whole. The dispatch binds `search`.

    Args:
        query: Keywords for the task, or a tool's name.
    """
    if search is None:
        raise ToolError(_OUTSIDE)
    return [
        {"name": each.name, "description": each.description, "parameters": each.parameters}
        for each in search(query)
    ]


def call_tool(name: str, arguments: msgspec.Raw = msgspec.Raw(b"{}")) -> None:  # noqa: B008
    """Only declare the arguments. The dispatch unwraps a call to it, so that it never runs."""
    raise ToolError(_OUTSIDE)


_CALL_SCHEMA = {
    "type": "object",
    "properties": {
        "name": {"type": "string", "description": "The tool's name, as the search gave it."},
        "arguments": {"type": "object", "description": "Arguments that fit the tool's parameters."},
    },
    "required": ["name"],
    "additionalProperties": False,
}
_DESCRIPTIONS = {
    "search_tools": (
        "Find more tools, as only a few are listed. Give a few keywords for the task, in the "
        "language of the tools' descriptions, which is usually English. It returns the name, "
        "description and parameters of the best matches. Run one with {prefix}call_tool. If none "
        "fits, search again with other words."
    ),
    "call_tool": "Run a tool that {prefix}search_tools has found.",
}


def front_tool(kind: FrontKind, prefix: str = "") -> FunctionTool:
    """Make a front tool. Its description names the other one, which has the same prefix."""
    name, description = prefix + kind, _DESCRIPTIONS[kind].format(prefix=prefix)
    if kind == "search_tools":
        return tool(
            search_tools, name=name, description=description, max_output=None, sequential=False
        )
    return tool(
        call_tool, name=name, description=description, parameters=_CALL_SCHEMA, strict=False
    )
