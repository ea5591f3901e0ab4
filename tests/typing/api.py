"""Uses that only mypy and pyright read. An ignore that is not needed fails both."""

# pyright: strict, reportUnnecessaryTypeIgnoreComment=true

from collections.abc import Coroutine
from dataclasses import dataclass
from typing import Any, assert_type

import msgspec

from fntools import (
    Agent,
    FunctionTool,
    Hidden,
    Run,
    Tool,
    ToolRegistry,
    ToolResult,
    ask_user,
    create_tool_from_function,
    tool,
)
from fntools.testing import ScriptedModel


class Pair(msgspec.Struct):
    a: float
    b: float


@tool
def add(a: int, b: int = 1) -> int:
    return a + b


@tool(cacheable=True, name="find")
async def search(query: str, user: Hidden[str]) -> list[str]:
    return [query, assert_type(user, str)]


@tool("Says hello.")
def greet(name: str) -> str:
    return name


class Shop:
    @tool
    def price(self, item: str) -> float:
        return len(item)


@dataclass
class Holder:
    held: FunctionTool


def plain(n: int) -> bytes:
    return bytes(n)


assert_type(add(1, b=2), int)
assert_type(greet("x"), str)
assert_type(Shop().price("tea"), float)
assert_type(add.replace(name="plus")(1), int)
assert_type(create_tool_from_function(plain)(1), bytes)
assert_type(ToolRegistry().register(plain)(1), bytes)
assert_type(Holder(add).held.call(), ToolResult)
assert_type(add.timeout, float | None)
pending: Coroutine[Any, Any, list[str]] = search("q", "me")
fits: Tool = add

add("1")  # type: ignore[arg-type]
add(c=1, a=1)  # type: ignore[call-arg]
tool(cachable=True)  # type: ignore[call-overload]

adder = FunctionTool.new("adder", "Adds", Pair, lambda p: p.a + p.b)
adder("1")  # type: ignore[arg-type]
typed = FunctionTool.new("typed", "", {}, lambda p: p.a, input_type=Pair)
FunctionTool.new("typo", "", Pair, lambda p: p.c)  # type: ignore
FunctionTool.new("either", "", int | str, lambda value: value)
FunctionTool.new("nothing", "", Pair, lambda: 1)
FunctionTool.new("hidden", "", str, search)
FunctionTool.new("plain", "", {"type": "object"}, len)
FunctionTool.new("data", "", {}, lambda data: data["key"])  # pyright: ignore[reportUnknownLambdaType, reportUnknownArgumentType]
shout = FunctionTool.text("shout", "Shouts", lambda text: text.upper())
FunctionTool.text("typo", "", lambda text: text.uper())  # type: ignore

tools = ToolRegistry([add, search, plain, adder, shout], confirm=ask_user)
assert_type(Agent(ScriptedModel(["Hello."]), tools=tools).run("Hi"), Run)
