"""MCP servers on loopback, for the tests of the client and of the server."""

import contextlib
import json
import os
import socket
import subprocess
import sys
import threading
import time
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import anyio
import mcp
import uvicorn

from fntools import ToolRegistry
from fntools.mcp import server
from tests.support import ROOT

SERVE = ["-m", "fntools", "serve", str(ROOT / "tests/data/noisy.py")]
STDIO = mcp.StdioServerParameters(command=sys.executable, args=SERVE)


def text(words):
    return {"type": "text", "text": words}


def page(*names, cursor=None, **fields):
    tools = [{"name": name, "inputSchema": {"type": "object"}, **fields} for name in names]
    return {"tools": tools} | ({} if cursor is None else {"nextCursor": cursor})


class ScriptedServer(ThreadingHTTPServer):
    """A server of the handshake era that can misbehave.

    `pages` gives the page for a cursor, or None to refuse it. Each call is answered with `result`,
    unless `answer_call` is set to another function of the request's handler.
    """

    def __init__(self, result=None, pages=lambda _: page("t")):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/mcp"
        self.result = result or {"content": [text("ok")]}
        self.pages = pages
        self.sessions = set()
        self.status_for_unknown_session = 404
        self.hangs_up_once = False
        self.answer_call = lambda handler: handler.answer(self.result)
        self.pong = {}
        self.capabilities = {}
        self.calls = 0

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.stop_listening()

    def stop_listening(self):
        self.shutdown()
        self.server_close()

    def handle_error(self, *_):
        """Stay quiet when a client hangs up."""


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_): ...

    def do_GET(self):
        self.send(405)

    def do_DELETE(self):
        self.server.sessions.discard(self.headers["mcp-session-id"])
        self.send(200)

    def do_POST(self):
        server = self.server
        self.message = json.loads(self.rfile.read(int(self.headers["content-length"])))
        method, self.session = self.message["method"], self.headers["mcp-session-id"]
        if method == "initialize":
            self.session = uuid.uuid4().hex
            server.sessions.add(self.session)
            me = {"name": "scripted", "version": "1"}
            about = {"capabilities": server.capabilities, "serverInfo": me}
            self.answer({"protocolVersion": "2025-11-25", **about})
        elif self.session not in server.sessions:
            self.send(server.status_for_unknown_session)
        elif "id" not in self.message:
            self.send(202)
        elif method == "tools/list":
            self.answer(server.pages(self.message.get("params", {}).get("cursor")))
        elif method == "tools/call":
            server.calls += 1
            if server.hangs_up_once:
                server.hangs_up_once = False
            else:
                server.answer_call(self)
        else:
            self.answer(server.pong)

    def answer(self, result):
        error = {"code": -32602, "message": "Refused."}
        outcome = {"error": error} if result is None else {"result": result}
        reply = json.dumps({"jsonrpc": "2.0", "id": self.message["id"], **outcome})
        self.send(200, f"event: message\ndata: {reply}\n\n".encode(), self.session)

    def send(self, status, body=b"", session=None):
        self.send_response(status)
        self.send_header("content-type", "text/event-stream")
        self.send_header("content-length", str(len(body)))
        if session:
            self.send_header("mcp-session-id", session)
        self.end_headers()
        self.wfile.write(body)


def over_http(server, *, port=0, stateless=True):
    """Serve the SDK's `Server` on a thread, and give its URL."""
    return app_over_http(server.streamable_http_app(stateless_http=stateless), port=port)


@contextlib.contextmanager
def app_over_http(app, *, port=0):
    listener = socket.create_server(("127.0.0.1", port))
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    host = uvicorn.Server(uvicorn.Config(app, log_config=None, timeout_graceful_shutdown=1))
    thread = threading.Thread(target=host.run, args=([listener],), daemon=True)
    thread.start()  # The socket listens already, so a client need not wait for the thread.
    try:
        yield f"http://127.0.0.1:{listener.getsockname()[1]}/mcp"
    finally:
        host.should_exit = True
        thread.join()
        listener.close()


@contextlib.contextmanager
def command_over_http(*flags, **variables):
    """Run `fntools serve --http` with these flags and environment variables, and give its URL."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [sys.executable, *SERVE, "--http", "--port", str(port), *flags]
    environment = {k: v for k, v in os.environ.items() if k != "FNTOOLS_TOKEN"} | variables
    with subprocess.Popen(command, env=environment) as process:
        try:
            while True:
                assert process.poll() is None, "The server did not start."
                with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", port)):
                    break
                time.sleep(0.1)
            yield f"http://127.0.0.1:{port}/mcp"
        finally:
            process.terminate()


def _with_official_client(target, use, **settings):
    if isinstance(target, list | ToolRegistry):
        target = server(target)

    async def main():
        async with mcp.Client(target, **settings) as client:
            return await use(client)

    return anyio.run(main)


def listing(target, mode="auto"):
    """List the tools of a server, or of one made for these tools."""
    return _with_official_client(target, mcp.Client.list_tools, mode=mode).tools


def answer(target, mode="auto", name="t", arguments=None, **settings):
    """Make one call to a server, or to one made for these tools."""
    return _with_official_client(
        target, lambda client: client.call_tool(name, arguments), mode=mode, **settings
    )
