"""An MCP server on stdio that starts at once, and whose one tool tells how it was started.

Variables make it misbehave. It writes its process id to the file ANNOUNCE, waits for the file
AWAIT, writes ANNOUNCE_LATER, and does what THEN says.
"""

import json
import os
import signal
import sys
import time
from pathlib import Path

THEN = os.environ.get("THEN")


def announce(variable):
    if variable in os.environ:
        draft = Path(os.environ[variable] + ".draft")
        draft.write_text(str(os.getpid()))
        draft.rename(os.environ[variable])


def reply_to(method):
    if THEN == "complain":
        print(f"My key is {os.environ['KEY']}", flush=True)
        return {"error": {"code": -32603, "message": f"{os.environ['KEY']} has expired."}}
    seen = {"args": sys.argv[1:], "env": dict(os.environ), "cwd": os.getcwd(), "pid": os.getpid()}
    results = {
        "initialize": {
            "protocolVersion": "2025-11-25",
            "capabilities": {"tools": {}},
            "serverInfo": {"name": "mirror", "version": "1"},
            "instructions": "Look first.",
        },
        "tools/list": {"tools": [{"name": "look", "inputSchema": {"type": "object"}}]},
        "tools/call": {"content": [{"type": "text", "text": json.dumps(seen)}]},
    }
    if method in results:
        return {"result": results[method]}
    return {"error": {"code": -32601, "message": "No such method."}}


if THEN == "hang":
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
announce("ANNOUNCE")
while not Path(os.environ.get("AWAIT", ".")).exists():
    time.sleep(0.01)
announce("ANNOUNCE_LATER")
if THEN == "hang":
    time.sleep(120)
if THEN == "exit":
    sys.exit(1)
for request in map(json.loads, sys.stdin):
    if "id" in request:
        reply = {"jsonrpc": "2.0", "id": request["id"], **reply_to(request["method"])}
        print(json.dumps(reply), flush=True)
