"""The ways to a server: a program's pipes, streamable HTTP, and the older SSE."""

import contextlib
import dataclasses
import math
import re
import sys
from collections.abc import AsyncIterator, Mapping
from typing import Any

import anyio
import httpx2
import mcp
from mcp.client.sse import sse_client
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamable_http_client

from fntools.errors import DefinitionError

_HTTP_TIMEOUT = httpx2.Timeout(30, read=300)
"""The same as the SDK's default."""
_HTTP_LIMITS = httpx2.Limits(max_connections=None, max_keepalive_connections=20)
"""Each call under way holds a connection, so a bound would make calls wait for each other."""
_STATUSES_OF_SSE_SERVERS = (400, 404, 405, 406, 415, 501)
"""How a server that speaks only SSE may answer a request of streamable HTTP."""
_SECONDS_FOR_SSE = 10
"""For the first event. Other servers may open a stream too, and never send it."""


class Refused(ConnectionError):
    """The server answered with an HTTP error. Unlike httpx's error, this quotes no URL."""


def check_headers(headers: object) -> dict[str, str]:
    """Give the headers as they are sent. Raises `DefinitionError`, which quotes none of them."""
    if not isinstance(headers, Mapping):
        raise DefinitionError('headers must be a mapping, such as {"Authorization": "Bearer …"}.')
    for name, value in headers.items():
        if not (isinstance(name, str) and re.fullmatch(r"[\w!#$%&'*+.^`|~-]+", name, re.ASCII)):
            raise DefinitionError("A header's name must be one word, with no colon.")
        if not (isinstance(value, str) and re.fullmatch(r"[ -~]*", value.strip())):
            raise DefinitionError(f"The header {name} must be one line of ASCII text.")
    return {name: value.strip() for name, value in headers.items()}


def first_error(error: BaseException) -> BaseException:
    """Take an error out of the groups that the SDK's tasks have put it in."""
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return error


async def enter(
    stack: contextlib.AsyncExitStack, client: mcp.Client, headers: dict[str, str]
) -> mcp.Client:
    """Enter `client` on `stack`, and return it. For SSE, that is a copy."""
    if isinstance(client.server, str):
        return await _enter_url(stack, client, client.server, headers)
    if isinstance(client.server, mcp.StdioServerParameters):
        _set_transport(client, stdio_client(client.server, _error_stream()))
    return await stack.enter_async_context(client)


def _set_transport(client: mcp.Client, transport: Any) -> None:
    """A client that was made from a URL or a command has no settings for its transport."""
    client._connect = mcp.Client(transport)._connect


def _error_stream() -> Any:
    """Give a program's stderr. None stands for this process's own, if ours has no descriptor."""
    try:
        sys.stderr.fileno()
    except (AttributeError, OSError, ValueError):  # As in some notebooks.
        return None
    return sys.stderr


async def _enter_url(
    stack: contextlib.AsyncExitStack, client: mcp.Client, url: str, headers: dict[str, str]
) -> mcp.Client:
    settings = {"headers": headers, "auth": client.auth, "timeout": _HTTP_TIMEOUT}
    http = _StreamableClient(**settings, limits=_HTTP_LIMITS)  # type: ignore[arg-type]
    _set_transport(client, _streamable_http(url, http))
    try:
        return await stack.enter_async_context(client)
    except Exception as error:
        if http.last_status < 400 or type(first_error(error)) is not mcp.MCPError:
            raise
        refusal = f"HTTP status {http.last_status} ({first_error(error)})"
    if http.last_status not in _STATUSES_OF_SSE_SERVERS:
        raise Refused(refusal)
    client = dataclasses.replace(client, mode="legacy")  # SSE is older than the 2026 era.
    _set_transport(client, _sse(url, _SseClient(**settings)))  # type: ignore[arg-type]
    try:
        return await stack.enter_async_context(client)
    except Exception as error:
        raise Refused(f"{refusal}, and it does not answer as an SSE server either") from error


class _StreamableClient(httpx2.AsyncClient):
    """Remembers the status of the last answer, which the SDK does not tell."""

    last_status = 0

    async def send(self, request: httpx2.Request, **options: Any) -> httpx2.Response:
        response = await super().send(request, **options)
        self.last_status = response.status_code
        return response


class _SseClient(httpx2.AsyncClient):
    """Ends the session when a request fails, since the SDK would wait for its answer for ever."""

    async def send(self, request: httpx2.Request, **options: Any) -> httpx2.Response:
        try:
            response = await super().send(request, **options)
            if response.is_error:
                raise Refused(f"HTTP status {response.status_code}")
        except Exception:
            await self.aclose()
            raise
        return response


@contextlib.asynccontextmanager
async def _streamable_http(url: str, http: httpx2.AsyncClient) -> AsyncIterator[Any]:
    """Open the SDK's transport, so that it takes a result of any size and outlives a lost call."""
    async with (
        http,
        streamable_http_client(
            url, http_client=http, max_sse_event_size=None, keep_open_on_network_error=True
        ) as streams,
    ):
        yield streams


@contextlib.asynccontextmanager
async def _sse(url: str, http: httpx2.AsyncClient) -> AsyncIterator[Any]:
    transport = sse_client(url, httpx_client_factory=lambda *_, **__: http, max_sse_event_size=None)
    with anyio.fail_after(_SECONDS_FOR_SSE) as limit:
        async with transport as streams:
            limit.deadline = math.inf
            yield streams
