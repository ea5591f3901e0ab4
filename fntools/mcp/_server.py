"""Tools as an MCP server."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Iterable
from typing import Any, Literal

import anyio
from mcp import MCPError, types
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server

from fntools._concurrency.waiting import AWAITING
from fntools._parse.input import MAX_BYTES
from fntools._registry.registry import as_registry
from fntools._registry.settings import Settings
from fntools._tool.decorator import ToolLike
from fntools._types import Confirm, Context, OnResult, ToolCall
from fntools.errors import DefinitionError, UnknownTool


def server(
    tools: Iterable[ToolLike],
    *,
    name: str = "fntools",
    context: Context = None,
    confirm: Confirm | None = None,
    on_result: OnResult | None = None,
) -> Server[Any]:
    """The SDK's `Server` for `tools`. Without a `confirm`, a call that needs one is refused."""
    registry, overrides = as_registry(tools), Settings.of(context, confirm, on_result)
    registry._dispatcher(overrides).check_hidden_values()

    async def list_tools(_: object, params: object) -> types.ListToolsResult:
        return types.ListToolsResult(
            tools=list(map(types.Tool.model_validate, registry.definitions("mcp")))
        )

    async def call_tool(request: Any, params: types.CallToolRequestParams) -> types.CallToolResult:
        try:
            call = ToolCall(params.name, params.arguments, str(request.request_id))
            result = await registry._dispatcher(overrides).route(AWAITING, call).complete()
        except SystemExit as error:  # As argparse raises. One call must not end the server.
            raise MCPError(types.INTERNAL_ERROR, "The tool tried to exit the process.") from error
        if isinstance(result.error, UnknownTool) and registry.resolve(params.name) is None:
            raise MCPError(types.INVALID_PARAMS, result.text)
        content: list[types.ContentBlock] = [types.TextContent(text=result.text)]
        content += [
            types.ImageContent(data=i._base64(), mime_type=str(i.media_type)) for i in result.images
        ]
        return types.CallToolResult(content=content, is_error=result.is_error)

    return Server(name, on_list_tools=list_tools, on_call_tool=call_tool)


def serve(
    tools: Iterable[ToolLike],
    *,
    transport: Literal["stdio", "http"] = "stdio",
    host: str = "127.0.0.1",
    port: int = 8000,
    name: str = "fntools",
    context: Context = None,
    confirm: Confirm | None = None,
    on_result: OnResult | None = None,
) -> None:
    """Serve `tools` until the client leaves or the process is stopped.

    HTTP is served at `/mcp`. It is stateless, and has no authentication.
    """
    if transport not in ("stdio", "http"):
        raise DefinitionError(f'transport must be "stdio" or "http", not {transport!r}.')
    made = server(tools, name=name, context=context, confirm=confirm, on_result=on_result)
    if transport == "stdio":
        anyio.run(_over_stdio, made)
        return
    import uvicorn

    app = made.streamable_http_app(
        stateless_http=True, host=host, max_request_body_size=MAX_BYTES + 2**16
    )
    uvicorn.run(app, host=host, port=port, access_log=False)


async def _over_stdio(made: Server[Any]) -> None:
    async with stdio_server() as (reader, writer):
        # The SDK diverts the descriptor, but text left in Python's buffer would reach the client.
        sys.stdout.flush()
        with contextlib.redirect_stdout(sys.stderr):
            await made.run(reader, writer, made.create_initialization_options())
