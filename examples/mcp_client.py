"""Serve a file of tools in a subprocess, and use them over MCP. Needs the mcp extra."""

import sys
from pathlib import Path

from mcp import StdioServerParameters

from fntools.mcp import connect

target = str(Path(__file__).with_name("tools.py"))
server = StdioServerParameters(command=sys.executable, args=["-m", "fntools", "serve", target])

with connect(server, timeout=30) as tools:
    print(tools.list())
    print(tools.call("days_between", {"start": "2030-01-01", "end": "2030-03-01"}).text)
