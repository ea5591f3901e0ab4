"""A server's tools in a registry: reading them, whatever is wrong with some, and following changes.

All of this runs on the event loop of one `Connection`.
"""

from __future__ import annotations

import json
from collections.abc import Awaitable, Callable
from typing import Any

import anyio
import mcp
from mcp import types
from mcp_types.version import MODERN_PROTOCOL_VERSIONS

from fntools._registry.registry import ToolRegistry
from fntools._support.log import log_exception
from fntools._support.text import printable
from fntools._support.warn import warn
from fntools._tool.function_tool import FunctionTool
from fntools.errors import DefinitionError
from fntools.mcp._endpoint import Endpoint
from fntools.mcp._secrets import without_secrets
from fntools.mcp._sessions import NotConnected

Definitions = dict[str, dict[str, Any]]
"""The definitions of a server's tools, by their JSON."""

MAX_PAGES = 10_000
MAX_PAGES_WITHOUT_A_NEW_TOOL = 100

_CATCH_UP_SECONDS = 2
_SECONDS_BETWEEN_LISTINGS = 0.1


class Listing:
    """Keeps `registry` in step with a server, and leaves alone what the user has changed in it."""

    def __init__(
        self,
        registry: ToolRegistry,
        endpoint: Endpoint,
        make_tool: Callable[[dict[str, Any]], FunctionTool],
    ) -> None:
        self.registry = registry
        self.wire_names: set[str] = set()
        """Of each tool that was made, whether or not the registry took it."""
        self._endpoint = endpoint
        self._make_tool = make_tool
        self._tools: dict[str, FunctionTool | None] = {}
        """The tool for each definition, as JSON, of the last listing. None if it was skipped."""
        self._taken_over: set[str] = set()
        """The names of the server's tools that the user has removed or replaced."""
        self._has_changed = anyio.Event()
        self._is_current = anyio.Event()
        """Is set when the tools have been listed since the last change."""
        self._is_current.set()

    def update(self, definitions: Definitions) -> list[str]:
        """Put a listing's tools into the registry. Returns a warning for each that is skipped."""
        outdated = self._forget_all_but(definitions)
        warnings = []
        for text, definition in definitions.items():
            name = definition.get("name")
            if text in self._tools or not self._endpoint.offers(name):
                continue
            self._tools[text] = None
            try:
                tool = self._make_tool(_checked(definition))
                self.wire_names.add(tool.wire_name)
                if tool.name not in self._taken_over:
                    # In one step, so that a call never finds a changed tool missing.
                    self._tools[text] = self.registry.register(tool, replace=tool.name in outdated)
                    outdated.discard(tool.name)
            except DefinitionError as error:
                warning = f"{self._endpoint.where}Skipped the MCP tool {name!r:.200}. {error}"
                warnings.append(printable(without_secrets(warning)))
        for name in outdated:
            self.registry.unregister(name)
        return warnings

    def _forget_all_but(self, definitions: Definitions) -> set[str]:
        """Forget what is no longer listed. Returns the names of our tools that came from it."""
        outdated = set()
        for text, tool in list(self._tools.items()):
            if tool is not None and tool not in self.registry:
                self._taken_over.add(tool.name)
            if text not in definitions:
                del self._tools[text]
                if tool is not None:
                    outdated.add(tool.name)
        return outdated - self._taken_over

    def note_change(self) -> None:
        """Have the tools listed again. Changes that come in a burst share one listing."""
        if not self._has_changed.is_set():
            self._has_changed.set()
            self._is_current = anyio.Event()

    async def follow(self, get_client: Callable[[], Awaitable[mcp.Client]], timeout: float) -> None:
        """Update the registry after each change, until cancelled. A failure leaves it as it is."""
        while True:
            await self._has_changed.wait()
            self._has_changed = anyio.Event()
            is_current = self._is_current
            try:
                with anyio.fail_after(timeout):
                    definitions = await read_definitions(await get_client())
                for warning in self.update(definitions):
                    warn(warning)
            except Exception as error:
                where = self._endpoint.where
                log_exception(f"{where}The MCP server's changed tools could not be listed.", error)
            is_current.set()
            await anyio.sleep(_SECONDS_BETWEEN_LISTINGS)  # A listing may itself announce a change.

    async def catch_up(self) -> None:
        """Wait briefly for an update under way, so that a model sees what its call has changed."""
        with anyio.move_on_after(_CATCH_UP_SECONDS):
            await self._is_current.wait()


async def read_definitions(client: mcp.Client) -> Definitions:
    """Read the definitions that are for a model, from every page.

    Raises:
        ConnectionError: If the pages have no end.
    """
    offered = client.server_capabilities
    if offered.tools is None and (offered.prompts or offered.resources):
        return {}
    found: Definitions = {}
    cursor: str | None = None
    cursors = {cursor}
    last_useful_page = 0
    for number in range(1, MAX_PAGES + 1):
        try:
            page = await client.list_tools(cursor=cursor, cache_mode="bypass")
        except mcp.MCPError as error:
            # Some servers declare nothing and have tools, and some mean the end by an empty cursor.
            has_no_tools = offered.tools is None and error.code == types.METHOD_NOT_FOUND
            if type(error) is mcp.MCPError and (has_no_tools or cursor == ""):
                return found
            raise
        count = len(found)
        for tool in page.tools:
            definition = (tool.meta or {})["definition"]
            if _is_for_model(definition):
                found[json.dumps(definition)] = definition
        if len(found) > count:
            last_useful_page = number
        cursor = page.next_cursor
        if cursor in cursors:
            return found
        cursors.add(cursor)
        if number - last_useful_page >= MAX_PAGES_WITHOUT_A_NEW_TOOL:
            break
    raise NotConnected(f"The MCP server's list of tools has not ended after {number} pages.")


def _is_for_model(definition: dict[str, Any]) -> bool:
    """Tell a model's tool from one that only the server's own interface may call."""
    match definition:
        case {"_meta": {"ui": {"visibility": list() | str() as visibility}}}:
            return "model" in visibility
    return True


def _checked(definition: dict[str, Any]) -> dict[str, Any]:
    match definition:
        case {"execution": {"taskSupport": "required"}}:
            raise DefinitionError("It runs only as a task, and this client makes plain calls.")
        case {"name": str(), "inputSchema": {"type": "object"}}:
            return definition
    raise DefinitionError("It needs a name and a schema of type object.")


async def wrap_definitions(message: Any, call_next: Any) -> Any:
    """Carry each definition past the SDK, which would refuse a whole page for one malformed tool.

    This is a middleware for `mcp.Client`.
    """
    result = await call_next(message)
    if message.method != "tools/list" or not isinstance(result.get("tools"), list):
        return result
    is_modern = message.context.protocol_version in MODERN_PROTOCOL_VERSIONS
    return {**result, "tools": [_wrapped(each, is_modern) for each in result["tools"]]}


def _wrapped(listed: object, is_modern: bool) -> dict[str, Any]:
    definition = listed if isinstance(listed, dict) else {}
    schema = definition.get("inputSchema")
    # In the 2026 era, the SDK reads from the schema which arguments it must send as headers too.
    kept = schema if is_modern and isinstance(schema, dict) else {}
    return {
        "name": str(definition.get("name")),
        "inputSchema": {**kept, "type": "object", "$schema": ""},
        "_meta": {"definition": definition},
    }
