"""Promises that hold for generated types and values."""

import dataclasses
import datetime as dt
import enum
import json
from decimal import Decimal
from pathlib import PurePosixPath
from typing import Annotated, Literal, TypedDict
from uuid import UUID

import jsonschema
import msgspec
import pydantic
from hypothesis import given, settings
from hypothesis import strategies as st

from fntools import FunctionTool, InvalidArguments, tool

Size = enum.Enum("Size", {"S": "small", "L": "large"})

# A kind is an annotation, and a strategy for its values.
LEAVES = [
    (int, st.integers()),
    (float, st.floats(allow_nan=False, allow_infinity=False)),
    (bool, st.booleans()),
    (str, st.text(max_size=8) | st.sampled_from(["1", "true", "null", "[1]", "{'a': 1,}"])),
    (Size, st.sampled_from(Size)),
    (Literal["a", 1, None], st.sampled_from(["a", 1, None])),
    (dt.date, st.dates()),
    (dt.datetime, st.datetimes().map(lambda moment: moment.replace(fold=0))),  # JSON has no fold.
    (UUID, st.uuids()),
    (Decimal, st.decimals(-1000, 1000, places=2)),
    (PurePosixPath, st.sampled_from(["a", "/b/c"]).map(PurePosixPath)),
    (Annotated[int, msgspec.Meta(ge=0, lt=9)], st.integers(0, 8)),
    (int | str, st.integers() | st.text(max_size=3)),
    (list[int] | list[str], st.lists(st.integers()) | st.lists(st.text(max_size=3))),
    (frozenset[int], st.frozensets(st.integers(0, 5), max_size=1)),
]
RECORDS = [
    lambda fields: dataclasses.make_dataclass("R", fields.items()),
    lambda fields: msgspec.defstruct("R", fields.items()),
    lambda fields: TypedDict("R", fields),
    lambda fields: pydantic.create_model("R", **{k: (v, ...) for k, v in fields.items()}),
]


def record(make, first, second):
    cls = make({"first": first[0], "second_one": second[0]})
    return cls, st.builds(lambda a, b: cls(first=a, second_one=b), first[1], second[1])


def wrap(kinds):
    return st.one_of(
        kinds.map(lambda k: (list[k[0]], st.lists(k[1], max_size=3))),
        kinds.map(lambda k: (k[0] | None, st.none() | k[1])),
        kinds.map(
            lambda k: (dict[str, k[0]], st.dictionaries(st.text(max_size=3), k[1], max_size=2))
        ),
        st.builds(lambda a, b: (tuple[a[0], b[0]], st.tuples(a[1], b[1])), kinds, kinds),
        st.builds(record, st.sampled_from(RECORDS), kinds, kinds),
    )


KINDS = st.recursive(st.sampled_from(LEAVES), wrap, max_leaves=5)
JUNK = st.recursive(
    st.none()
    | st.booleans()
    | st.integers(-2, 10)
    | st.floats()
    | st.sampled_from(["", "1", "LARGE", "2030-01-02", "[]"]),
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(st.sampled_from(["v", "first", "secondOne"]), inner, max_size=2)
    ),
    max_leaves=4,
)


def as_json(value):
    hook = lambda v: v.model_dump() if isinstance(v, pydantic.BaseModel) else str(v)  # noqa: E731
    return msgspec.json.encode({"v": value}, enc_hook=hook).decode()


@st.composite
def calls(draw):
    """A tool, and a value for it."""
    annotation, values = draw(KINDS)

    def echo(v, _unused: int = 0):
        return v

    echo.__annotations__["v"] = annotation
    return tool(echo), draw(values)


def spoil(draw, data):
    """`data` with some of its parts changed as models change them, or replaced."""
    how = draw(st.integers(0, 9))
    if how < 3:
        return draw(JUNK) if how else json.dumps(data)
    if isinstance(data, dict):
        return {key.upper() if how == 3 else key: spoil(draw, item) for key, item in data.items()}
    return [spoil(draw, item) for item in data] if isinstance(data, list) else data


@given(calls())
def test_valid_arguments_arrive_unchanged(case):
    made, value = case
    jsonschema.validate(json.loads(as_json(value)), made.parameters)
    result = made.call(as_json(value))
    assert (repr(result.value), result.repairs, result.error) == (repr(value), (), None)


@given(calls())
def test_a_repair_elsewhere_leaves_a_valid_value_alone(case):
    made, value = case
    result = made.call(as_json(value)[:-1] + ', "_unused": "1"}')
    assert (repr(result.value), len(result.repairs)) == (repr(value), 1)


@settings(max_examples=300)
@given(calls(), st.data())
def test_what_the_function_receives_fits_the_schema_in_either_form(case, data):
    made, value = case
    sent = {"v": spoil(data.draw, json.loads(as_json(value))["v"])}
    for target in (
        made,
        FunctionTool.new("echo", "", made.parameters, lambda whole: whole.get("v")),
    ):
        result, from_text = target.call(sent), target.call(json.dumps(sent))
        assert (repr(result.value), result.is_error) == (repr(from_text.value), from_text.is_error)
        assert len(result.repairs) == len(from_text.repairs)
        if result.is_error:
            assert isinstance(result.error, InvalidArguments)
        else:
            jsonschema.validate(json.loads(as_json(result.value)), made.parameters)


@settings(max_examples=50)
@given(calls(), st.sampled_from(["{}", "```json\n{}\n```"]))
def test_no_proper_prefix_runs_the_function(case, frame):
    made, value = case
    text = frame.format(as_json(value))
    for end in range(1, len(text)):
        assert "cut off" in made.call(text[:end]).text or not text[:end].strip("`"), text[:end]
        assert made.call(text[:end]).is_error


PIECES = [
    *"{}[]\"',:\\ \n",
    "v",
    "1",
    "1e9",
    "true",
    "None",
    "NaN",
    "```",
    "\\u",
    "\ud800",
    "\ufeff",
    "input",
]


@settings(max_examples=500)
@given(st.binary() | st.text() | st.lists(st.sampled_from(PIECES)).map("".join))
def test_no_text_raises(text):
    for target in (
        tool(lambda v=0: v, name="a"),
        FunctionTool.text("b", "", str),
        FunctionTool.new("c", "", {}, dict),
    ):
        result = target.call(text)
        assert result.error is None or isinstance(result.error, InvalidArguments)
        assert result.text.encode().decode() == result.text
