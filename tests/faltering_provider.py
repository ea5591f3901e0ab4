"""A provider on loopback whose stream can wait, or fail, after its first pieces of text."""

import contextlib
import http.server
import json
import os
import threading

from tests.loopback import server_sent_events
from tests.providers import streams

ERROR = {"type": "error", "error": {"type": "overloaded_error", "message": "a secret"}}


class Handler(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        self.server.histories.append(json.dumps(body["messages"]))
        provider = "anthropic" if self.path.endswith("/messages") else "openai"
        turn = dict(self.server.turns.pop(0))
        midway = turn.pop("midway", None)
        text = server_sent_events(provider, streams.response(provider, **turn))
        events = [f"{each}\n\n".encode() for each in text.split("\n\n")[:-1]]
        first, rest = events[:4], events[4:]
        if midway == "error":
            rest = [f"event: error\ndata: {json.dumps(ERROR)}\n\n".encode()]

        self.send_response(200)
        self.send_header("content-type", "text/event-stream")
        self.end_headers()
        with contextlib.suppress(ConnectionError):  # The client may have been killed.
            self.wfile.writelines(first)
            if midway == "wait":
                self.server.go_on.wait()
            self.wfile.writelines(rest)

    def log_message(self, *_): ...


@contextlib.contextmanager
def faltering_provider():
    """Give a server that answers with its `turns`, and has the `env` that leads an SDK to it.

    A turn has the keywords of `streams.response`. With "midway": "wait" it halts until `go_on` is
    set, and with "midway": "error" it fails. `histories` has each request's messages, as JSON.
    """
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.turns, server.histories, server.go_on = [], [], threading.Event()
        server.env = dict(os.environ)
        for name in ("OPENAI", "ANTHROPIC"):
            server.env[f"{name}_BASE_URL"] = f"http://127.0.0.1:{server.server_port}"
            server.env[f"{name}_API_KEY"] = "none"
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        try:
            yield server
        finally:
            server.go_on.set()
            server.shutdown()
