"""`RemoteServer`: the sessions with one server, and its tools.

All of this runs on the event loop of one `Connection`.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import mcp
from anyio.abc import TaskGroup
from mcp import types
from mcp.client import NotificationFilter

from fntools._registry.registry import ToolRegistry
from fntools._run.progress import OnProgress
from fntools._tool.function_tool import FunctionTool
from fntools.mcp._endpoint import Endpoint
from fntools.mcp._listing import Definitions, Listing, read_definitions, wrap_definitions
from fntools.mcp._remote_results import replace_unreadable_blocks
from fntools.mcp._sessions import Sessions, unreachable

_LISTING_SECONDS = 60
"""For listing the tools again, if the connection has no timeout."""


class RemoteServer:
    """One of a connection's servers."""

    def __init__(self, endpoint: Endpoint, timeout: float | None) -> None:
        self.endpoint = endpoint
        self.instructions = ""
        self.first_definitions: Definitions | None = None
        target = endpoint.target
        self.client = target if isinstance(target, mcp.Client) else mcp.Client(target)
        self._timeout = timeout

    def start(
        self,
        tasks: TaskGroup,
        registry: ToolRegistry,
        make_tool: Callable[[RemoteServer, dict[str, Any]], FunctionTool],
    ) -> None:
        """Begin to connect, in `tasks`."""
        self.listing = Listing(registry, self.endpoint, functools.partial(make_tool, self))
        # Ours go outside any middleware that the user has given the client.
        ours = [wrap_definitions, replace_unreadable_blocks, NotificationFilter(self._notice)]
        self.client.middleware = [*ours, *(self.client.middleware or ())]  # type: ignore[list-item]
        # The SDK checks a result after the run, and its errors would hide that the tool did run.
        self.client.validate_tool_results = False
        self.sessions = Sessions(
            self.client, self.endpoint, tasks, self._timeout, self.listing.note_change
        )

    def _notice(self, notification: Any) -> Any:
        if notification.method == "notifications/tools/list_changed":
            self.listing.note_change()
        return notification

    async def list_tools(self) -> None:
        """Read the first definitions. Raises `ConnectionError`, which names the server."""
        try:
            client = await self.sessions.client()
            self.instructions = client.instructions or ""
            self.first_definitions = await read_definitions(client)
            return
        except Exception as error:
            failure = unreachable(error, self.endpoint.where)
        raise failure  # Within `except`, it would be chained to an error that may quote a secret.

    async def follow(self) -> None:
        """Follow the changes of the server's tools, until cancelled."""
        await self.listing.follow(self.sessions.client, self._timeout or _LISTING_SECONDS)

    async def call_tool(
        self, name: str, arguments: dict[str, Any], add_report: OnProgress
    ) -> types.CallToolResult:
        async def forward(progress: float, total: float | None, message: str | None) -> None:
            add_report(progress, total, message)

        result = await self.sessions.call_tool(name, arguments, forward)
        await self.listing.catch_up()
        return result
