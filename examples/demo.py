"""A tour that needs no key and no network: `make demo`."""

import textwrap
from typing import Annotated, Literal

import msgspec

from fntools import Agent, FunctionTool, ToolCall, ToolResult, tool
from fntools.testing import ScriptedModel


class Pair(msgspec.Struct):
    a: float
    b: float


adder = FunctionTool.new("adder", "Adds two numbers", Pair, lambda p: p.a + p.b)
shout = FunctionTool.text("shout", "Upper-cases text", str.upper)


@tool
def book(
    city: str,
    nights: Annotated[int, msgspec.Meta(ge=1)],
    room: Literal["single", "double"] = "single",
    dry_run: bool = False,
) -> str:
    """Book a hotel room."""
    return f"{'Would book' if dry_run else 'Booked'} a {room} in {city} for {nights} night(s)."


def show(call: ToolCall, result: ToolResult) -> None:
    print(f"\n  {call.name} <- {call.arguments!s}")
    for repair in result.repairs:
        print(f"    repaired  {repair}")
    label = "refused " if result.is_error else "result  "
    print(f"    {label}  {textwrap.indent(result.text, ' ' * 14).lstrip()}")


def main() -> None:
    print("1. Three ways to make a tool")
    for each in (adder, shout, book):
        print(f"  {each!r}")

    print("\n2. Good calls, and one that was cut off")
    for each, arguments in (
        (adder, '{"a": 1, "b": 2}'),
        (shout, "hello"),
        (adder, '{"a": 1, "b": 2'),
    ):
        show(ToolCall(each.name, arguments), each.call(arguments))

    print("\n3. An agent loop. The model is SCRIPTED: its turns are written in this file.")
    model = ScriptedModel(
        [
            [ToolCall("book", '{"city": "Oslo", "nights": 2}')],
            [ToolCall("book", "{'city': 'Bergen', 'nights': '3', 'room': 'Double'}")],
            [ToolCall("book", '{"city": "Tromsø", "nights": 0, "dry_rum": true}')],
            [ToolCall("book", '{"city": "Tromsø", "nights": 1, "dry_run": true}')],
            "Oslo and Bergen are booked. Tromsø was only a dry run.",
        ]
    )
    run = Agent(model, tools=[book], on_result=show).run("Plan my trip to Norway.")
    print(f"\n  scripted answer: {run.text}")


if __name__ == "__main__":
    main()
