"""Sessions with one MCP server: a lost one is replaced, and a call that may have run is not resent.

All of this runs on the event loop of one `Connection`.
"""

from __future__ import annotations

import contextlib
import dataclasses
import json
import math
from collections.abc import Callable
from typing import Any

import anyio
import httpx2
import mcp
import pydantic
from anyio.abc import TaskGroup
from mcp import types
from mcp.shared.dispatcher import ProgressFnT
from mcp_types.version import MODERN_PROTOCOL_VERSIONS

from fntools._support.log import log_exception
from fntools._support.text import safe_str
from fntools.errors import ToolError
from fntools.mcp._endpoint import Endpoint
from fntools.mcp._secrets import as_cause, without_keys, without_secrets
from fntools.mcp._transports import enter, first_error

_PROBE_SECONDS = 5
_SECONDS_BEFORE_LISTENING_AGAIN = 2


class NotConnected(ConnectionError):
    """There is no session with the server, so no call was sent."""


def unreachable(error: BaseException, where: str = "") -> NotConnected:
    """Make the one error that stands for every failure to connect or to list the tools."""
    error = first_error(error)
    if isinstance(error, NotConnected):
        failure = NotConnected(f"{where}{error}")
        failure.__cause__ = error.__cause__
        return failure
    reason = type(error).__name__
    # Other errors may quote a header, or a part of the URL.
    if isinstance(error, mcp.MCPError | OSError | httpx2.ConnectError) and safe_str(error):
        reason += f": {without_keys(safe_str(error))}"
    failure = NotConnected(f"{where}The MCP server cannot be reached: {reason}")
    failure.__cause__ = as_cause(error)
    return failure


def may_have_run(name: str, reason: str) -> ToolError:
    """Make the error for a call that gave no result, but may have reached its server."""
    return ToolError(
        f'"{name}" gave no result: {reason}. It may have run, so check before you call it again.'
    )


def _describe_failure(name: str, error: Exception) -> ToolError:
    """Make the error for a failed call. It says "not run" only where that is certain."""
    if isinstance(error, NotConnected):
        return ToolError(f'"{name}" was not run. {error}')
    if isinstance(error, pydantic.ValidationError) and "CallToolResult" in error.title:
        return ToolError(f'"{name}" did run, but its result cannot be read.')
    if not isinstance(error, mcp.MCPError):
        # It comes from the client's callbacks, middleware or extensions, at any point.
        log_exception(f"The MCP client failed in a call of {name!r}.", error)
        return may_have_run(name, f"the client failed with {type(error).__name__}")
    reason = without_keys(safe_str(error))
    if isinstance(error, mcp.SessionNotFoundError):
        return ToolError(f'"{name}" was not run: its server does not know the session ({reason}).')
    if isinstance(error, mcp.ConnectionClosedError):
        if error.__cause__ is not None and _was_never_sent(error.__cause__):
            return ToolError(f'"{name}" was not run. {unreachable(error.__cause__)}')
        return may_have_run(name, f"the connection to its server was lost ({reason})")
    match error.code, error.data:
        case types.URL_ELICITATION_REQUIRED, {"elicitations": [*steps]}:
            steps = [step for step in steps if isinstance(step, dict)]
            pages = [f"{step.get('url')} ({step.get('message')})" for step in steps]
            return ToolError(f'"{name}" was not run. The user must first open {", ".join(pages)}.')
    if error.code in (types.INVALID_PARAMS, types.METHOD_NOT_FOUND):
        # These usually come before a run, but some servers give them for a tool's bad output.
        answer = without_secrets(str(error))
        return ToolError(f'The MCP server answered "{name}" with an error: {answer}')
    # A gateway's timeout, an answer that cannot be parsed and a crash all arrive in this way.
    return may_have_run(name, f"the request to its server failed ({reason})")


def _was_never_sent(cause: BaseException) -> bool:
    """Tell whether `cause` is a failure to connect for the first request of a call.

    Later ones resume the stream of a running call, answer its questions, or fetch its result.
    """
    if not isinstance(cause, httpx2.ConnectError | httpx2.ConnectTimeout):
        return False
    try:
        message = json.loads(cause.request.content)
        is_later_round = message["params"].keys() & {"inputResponses", "requestState"}
        return message["method"] == "tools/call" and not is_later_round
    except (RuntimeError, ValueError, LookupError):  # The request is unknown, or no MCP message.
        return False


class _Session:
    """One entered `mcp.Client`. The SDK requires that the task that enters it also leaves it."""

    def __init__(self, client: mcp.Client, headers: dict[str, str]) -> None:
        self.client = client
        self._headers = headers
        self.failure: BaseException | None = None
        self.has_opened_or_failed = anyio.Event()
        self._needs_probe = False
        self._is_retired = False
        self._calls = 0
        self._may_close = anyio.Event()

    async def hold(
        self, timeout: float | None, on_change: Callable[[], None], is_first: bool
    ) -> None:
        """Connect within `timeout`, and stay connected until the session is retired and idle."""
        try:
            with anyio.fail_after(timeout) as limit:
                async with contextlib.AsyncExitStack() as stack:
                    self.client = await enter(stack, self.client, self._headers)
                    limit.deadline = math.inf
                    listener = await stack.enter_async_context(anyio.create_task_group())
                    listener.start_soon(self._listen, on_change, is_first)
                    self.has_opened_or_failed.set()
                    await self._may_close.wait()
                    listener.cancel_scope.cancel()
        except Exception as error:
            self.failure = error
        finally:
            self._is_retired = True
            self.has_opened_or_failed.set()

    async def _listen(self, on_change: Callable[[], None], is_first: bool) -> None:
        """Have the server announce changes of its tools, and call `on_change` after each gap.

        The announcements themselves reach the client's middleware, in both eras.
        """
        offered = self.client.server_capabilities.tools
        if offered is None or not offered.list_changed:
            return
        if not is_first:
            on_change()
        while self.client.protocol_version in MODERN_PROTOCOL_VERSIONS and not self._is_retired:
            with contextlib.suppress(Exception):  # The next call finds out if the server is gone.
                async with self.client.listen(tools_list_changed=True) as changes:
                    if not changes.honored.tools_list_changed:
                        return
                    on_change()
                    async for _ in changes:
                        pass
            await anyio.sleep(_SECONDS_BEFORE_LISTENING_AGAIN)

    def retire(self) -> None:
        """Take no more calls, and close when those under way have ended."""
        self._is_retired = True
        if not self._calls:
            self._may_close.set()

    async def is_usable(self) -> bool:
        """Tell whether a call can be sent. After an error, ask the server first."""
        # The SDK has no public way to tell that a server's process ended between two calls.
        if self._is_retired or getattr(self.client.session._dispatcher, "_closed", False):
            return False
        if self._needs_probe and not await self._answers_probe():
            return False
        self._needs_probe = False
        return not self._is_retired

    async def _answers_probe(self) -> bool:
        session, version = self.client.session, self.client.protocol_version
        try:
            with anyio.move_on_after(_PROBE_SECONDS):  # A slow server is busy, and not lost.
                if version in MODERN_PROTOCOL_VERSIONS:
                    await session.send_discover(version)
                else:
                    await session.send_ping()
        except mcp.SessionNotFoundError:
            return False
        except mcp.MCPError as error:
            return error.code == types.METHOD_NOT_FOUND
        except Exception:  # A malformed answer, say. A new session starts from a known state.
            return False
        return True

    async def call_tool(
        self, name: str, arguments: dict[str, Any], on_progress: ProgressFnT | None
    ) -> types.CallToolResult:
        self._calls += 1
        try:
            return await self.client.call_tool(name, arguments, progress_callback=on_progress)
        except mcp.SessionNotFoundError:
            self.retire()
            raise
        except mcp.MCPError as error:
            # HTTP servers report a session that they have lost with all kinds of codes.
            if isinstance(self.client.server, str) and error.code != types.INVALID_PARAMS:
                self._needs_probe = True
            raise
        finally:
            self._calls -= 1
            if self._is_retired:
                self.retire()


class Sessions:
    """The present session with a server, and the way to the next."""

    def __init__(
        self,
        client: mcp.Client,
        endpoint: Endpoint,
        tasks: TaskGroup,
        timeout: float | None,
        on_change: Callable[[], None],
    ) -> None:
        self._first_client = client
        self._endpoint = endpoint
        self._tasks = tasks
        self._timeout = timeout
        self._on_change = on_change
        self._is_closed = False
        self._session = self._start(client)

    async def client(self) -> mcp.Client:
        """Wait for a usable session. Raises `ConnectionError` if none opens."""
        return (await self._usable()).client

    def close(self) -> None:
        """End the present session, and start no other."""
        self._is_closed = True
        self._session.retire()

    async def call_tool(
        self, name: str, arguments: dict[str, Any], on_progress: ProgressFnT | None
    ) -> types.CallToolResult:
        """Call a tool, connecting again first if need be. Raises `ToolError` if no result comes."""
        try:
            # A server that does not know the session has not run the call, so it is sent again.
            with contextlib.suppress(mcp.SessionNotFoundError):
                return await (await self._usable()).call_tool(name, arguments, on_progress)
            return await (await self._usable()).call_tool(name, arguments, on_progress)
        except Exception as error:
            failure = _describe_failure(self._endpoint.prefix + name, error)
            cause = as_cause(error)
        raise failure from cause  # Within `except`, the error would be chained in any case.

    async def _usable(self) -> _Session:
        session = self._session
        if session.has_opened_or_failed.is_set():
            if await session.is_usable():
                return session
            session.retire()
            if self._session is session:  # Otherwise a concurrent call has replaced it.
                self._session = self._start(self._next_client())
        return await _opened(self._session)

    def _next_client(self) -> mcp.Client:
        if self._is_closed:
            raise NotConnected("The connection to its server is closed.")
        if hasattr(self._first_client.server, "__aenter__"):
            raise NotConnected(
                "The connection to its server was lost, and a transport cannot be opened twice."
            )
        return dataclasses.replace(self._first_client)

    def _start(self, client: mcp.Client) -> _Session:
        session = _Session(client, self._endpoint.headers)
        self._tasks.start_soon(
            session.hold, self._timeout, self._on_change, client is self._first_client
        )
        return session


async def _opened(session: _Session) -> _Session:
    await session.has_opened_or_failed.wait()
    if session.failure is not None:
        raise unreachable(session.failure)
    return session
