"""A registry's tools at one moment, and how a name finds one of them."""

from __future__ import annotations

import sys
from collections.abc import Iterable
from typing import NamedTuple

from fntools._support.text import did_you_mean, encodable, printable, shorten
from fntools._tool.function_tool import FunctionTool
from fntools._types import ToolCall, ToolResult
from fntools.errors import DefinitionError, ToolError, UnknownTool


class Entry(NamedTuple):
    tool: FunctionTool
    wire_name: str
    cell: int | None
    """The notebook cell execution that registered it."""


def _current_cell() -> int | None:
    get_shell = getattr(sys.modules.get("IPython"), "get_ipython", lambda: None)
    return getattr(get_shell(), "execution_count", None)


class ToolIndex(NamedTuple):
    """Never changed once made, so that lookups need no lock."""

    by_name: dict[str, Entry]
    by_wire_name: dict[str, Entry]

    def adding(self, tools: Iterable[FunctionTool], *, replace: bool) -> ToolIndex:
        by_name, by_wire_name, cell = dict(self.by_name), dict(self.by_wire_name), _current_cell()
        for tool in tools:
            entry = Entry(tool, tool.wire_name, cell)
            taken = by_wire_name.get(entry.wire_name)
            if taken is not None and taken.tool != tool:
                is_rerun = None not in (cell, taken.cell) and taken.cell != cell
                if not is_rerun and not (replace and taken.tool.name == tool.name):
                    raise _clash(taken, tool)
                if taken.tool.name != tool.name:
                    del by_name[taken.tool.name]
            by_name[tool.name] = by_wire_name[entry.wire_name] = entry
        return ToolIndex(by_name, by_wire_name)

    def without(self, entry: Entry) -> ToolIndex:
        by_name, by_wire_name = dict(self.by_name), dict(self.by_wire_name)
        del by_name[entry.tool.name], by_wire_name[entry.wire_name]
        return ToolIndex(by_name, by_wire_name)

    def exactly(self, name: object) -> Entry | None:
        return (
            self.by_name.get(name) or self.by_wire_name.get(name) if isinstance(name, str) else None
        )

    def resolve(self, name: object) -> FunctionTool | None:
        """The tool that a model means by `name`. A near miss means none."""
        entry = self.exactly(name)
        if entry is not None or not isinstance(name, str):
            return entry.tool if entry else None
        bare = name.removeprefix("functions.")
        entry = self.exactly(bare)
        if entry is not None:
            return entry.tool
        folded = bare.casefold()
        alike = [
            each.tool
            for each in self.by_name.values()
            if folded in (each.tool.name.casefold(), each.wire_name.casefold())
        ]
        return alike[0] if len(alike) == 1 else None

    def unknown(self, call: ToolCall) -> ToolResult:
        called = printable(encodable(shorten(str(call.name), 128)))
        names = sorted(self.by_wire_name)
        listed = shorten(", ".join(names), 1500)
        offer = f"The tools are: {listed}" if names else "There are no tools"
        message = f'There is no tool "{called}"{did_you_mean(called, names)}. {offer}.'
        return refused(call, UnknownTool(message)._mark_as_refusal())


def refused(call: ToolCall, error: ToolError) -> ToolResult:
    """The result of a call that reached no tool."""
    return ToolResult(str(error), None, call.name, call.id, error=error)


def _clash(taken: Entry, tool: FunctionTool) -> DefinitionError:
    if taken.tool.name == tool.name:
        return DefinitionError(
            f"Another tool already has the name {tool.name!r}. Rename one with .replace(name=...), "
            "or use register(..., replace=True)."
        )
    return DefinitionError(
        f"The tools {taken.tool.name!r} and {tool.name!r} would both reach providers as "
        f"{taken.wire_name!r}. Rename one with .replace(name=...)."
    )
