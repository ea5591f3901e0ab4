"""Tools from a TOML file."""

from pathlib import Path

from fntools import load_tools

tools = load_tools(Path(__file__).with_name("tools.toml"))
print(tools.call("echo", {"message": "hello", "times": 2}).text)
print(tools.call("shorten", {"text": "One two three four", "width": 14}).text)
