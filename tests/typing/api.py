"""Uses that only mypy and pyright read. An ignore that is not needed fails both."""

# pyright: strict, reportUnnecessaryTypeIgnoreComment=true

from collections.abc import Coroutine, Generator
from dataclasses import dataclass
from typing import Any, assert_type

import msgspec

from fntools import (
    Agent,
    Context,
    FunctionTool,
    HasRun,
    Hidden,
    Image,
    Run,
    Tool,
    ToolCall,
    ToolRegistry,
    ToolResult,
    ask_user,
    create_tool_from_function,
    per_call,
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

model = ScriptedModel(["Hello.", TimeoutError()])
judge = Agent(model, output_type=Pair)
assert_type(judge.run(["Look.", Image(b"")]).value, Pair)
assert_type(Agent(model, output_type=list[int]).run("Hi").value, list[int])
assert_type(Agent(model, output_type={"type": "object"}).run("Hi").value, Any)
assert_type(judge.replace(max_turns=3).run("Hi").value, Pair)
assert_type(judge.replace(output_type=int).run("Hi").value, int)
assert_type(judge.as_tool("Judges.").execute("Hi").value, Pair)
any_agent: Agent = judge
any_run: Run = judge.run("Hi")
with judge.stream("Hi") as events:
    assert_type([event.text for event in events], list[str])
assert_type(events.run.value, Pair)

try:
    judge.run("Hi")
except Exception as error:
    if isinstance(error, HasRun):
        assert_type(error.run, Run)


def guard(call: ToolCall, context: Context) -> Generator[ToolCall, ToolResult, None]:
    if context["user"] == call.data["owner"]:
        yield call


@tool
def count(rows: list[int] = per_call(list)) -> int:  # noqa: B008
    return len(rows)


add.around(guard)
