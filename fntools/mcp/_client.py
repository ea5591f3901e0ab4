"""The tools of one MCP server, or of several, as a registry."""

from __future__ import annotations

import asyncio
import contextlib
import contextvars
import functools
import os
import threading
from collections.abc import Awaitable, Callable, Iterable, Mapping
from concurrent.futures import CancelledError, Future
from typing import Any, Unpack, cast

import anyio
import mcp
from anyio.abc import TaskGroup
from mcp import types

from fntools._concurrency import loops
from fntools._concurrency.waiting import (
    AWAITING,
    BLOCKING,
    Waiter,
    run_blocking,
    shielded,
    wait_for_task,
)
from fntools._registry.registry import ToolRegistry
from fntools._run.progress import report_progress
from fntools._stringify.rendered import Rendered, RenderingFunction
from fntools._support.warn import warn
from fntools._tool import options as _options
from fntools._tool.function_tool import FunctionTool
from fntools.errors import DefinitionError, ToolError
from fntools.mcp._endpoint import Endpoint
from fntools.mcp._progress import relay
from fntools.mcp._remote_results import read_result
from fntools.mcp._remote_server import RemoteServer
from fntools.mcp._secrets import keep_secret
from fntools.mcp._server import contain_exits
from fntools.mcp._sessions import may_have_run, unreachable
from fntools.mcp._transports import check_headers, first_error

_CLOSING_SECONDS = 10
_ABORTING_SECONDS = 2.5
"""For giving up on a URL. A program is always waited for, since it must not be left running."""
_SPEC_KEYS = ("name", "description", "inputSchema", "annotations")


def connect(
    target: Any,
    *,
    servers: Iterable[str] | None = None,
    headers: Mapping[str, str] | None = None,
    structured: bool = False,
    **options: Unpack[_options.OptionKeywords],
) -> Connection:
    """Give the tools of MCP servers as a `ToolRegistry`, in a `with` or `async with` block.

    If the connection is lost, the next call connects again. A call that may have run is never
    repeated. If a server announces a change of its tools, the registry follows it. What you
    have registered or unregistered there stays so.

    Args:
        target: A URL, `mcp.StdioServerParameters`, a `Server`, or an `mcp.Client` that has not
            been entered. Or a configuration: a mapping with `mcpServers` or `servers`, or the path
            of such a `.json` or `.jsonc` file. That starts programs, so trust it as you do code.
            Each of its tools is named `server_tool`.
        servers: For a configuration, the names of the entries to use.
        headers: For a URL, the HTTP headers to send.
        structured: Whether a result's `value` is its structured content, where it has any. The
            tools then keep the server's output schemas.
        **options: Options for each tool. `timeout` also bounds connecting and listing the tools.

    Raises:
        DefinitionError: If an option, the target or the configuration is wrong. Or, on entering
            the block, if two servers' tools would have one name.
        ConnectionError: On entering the block, if a server cannot be reached or does not list
            its tools in time.
    """
    _options.change_options(_options.DEFAULTS, options)
    return Connection(_endpoints(target, servers, headers), structured, options)


def _endpoints(
    target: Any, names: Iterable[str] | None, headers: Mapping[str, str] | None
) -> list[Endpoint]:
    address = target.server if isinstance(target, mcp.Client) else target
    is_url = isinstance(address, str) and "://" in address
    is_path = isinstance(target, str | os.PathLike) and not is_url
    if is_path and not os.fspath(target).lower().endswith((".json", ".jsonc")):
        raise DefinitionError(  # It is not quoted, since it may hold a key.
            'The target is no URL such as "https://…", and no .json or .jsonc file. For a program, '
            "give mcp.StdioServerParameters."
        )
    if headers is not None and not is_url:
        raise DefinitionError('headers= is for a URL. In a configuration, give an entry "headers".')
    if is_path or isinstance(target, Mapping):
        from fntools.mcp._configuration import read_configuration

        return read_configuration(target, names)
    if names is not None:
        raise DefinitionError(
            "servers= chooses entries of a configuration, and this is one server."
        )
    sent = {} if headers is None else check_headers(headers)
    return [Endpoint(target, sent, secrets=list(sent.items()))]


class RemoteRegistry(ToolRegistry):
    """The registry of a `Connection`."""

    instructions: str = ""
    """What the servers said about their use. No model gets it unless you send it."""


class _RemoteFunction(RenderingFunction):
    """Call the tool on its MCP server."""

    def __init__(
        self, send: Callable[[dict[str, Any]], Awaitable[types.CallToolResult]], structured: bool
    ) -> None:
        self._send = send
        self._structured = structured

    async def render(self, arguments: dict[str, Any], /) -> Rendered:
        return read_result(await self._send(arguments), structured=self._structured)


class Connection:
    """What `connect` gives: a context manager, sync or async, that is entered once.

    The SDK's client runs on a thread and a loop of its own, so that sync, asyncio and trio callers
    can all reach it, and no local tool can block it.
    """

    def __init__(
        self, endpoints: list[Endpoint], structured: bool, options: _options.OptionKeywords
    ) -> None:
        self._servers = [RemoteServer(each, options.get("timeout")) for each in endpoints]
        self._registry = RemoteRegistry()
        self._structured = structured
        self._options = options
        self._started: Future[tuple[loops.Loop, anyio.CancelScope, anyio.Event]] = Future()
        self._opened: Future[list[str]] = Future()
        """The warnings of the first listing."""
        self._ended: Future[None] = Future()
        self._calls: set[loops.Task] = set()
        self._is_open = False
        self._process_id: int | None = None

    def __enter__(self) -> RemoteRegistry:
        return run_blocking(self._open(BLOCKING))

    def __exit__(self, *_: object) -> None:
        run_blocking(self._close(BLOCKING))

    async def __aenter__(self) -> RemoteRegistry:
        return await self._open(AWAITING)

    async def __aexit__(self, *_: object) -> None:
        await self._close(AWAITING)

    async def _open(self, waiter: Waiter) -> RemoteRegistry:
        if self._process_id is not None:
            raise DefinitionError("A connection is entered once. Call connect() again.")
        self._process_id = os.getpid()
        threading.Thread(
            target=contextvars.Context().run, args=(self._run,), name="fntools-mcp", daemon=True
        ).start()
        try:
            timeout = self._options.get("timeout")
            if not await waiter.wait(self._opened, timeout):
                late = [each for each in self._servers if each.first_definitions is None]
                error = TimeoutError(f"it has not listed its tools in {timeout:g} s")
                raise unreachable(error, late[0].endpoint.where if late else "")
            for warning in self._opened.result():
                warn(warning)
        except BaseException:
            await self._close(waiter)
            raise
        self._is_open = True
        return self._registry

    async def _close(self, waiter: Waiter) -> None:
        self._is_open = False
        if self._process_id != os.getpid():  # The session belongs to the parent of this fork.
            return
        loop, scope, leave = self._started.result()
        for call in list(self._calls):
            call.cancel()
        has_opened = self._opened.done() and self._opened.exception() is None
        with contextlib.suppress(RuntimeError):  # The loop has ended already.
            loop.soon(leave.set if has_opened else scope.cancel)
        targets = [server.client.server for server in self._servers]
        has_programs = any(isinstance(each, mcp.StdioServerParameters) for each in targets)
        seconds = _CLOSING_SECONDS if has_opened or has_programs else _ABORTING_SECONDS
        with shielded(waiter):
            await waiter.wait(self._ended, seconds)

    def _run(self) -> None:
        """Run the connection's loop, on its thread."""
        try:
            keep_secret(
                (secret for each in self._servers for secret in each.endpoint.secrets),
                has_url=any(isinstance(each.client.server, str) for each in self._servers),
            )
            anyio.run(self._stay_connected)
        except BaseException as error:
            if not self._opened.done():
                self._opened.set_exception(unreachable(error))
        finally:
            self._is_open = False
            self._ended.set_result(None)

    async def _stay_connected(self) -> None:
        contain_exits()  # A server in this process runs its tools on this loop.
        async with anyio.create_task_group() as tasks:
            leave = anyio.Event()
            self._started.set_result((loops.current_loop(), tasks.cancel_scope, leave))
            try:
                self._opened.set_result(await self._start_servers(tasks))
            except Exception as error:  # It is told at once, since the others take time to end.
                self._opened.set_exception(first_error(error))
                raise
            async with anyio.create_task_group() as followers:
                for server in self._servers:
                    followers.start_soon(server.follow)
                await leave.wait()
                followers.cancel_scope.cancel()
            for server in self._servers:
                server.sessions.close()
            tasks.cancel_scope.deadline = anyio.current_time() + _CLOSING_SECONDS / 2

    async def _start_servers(self, tasks: TaskGroup) -> list[str]:
        """Start the servers side by side, and fill the registry. Returns the warnings."""
        async with anyio.create_task_group() as listings:
            for server in self._servers:
                server.start(tasks, self._registry, self._make_tool)
                listings.start_soon(server.list_tools)
        warnings = []
        for server in self._servers:  # In the order given, so that a prompt's cache stays valid.
            warnings += server.listing.update(server.first_definitions or {})
        _check_no_clash(self._servers)
        self._registry.instructions = _instructions(self._servers)
        return warnings

    def _make_tool(self, server: RemoteServer, definition: dict[str, Any]) -> FunctionTool:
        send = functools.partial(self._call, server, definition["name"])
        spec = {key: definition.get(key) for key in _SPEC_KEYS}
        spec["name"] = server.endpoint.prefix + definition["name"]
        tool = FunctionTool.from_spec(spec, _RemoteFunction(send, self._structured))
        schema = definition.get("outputSchema")
        if self._structured and isinstance(schema, dict):
            with contextlib.suppress(DefinitionError):  # The tool is of use without it.
                tool = tool.replace(output_schema=schema)
        return tool.replace(**self._options)

    async def _call(
        self, server: RemoteServer, remote_name: str, arguments: dict[str, Any]
    ) -> types.CallToolResult:
        """Make a call on the connection's loop, from any other."""
        name = server.endpoint.prefix + remote_name
        if self._process_id != os.getpid():
            raise ToolError(
                f'"{name}" was not run: the connection to its server belongs to the process that '
                "this one was forked from. Call connect() in this process."
            )
        if not self._is_open:
            raise ToolError(f'"{name}" gave no result: the connection to its server is closed.')
        # Listeners run on the caller's loop. On the connection's, they would hold up every call.
        async with relay(_report) as add_report:
            send = functools.partial(server.call_tool, remote_name, arguments, add_report)
            task = loops.Task(send, contextvars.Context())
            self._calls.add(task)
            try:
                task.start_on(self._started.result()[0])
                return cast("types.CallToolResult", await wait_for_task(AWAITING, task))
            except (asyncio.CancelledError, CancelledError):
                if self._is_open or not task.future.done():
                    raise
                raise may_have_run(name, "the connection to its server is closed") from None
            finally:
                self._calls.discard(task)


def _check_no_clash(servers: list[RemoteServer]) -> None:
    owners: dict[str, Endpoint] = {}
    for server in servers:
        for name in sorted(server.listing.wire_names):
            owner = owners.setdefault(name, server.endpoint)
            if owner is not server.endpoint:
                raise DefinitionError(
                    f"{server.endpoint.where}Its tool {name!r} has the name of one from the server "
                    f'{owner.name!r}. Rename one entry, or put the tool in its "excludeTools".'
                )


def _instructions(servers: list[RemoteServer]) -> str:
    """Join what the servers said. If there are several, each text has its server's name."""
    if len(servers) == 1:
        return servers[0].instructions
    texts = [f"{each.endpoint.name}: {each.instructions}" for each in servers if each.instructions]
    return "\n\n".join(texts)


async def _report(done: float, total: float | None, message: str | None) -> None:
    report_progress(done, total, message)
