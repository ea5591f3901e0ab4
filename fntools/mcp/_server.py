"""Tools as an MCP server."""

from __future__ import annotations

import asyncio
import contextlib
import sys
from collections.abc import Collection, Coroutine
from typing import Any, Literal

import anyio
from mcp import MCPError, UrlElicitationRequiredError, types
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server
from mcp.server.transport_security import TransportSecuritySettings

from fntools._concurrency.waiting import AWAITING
from fntools._parse.input import MAX_BYTES
from fntools._records import Confirm, OnResult, ToolCall
from fntools._registry.registry import as_registry
from fntools._registry.serving import ContextOption, check_context, taking_turn
from fntools._run.failures import as_tool_error
from fntools._tool.settings import Settings
from fntools._tool.tool_lists import Tools
from fntools.errors import DefinitionError, UnknownTool
from fntools.mcp._access import guarded
from fntools.mcp._approval import get_clients_answer
from fntools.mcp._progress import sending_progress
from fntools.mcp._served_results import to_call_result

_ENVELOPE_BYTES = 2**16
"""Room in an HTTP request for all but the arguments."""


def server(
    tools: Tools,
    *,
    name: str = "fntools",
    instructions: str | None = None,
    context: ContextOption = None,
    confirm: Confirm | None = None,
    on_result: OnResult | None = None,
) -> Server[Any]:
    """Make the MCP SDK's `Server` for `tools`, to run on a transport of your choice.

    Args:
        tools: A list of tools, or a registry. The server follows a registry's later changes.
        name: The server's name, for clients.
        instructions: What clients are told about using the server.
        context: Values for hidden parameters, laid over the registry's own. Or a function, sync
            or async, that makes them for each call from the SDK's `ServerRequestContext`. A
            parameter annotated with that class needs none.
        confirm: Approves the calls that need it, in place of the registry's `confirm`.
            `ask_client` asks the client's user. With none, such calls are refused.
        on_result: Is given each call and its result, after the registry's `on_result`.

    Raises:
        DefinitionError: If two tools have one name, or a hidden parameter has no value. With a
            `context` function, the latter fails the call.
    """
    registry, overrides = as_registry(tools), Settings.of(None, confirm, on_result)
    if not isinstance(instructions, str | None):
        raise DefinitionError(f"instructions must be a string, not {instructions!r:.60}.")
    check_context(registry._dispatcher(), context, [ServerRequestContext])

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
        # For a call through `call_tool`, this is that tool, and `route.tool` is the one that runs.
        named = dispatcher.index.resolve(params.name)
        # Without HTTP, a lifespan has one client, which may send the calls of a turn at once.
        turn = id(request.lifespan_context) if request.request is None else None
        try:
            async with sending_progress(request.session):
                async with taking_turn(route, turn, context, {ServerRequestContext: request}):
                    question = await get_clients_answer(route, request, params)
                    if question is not None:
                        return question
                    result = await route.run_and_record()
                await route.report(result)
            if named is not None:
                return to_call_result(result, route, named.tool.output_schema)
            if not isinstance(result.error, UnknownTool):  # A hook has answered the unknown name.
                return to_call_result(result, route, None)
        except SystemExit as error:  # As argparse raises. One call must not end the server.
            raise MCPError(types.INTERNAL_ERROR, "The tool tried to exit the process.") from error
        except UrlElicitationRequiredError:  # It is written for the client.
            raise
        except Exception as error:  # The SDK may send its message, so it is logged and masked.
            masked = as_tool_error(error, params.name, "mask", running=True)
            raise MCPError(types.INTERNAL_ERROR, str(masked)) from None
        raise MCPError(types.INVALID_PARAMS, result.text)

    return Server(
        name,
        instructions=instructions,
        on_list_tools=list_tools,
        on_call_tool=call_tool,
        get_tool_input_schema=input_schema,
    )


def serve(
    tools: Tools,
    *,
    transport: Literal["stdio", "http"] = "stdio",
    host: str = "127.0.0.1",
    port: int = 8000,
    name: str = "fntools",
    instructions: str | None = None,
    context: ContextOption = None,
    confirm: Confirm | None = None,
    on_result: OnResult | None = None,
    token: str | Literal[False] | None = None,
    origins: Collection[str] = (),
) -> None:
    """Serve `tools` over MCP, until the client leaves or the process is stopped.

    Args:
        tools: A list of tools, or a registry.
        transport: "stdio", or "http" for streamable HTTP at `/mcp`, which is stateless.
        host: The address to listen on, for HTTP.
        port: The port to listen on, for HTTP.
        name: As for `server`.
        instructions: As for `server`.
        context: As for `server`.
        confirm: As for `server`.
        on_result: As for `server`.
        token: The bearer token that each HTTP request must have. A `host` other than loopback
            needs one, or False if a proxy in front of it does the authentication.
        origins: The web pages that may call over HTTP, such as "https://app.example.com". A page
            on loopback must be named too.

    Raises:
        DefinitionError: If `transport`, `token` or `origins` is wrong, if `host` needs a token,
            and where `server` does.
    """
    if transport not in ("stdio", "http"):
        raise DefinitionError(f'transport must be "stdio" or "http", not {transport!r}.')
    sdk_server = server(
        tools,
        name=name,
        instructions=instructions,
        context=context,
        confirm=confirm,
        on_result=on_result,
    )
    if transport == "stdio":
        anyio.run(_serve_stdio, sdk_server)
        return
    import uvicorn

    sdk_app = sdk_server.streamable_http_app(
        stateless_http=True,
        max_request_body_size=MAX_BYTES + _ENVELOPE_BYTES,
        # `guarded` checks the headers in its place, and does so on every host.
        transport_security=TransportSecuritySettings(enable_dns_rebinding_protection=False),
    )
    app = guarded(sdk_app, host, token, origins)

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


def contain_exits() -> None:
    """Make each later task of the running loop fail, where it would exit. Only for our own loops.

    asyncio lets a task's `SystemExit` stop its whole loop, before any caller could catch it.
    """
    asyncio.get_running_loop().set_task_factory(_make_task)


def _make_task(loop: Any, coroutine: Any, **options: Any) -> asyncio.Task[Any]:
    task = asyncio.Task(_without_exit(coroutine), loop=loop, **options)
    task.add_done_callback(lambda _: coroutine.close())  # It may be cancelled before it starts.
    return task


async def _without_exit(coroutine: Coroutine[Any, Any, Any]) -> Any:
    try:
        return await coroutine
    except SystemExit as error:
        raise RuntimeError("A task tried to exit the process.") from error
