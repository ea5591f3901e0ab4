"""Serve a file of tools in a subprocess, and use them over MCP. Needs the mcp extra."""

import sys
from pathlib import Path

from fntools.mcp import connect

target = Path(__file__).with_name("tools.py")
# The path of a JSON file with this content would do as well.
configuration = {
    "mcpServers": {"demo": {"command": sys.executable, "args": ["-m", "fntools", "serve", target]}}
}

with connect(configuration, timeout=30) as tools:
    print(tools.list())
    print(tools.call("demo_days_between", {"start": "2030-01-01", "end": "2030-03-01"}).text)
