"""The Model Context Protocol, on its official SDK: serve tools, or use a server's."""

from fntools._support.extras import require as _require

_require("mcp", "mcp", "mcp")

from fntools.mcp._approval import ask_client  # noqa: E402
from fntools.mcp._client import connect  # noqa: E402
from fntools.mcp._server import serve, server  # noqa: E402

__all__ = ["ask_client", "connect", "serve", "server"]
