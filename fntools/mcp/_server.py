"""Tools as an MCP server."""

from __future__ import annotations

import contextlib
import sys
from typing import Any, Literal

import anyio
from mcp import MCPError, types
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server

from fntools._concurrency.waiting import AWAITING
from fntools._parse.input import MAX_BYTES
from fntools._registry.registry import as_registry
from fntools._registry.settings import Settings
from fntools._tool.decorator import Tools
from fntools._types import Confirm, Context, OnResult, ToolCall
from fntools.errors import DefinitionError, UnknownTool
from fntools.mcp._approval import get_clients_answer
from fntools.mcp._exits import contain_exits
from fntools.mcp._progress import sending_progress
from fntools.mcp._served_results import to_call_result

_ENVELOPE_BYTES = 2**16
"""Room in an HTTP request for all but the arguments."""


def server(
    tools: Tools,
    *,
    name: str = "fntools",
    context: Context = None,
    confirm: Confirm | None = None,
    on_result: OnResult | None = None,
) -> Server[Any]:
    """Make the MCP SDK's `Server` for `tools`, to run on a transport of your choice.

    Args:
        tools: A list of tools, or a registry. The server follows a registry's later changes.
        name: The server's name, for clients.
        context: Values for hidden parameters, laid over the registry's own.
        confirm: Approves the calls that need it, in place of the registry's `confirm`.
            `ask_client` asks the client's user. With none, such calls are refused.
        on_result: Is given each call and its result, after the registry's `on_result`.

    Raises:
        DefinitionError: If two tools have one name, or a hidden parameter has no value.
    """
    registry, overrides = as_registry(tools), Settings.of(context, confirm, on_result)
    registry._dispatcher(overrides).check_hidden_values()

    async def list_tools(_: object, params: object) -> types.ListToolsResult:
        listed = [types.Tool.model_validate(each) for each in registry.definitions("mcp")]
        return types.ListToolsResult(tools=listed)

    def input_schema(name: str) -> dict[str, Any] | None:
        """Find one schema. Without this, the SDK lists all the tools for each call over HTTP."""
        tool = registry.resolve(name)
        return None if tool is None else tool.parameters

    async def call_tool(
        request: ServerRequestContext[Any], params: types.CallToolRequestParams
    ) -> types.CallToolResult | types.InputRequiredResult:
        dispatcher = registry._dispatcher(overrides)
        call = ToolCall(params.name, params.arguments, str(request.request_id))
        route = dispatcher.route(AWAITING, call)
        try:
            if question := await get_clients_answer(route, request, params):
                return question
            async with sending_progress(request.session):
                result = await route.complete()
        except SystemExit as error:  # As argparse raises. One call must not end the server.
            raise MCPError(types.INTERNAL_ERROR, "The tool tried to exit the process.") from error
        # For a call through `call_tool`, this is that tool, and `route.tool` is the one that ran.
        named = dispatcher.index.resolve(params.name)
        if named is None and isinstance(result.error, UnknownTool):
            raise MCPError(types.INVALID_PARAMS, result.text)
        return to_call_result(result, route, None if named is None else named.tool.output_schema)

    return Server(
        name, on_list_tools=list_tools, on_call_tool=call_tool, get_tool_input_schema=input_schema
    )


def serve(
    tools: Tools,
    *,
    transport: Literal["stdio", "http"] = "stdio",
    host: str = "127.0.0.1",
    port: int = 8000,
    name: str = "fntools",
    context: Context = None,
    confirm: Confirm | None = None,
    on_result: OnResult | None = None,
) -> None:
    """Serve `tools` over MCP, until the client leaves or the process is stopped.

    Args:
        tools: A list of tools, or a registry.
        transport: "stdio", or "http" for streamable HTTP at `/mcp`, which is stateless and has
            no authentication.
        host: The address to listen on, for HTTP.
        port: The port to listen on, for HTTP.
        name: As for `server`.
        context: As for `server`.
        confirm: As for `server`.
        on_result: As for `server`.

    Raises:
        DefinitionError: If `transport` is unknown, and where `server` does.
    """
    if transport not in ("stdio", "http"):
        raise DefinitionError(f'transport must be "stdio" or "http", not {transport!r}.')
    sdk_server = server(tools, name=name, context=context, confirm=confirm, on_result=on_result)
    if transport == "stdio":
        anyio.run(_serve_stdio, sdk_server)
        return
    import uvicorn

    app = sdk_server.streamable_http_app(
        stateless_http=True, host=host, max_request_body_size=MAX_BYTES + _ENVELOPE_BYTES
    )

    async def contained_app(scope: Any, receive: Any, send: Any) -> None:
        contain_exits()
        await app(scope, receive, send)

    uvicorn.run(contained_app, host=host, port=port, access_log=False)


async def _serve_stdio(sdk_server: Server[Any]) -> None:
    contain_exits()
    async with stdio_server() as (reader, writer):
        # The SDK diverts the descriptor, but text left in Python's buffer would reach the client.
        sys.stdout.flush()
        with contextlib.redirect_stdout(sys.stderr):
            await sdk_server.run(reader, writer, sdk_server.create_initialization_options())
