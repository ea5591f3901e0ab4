"""The ways to a server, set up as an `mcp.Client` cannot be told to."""

import contextlib
import sys
from collections.abc import AsyncIterator
from typing import Any

import httpx2
import mcp
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamable_http_client

_HTTP_TIMEOUT = httpx2.Timeout(30, read=300)
"""The same as the SDK's default."""
_HTTP_LIMITS = httpx2.Limits(max_connections=None, max_keepalive_connections=20)
"""Each call under way holds a connection, so a bound would make calls wait for each other."""


def set_transport(client: mcp.Client) -> None:
    """Have a client that was made from a URL or a command use our transport."""
    if isinstance(client.server, str):
        client._connect = mcp.Client(_streamable_http(client.server, client.auth))._connect
    elif isinstance(client.server, mcp.StdioServerParameters):
        client._connect = mcp.Client(stdio_client(client.server, _error_stream()))._connect


def _error_stream() -> Any:
    """Give a program's stderr. None stands for this process's own, if ours has no descriptor."""
    try:
        sys.stderr.fileno()
    except (AttributeError, OSError, ValueError):  # As in some notebooks.
        return None
    return sys.stderr


@contextlib.asynccontextmanager
async def _streamable_http(url: str, auth: httpx2.Auth | None) -> AsyncIterator[Any]:
    """Open the SDK's transport, so that it takes a result of any size and outlives a lost call."""
    async with (
        httpx2.AsyncClient(auth=auth, timeout=_HTTP_TIMEOUT, limits=_HTTP_LIMITS) as http,
        streamable_http_client(
            url, http_client=http, max_sse_event_size=None, keep_open_on_network_error=True
        ) as streams,
    ):
        yield streams
