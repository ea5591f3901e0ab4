"""An MCP server's tools as a registry."""

from __future__ import annotations

import asyncio
import base64
import contextvars
import threading
import warnings
from concurrent.futures import Future
from typing import Any, Unpack

import anyio
import mcp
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
from fntools._support.text import printable, safe_str
from fntools._tool import options as _options
from fntools._tool.function_tool import FunctionTool
from fntools._types import Image
from fntools.errors import DefinitionError, ToolError

_CLOSING_SECONDS = 10
_USED_KEYS = ("name", "description", "inputSchema")


def connect(target: Any, **options: Unpack[_options.OptionKeywords]) -> Connection:
    """The tools of an MCP server as a `ToolRegistry`, for `with` or `async with`.

    `target` is a URL, `StdioServerParameters`, a `Server`, or an `mcp.Client` that is not yet
    entered. `options`, such as `timeout=`, go to each tool.
    """
    _options.change_options(_options.DEFAULTS, options)
    if isinstance(target, str) and "://" not in target:
        raise DefinitionError(
            f"{target!r} is no URL. For a program, give mcp.StdioServerParameters."
        )
    return Connection(target, options)


class Connection:
    """The SDK's client must be entered and left by one task. That task has a loop to itself, so
    sync, asyncio and trio callers can all reach it, and no tool can block it."""

    def __init__(self, target: Any, options: _options.OptionKeywords) -> None:
        is_client = isinstance(target, mcp.Client)
        self._client = target if is_client else mcp.Client(target, middleware=[self._screen])
        self._skipped: list[str] = []
        self._options = options
        self._listed: Future[list[types.Tool]] = Future()
        self._started: Future[tuple[loops.Loop, anyio.CancelScope, anyio.Event]] = Future()
        self._ended: Future[None] = Future()
        self._calls: set[loops.Task] = set()
        self._is_open = False

    def __enter__(self) -> ToolRegistry:
        return run_blocking(self._open(BLOCKING))

    def __exit__(self, *_: object) -> None:
        run_blocking(self._close(BLOCKING))

    async def __aenter__(self) -> ToolRegistry:
        return await self._open(AWAITING)

    async def __aexit__(self, *_: object) -> None:
        await self._close(AWAITING)

    async def _open(self, waiter: Waiter) -> ToolRegistry:
        if self._started.done():
            raise DefinitionError("A connection is entered once. Call connect() again.")
        threading.Thread(
            target=contextvars.Context().run, args=(self._own,), name="fntools-mcp", daemon=True
        ).start()
        try:
            await waiter.wait(self._listed)
            registry = self._registry(self._listed.result())
        except BaseException:
            await self._close(waiter)
            raise
        self._is_open = True
        return registry

    async def _close(self, waiter: Waiter) -> None:
        self._is_open = False
        loop, scope, leave = self._started.result()
        for call in list(self._calls):
            call.cancel()
        if not self._ended.done():
            try:
                loop.soon(leave.set if self._listed.done() else scope.cancel)
            except RuntimeError:  # The loop has ended just now.
                return
            with shielded(waiter):
                await waiter.wait(self._ended, _CLOSING_SECONDS)

    def _own(self) -> None:
        try:
            anyio.run(self._hold)
        except Exception as error:
            while isinstance(error, ExceptionGroup):
                error = error.exceptions[0]
            if not self._listed.done():
                failure = ConnectionError(
                    f"The MCP server cannot be reached: {type(error).__name__}: {safe_str(error)}"
                )
                failure.__cause__ = error
                self._listed.set_exception(failure)
        finally:
            self._is_open = False
            self._ended.set_result(None)

    async def _hold(self) -> None:
        with anyio.CancelScope() as scope:
            leave = anyio.Event()
            self._started.set_result((loops.current_loop(), scope, leave))
            async with self._client as client:
                tools: list[types.Tool] = []
                cursors: list[str | None] = [None]
                while True:
                    page = await client.list_tools(cursor=cursors[-1])
                    tools += page.tools
                    if not page.next_cursor or page.next_cursor in cursors:
                        break
                    cursors.append(page.next_cursor)
                self._listed.set_result(tools)
                await leave.wait()

    async def _screen(self, message: Any, call_next: Any) -> Any:
        """Take malformed tools out of a listing, as the SDK would refuse their whole page."""
        result = await call_next(message)
        if message.method != "tools/list" or not isinstance(result.get("tools"), list):
            return result
        usable = []
        for each in result["tools"]:
            try:
                remote = types.Tool.model_validate({key: each.get(key) for key in _USED_KEYS})
                if remote.input_schema.get("type") != "object":
                    raise ValueError("the root of its schema is not an object")
                usable.append(remote.model_dump(by_alias=True, exclude_none=True))
            except (ValueError, AttributeError):
                self._skipped.append(f"{each!r:.200}. It needs a name and a schema of type object.")
        return {**result, "tools": usable}

    def _registry(self, listed: list[types.Tool]) -> ToolRegistry:
        registry = ToolRegistry()
        for remote in listed:
            try:
                registry.register(
                    FunctionTool.from_spec(
                        remote.model_dump(by_alias=True), self._caller(remote.name), **self._options
                    )
                )
            except DefinitionError as error:
                self._skipped.append(f"{remote.name!r}. {error}")
        for reason in self._skipped:
            warnings.warn(printable(f"Skipped the MCP tool {reason}"), stacklevel=2)
        return registry

    def _caller(self, name: str) -> Any:
        async def call(arguments: dict[str, Any], /) -> Any:
            closed = ToolError(f'"{name}" gave no result: the connection to its server is closed.')
            if not self._is_open:
                raise closed
            task = loops.Task(
                lambda: self._client.call_tool(name, arguments), contextvars.Context()
            )
            self._calls.add(task)
            try:
                task.start_on(self._started.result()[0])
                return _value(await wait_for_task(AWAITING, task))
            except mcp.MCPError as error:
                raise ToolError(f'The MCP server could not run "{name}": {error}') from error
            except asyncio.CancelledError:
                if self._is_open or not task.future.done():
                    raise
                raise closed from None
            finally:
                self._calls.discard(task)

        return call


def _value(result: types.CallToolResult) -> Any:
    """The text, else the structured content. With pictures, a list of that and them."""
    texts, images = [], []
    for block in result.content:
        if isinstance(block, types.ImageContent):
            images.append(Image(base64.b64decode(block.data), block.mime_type))
        elif isinstance(block, types.TextContent):
            texts.append(block.text)
        else:
            source = getattr(block, "resource", block)
            what = getattr(source, "uri", None) or getattr(source, "mime_type", "")
            texts.append(getattr(source, "text", None) or f"[{block.type}: {what}]")
    value = (
        "\n".join(texts)
        if texts or result.structured_content is None
        else result.structured_content
    )
    if result.is_error:
        raise ToolError(value or "The MCP server reported an error.")
    return [*([value] if value else []), *images] if images else value
