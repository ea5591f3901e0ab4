"""Making a tool of whatever a list of tools may hold."""

from __future__ import annotations

import abc
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, TypeAlias

from fntools._records import Tool
from fntools._tool.decorator import tool
from fntools._tool.function_tool import FunctionTool
from fntools.errors import DefinitionError

ToolLike: TypeAlias = Callable[..., Any] | Tool | Iterable[FunctionTool]
Tools: TypeAlias = Iterable[object]
"""Of `ToolLike`s. A list of unlike tools is a `list[object]` to mypy, and must be accepted."""


class ToolCollection(abc.ABC):
    """What a registry is to the layers below it: something that stands for several tools."""

    @abc.abstractmethod
    def __iter__(self) -> Iterator[FunctionTool]: ...


def items_of(tools: Tools) -> list[Any]:
    """Check that `tools` is a list of tools or the like, and not one tool or a mapping."""
    if isinstance(tools, str | Mapping) or not isinstance(tools, Iterable):
        raise DefinitionError(f"Give a list of tools, not a {type(tools).__name__}.")
    return list(tools)


def tools_in(tools: Tools) -> list[FunctionTool]:
    """Make a tool of each item. A registry stands for the tools that it advertises."""
    made: list[FunctionTool] = []
    for item in items_of(tools):
        if isinstance(item, ToolCollection):
            made += item
        elif isinstance(item, str) or item is ...:
            raise DefinitionError(f"{item!r} is not a tool. Give the function, not its name.")
        else:
            made.append(tool(item))
    return made
