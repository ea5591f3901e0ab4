"""Reading all of an MCP server's tools, whatever is wrong with some of them."""

from __future__ import annotations

from typing import Any

import mcp
from mcp import types

from fntools.mcp._sessions import NotConnected

MAX_PAGES = 10_000
MAX_PAGES_WITHOUT_A_NEW_TOOL = 100

_REQUIRED_PART = ("name", "description", "inputSchema")
_OPTIONAL_PART = ("annotations", "outputSchema")


class Listing:
    """The definitions of a server's tools, and the reasons why others were skipped."""

    def __init__(self) -> None:
        self.definitions: list[dict[str, Any]] = []
        self.skipped: list[str] = []
        self._optional_parts: dict[str, dict[str, Any]] = {}
        self._seen: set[str] = set()

    async def read(self, client: mcp.Client) -> None:
        """Read every page. Raises `ConnectionError` if the pages have no end."""
        cursor: str | None = None
        cursors = {cursor}
        last_useful_page = 0
        for number in range(1, MAX_PAGES + 1):
            try:
                page = await client.list_tools(cursor=cursor)
            except mcp.MCPError as error:
                # An empty cursor is a cursor, but some servers mean the end by it, and refuse it.
                if cursor == "" and type(error) is mcp.MCPError:
                    return
                raise
            if self._add(page.tools):
                last_useful_page = number
            cursor = page.next_cursor
            if cursor in cursors:
                return
            cursors.add(cursor)
            if number - last_useful_page >= MAX_PAGES_WITHOUT_A_NEW_TOOL:
                break
        raise NotConnected(f"The MCP server's list of tools has not ended after {number} pages.")

    def _add(self, tools: list[types.Tool]) -> bool:
        """Keep the tools that no earlier page had, and tell whether there were any."""
        count = len(self.definitions)
        for tool in tools:
            if (text := tool.model_dump_json()) not in self._seen:
                self._seen.add(text)
                definition = tool.model_dump(by_alias=True, exclude_none=True)
                self.definitions.append(definition | self._optional_parts.get(tool.name, {}))
        return len(self.definitions) > count

    async def screen(self, message: Any, call_next: Any) -> Any:
        """Take what may be malformed out of a page, since the SDK would refuse the whole page.

        This is a middleware for `mcp.Client`.
        """
        result = await call_next(message)
        if message.method != "tools/list" or not isinstance(result.get("tools"), list):
            return result
        usable = []
        for each in result["tools"]:
            try:
                tool = types.Tool.model_validate({key: each.get(key) for key in _REQUIRED_PART})
                if tool.input_schema.get("type") != "object":
                    raise ValueError("the root of its schema is not an object")
            except (ValueError, AttributeError):
                self.skipped.append(f"{each!r:.200}. It needs a name and a schema of type object.")
                continue
            usable.append(tool.model_dump(by_alias=True, exclude_none=True))
            self._optional_parts.setdefault(tool.name, {k: each.get(k) for k in _OPTIONAL_PART})
        return {**result, "tools": usable}
