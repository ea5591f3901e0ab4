import json
from dataclasses import dataclass
from typing import Annotated, Literal

import pytest
from msgspec import Meta, Struct

from fntools import FunctionTool, InvalidArguments, tool


@dataclass
class Box:
    width: Annotated[int, Meta(ge=1)]


@tool
def ship(boxes: list[Box], speed: Literal["slow", "fast"], to: str, dry_run: bool = False):
    return boxes


def test_one_message_tells_every_problem():
    result = ship.call('{"boxes": [{"width": 1}, {"width": 0}], "speed": "fats", "dry_rum": true}')
    head, _, schema = result.text.partition("Its schema: ")
    assert head.splitlines() == [
        'Invalid arguments for "ship". The tool was not run.',
        "- boxes[1].width must be at least 1, got 0. Send a larger number.",
        '- speed must be one of "slow", "fast", got "fats" (did you mean "fast"?). '
        "If so, send that.",
        '- dry_rum is an unknown key (did you mean "dry_run"?). If so, rename it. '
        'The keys are "boxes", "speed", "to", "dry_run".',
        '- to is missing. Add "to": a string.',
        "Correct this and call it again. ",
    ]
    assert json.loads(schema) == ship.parameters
    assert [path for path, _ in result.error.problems] == [
        "boxes[1].width",
        "speed",
        "dry_rum",
        "to",
    ]


def test_repairs_are_listed():
    result = ship.call(
        "{'boxes': '[{\"width\": 2.0}]', 'Speed': 'FAST', 'to': 7, 'dry_run': None,}"
    )
    assert result.repairs == (
        "read a Python literal as JSON",
        "removed a trailing comma",
        "boxes: decoded JSON that was sent as a string",
        "boxes[0].width: read 2.0 as 2",
        'read the key "Speed" as "speed"',
        'speed: read "FAST" as "fast"',
        'to: read 7 as "7"',
        "dry_run: took null as omitted",
    )


@pytest.mark.parametrize(
    "text", ["", '{"n": "1"}', '{"n": 1,}', '{"N": 1}', '{"arguments": {}}', "{}{}"]
)
def test_without_repair_nothing_is_repaired(text):
    assert (
        tool(
            lambda n=0: n,
            name="f",
            repair=False,
            parameters={"properties": {"n": {"type": "integer"}}},
        )
        .call(text)
        .is_error
    )


def test_without_repair_an_optional_null_is_still_omitted():
    strict = ship.replace(repair=False)
    result = strict.call({"boxes": [], "speed": "slow", "to": "x", "dry_run": None})
    assert (result.value, result.repairs) == ([], ("dry_run: took null as omitted",))


def test_the_message_stays_short_whatever_comes():
    choices = [f"choice number {n}" for n in range(2000)]
    properties = {f"p{n}": {"enum": choices, "description": "long " * 100} for n in range(50)}
    wide = FunctionTool.new(
        "wide", "", {"properties": properties, "additionalProperties": False}, dict
    )
    result = wide.call(
        {**dict.fromkeys(properties, "x" * 10_000), "k" * 10_000: [[{"a": [1] * 99}]]}
    )
    assert len(result.text) < 4000
    assert len(result.error.problems) == 51
    assert "- p19 must be" in result.text
    assert "and 31 more problems" in result.text


def test_what_came_cannot_steer_a_terminal():
    text = ship.call({"\x1b[2J\nto": 1, "speed": "\x9b\u202e"}).text
    assert all(line.isprintable() for line in text.splitlines())


class Circle(Struct, tag="circle"):
    radius: float


class Square(Struct, tag="square"):
    side: float


@pytest.mark.parametrize(
    ("shape", "problem"),
    [
        ({"type": "square", "side": "x"}, ("shapes[0].side", 'must be a number, got "x".')),
        ({"type": "oval", "side": 1}, ("shapes[0].type", 'must be one of "circle", "square", got')),
        ({"side": 1}, ("shapes[0].type", 'is missing. Add "type": one of "circle", "square".')),
        (1, ("shapes[0]", 'must be an object or null, got 1. Send {"type": "circle", "radius"')),
    ],
)
def test_a_union_is_explained_by_the_member_that_was_meant(shape, problem):
    def draw(shapes: list[Circle | Square | None]): ...

    ((path, message),) = tool(draw).call({"shapes": [shape]}).error.problems
    assert (path, message[: len(problem[1])]) == problem


def test_parse_raises_with_the_present_name():
    with pytest.raises(InvalidArguments, match='"post"'):
        ship.replace(name="post").parse("{}")
