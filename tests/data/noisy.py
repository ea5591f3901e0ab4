"""Tools that print, fail, draw and need approval."""

import os

from fntools import Hidden, Image, ToolRegistry, tool

print("loading")


@tool
def add(a: int, b: int):
    """Add two integers.

    More.
    """
    print("unflushed", end="")
    os.write(1, b"raw")
    return a + b


@tool
async def draw():
    return ["A dot.", Image(b"GIF89a")]


@tool
def fail():
    raise ValueError("no luck")


@tool(on_error="raise")
def crash():
    raise ValueError("no luck")


@tool(requires_confirmation=True)
def wipe(rows: dict):
    return "wiped"


def whoami(user: Hidden[str]):
    return user


personal = ToolRegistry([whoami], context={"user": "Ann"})
pair = [add, draw]
_private = add.replace(name="private")
