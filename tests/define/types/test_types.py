import collections
import dataclasses
import datetime as dt
import enum
import os
import re
import sys
import typing
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import InitVar, dataclass, field
from decimal import Decimal
from pathlib import Path
from typing import (
    Annotated,
    Any,
    Generic,
    Literal,
    NamedTuple,
    NewType,
    NotRequired,
    TypedDict,
    TypeVar,
)
from uuid import UUID

import annotated_types as at
import attrs
import jsonschema
import msgspec
import pydantic
import pytest
from msgspec import Meta
from pydantic import Field
from typing_extensions import Doc, TypeAliasType

from fntools import DefinitionError, FunctionTool, Hidden, InvalidArguments, ToolFailed, tool
from tests.define.support import taking

T = TypeVar("T")
INT, STR, NULL = {"type": "integer"}, {"type": "string"}, {"type": "null"}


class Level(enum.Enum):
    """How loud."""

    LOW = "low"
    MEDIUM = "medium"
    HIGH = "high"


Ratio = enum.Enum("Ratio", {"HALF": 0.5, "WHOLE": 1})
Opaque = enum.Enum("Opaque", {"A": object()})


class Name(str):
    pass


class Spot(NamedTuple):
    x: int
    label: str = ""


@pytest.mark.parametrize(
    ("annotation", "schema"),
    [
        (int, INT),
        (Any, {}),
        (list, {"type": "array", "items": {}}),
        (set[str], {"type": "array", "items": STR, "uniqueItems": True}),
        (tuple[int, int], {"type": "array", "items": INT, "minItems": 2, "maxItems": 2}),
        (
            tuple[int, str],
            {"type": "array", "prefixItems": [INT, STR], "minItems": 2, "maxItems": 2},
        ),
        (dict[str, int], {"type": "object", "additionalProperties": INT}),
        (int | None, {"anyOf": [INT, NULL]}),
        (Level, {"type": "string", "enum": ["low", "medium", "high"], "description": "How loud."}),
        (Literal[3, 1], {"type": "integer", "enum": [3, 1]}),
        (dt.datetime, STR | {"format": "date-time"}),
        (UUID, STR | {"format": "uuid"}),
        (Path, STR),
        (
            Annotated[int, "Why.", Meta(gt=0, examples=[1])],
            INT | {"exclusiveMinimum": 0, "description": "Why.", "examples": [1]},
        ),
        (Annotated[int, Doc("Why.")] | None, {"anyOf": [INT, NULL], "description": "Why."}),
        (
            Annotated[int | None, Field(le=5, description="Why.")],
            {"anyOf": [INT | {"maximum": 5}, NULL], "description": "Why."},
        ),
        (
            Annotated[float, at.Unit("m"), at.Lt(float("inf"))],
            {"type": "number", "description": "In m."},
        ),
        (
            Annotated[dt.date, "When.", at.Gt(dt.date(2030, 1, 1))],
            STR | {"format": "date", "description": "When. Must be greater than 2030-01-01."},
        ),
    ],
)
def test_schemas_are_what_a_person_would_write(annotation, schema):
    assert taking(annotation).parameters["properties"]["v"] == schema


@dataclass
class Page(Generic[T]):
    items: list[T]


@dataclass
class DatePage(Page[dt.date]):
    pass


@dataclass(kw_only=True)
class Derived:
    seed: InitVar[int]
    tags: list[str] = field(default_factory=list)
    double: int = field(init=False, default=0)

    def __post_init__(self, seed):
        self.double = 2 * seed


@attrs.define
class Account:
    _pin: int = attrs.field(validator=attrs.validators.gt(0))
    owners: list[Path] = attrs.Factory(list)


class Camel(msgspec.Struct, rename="camel", kw_only=True):
    tags: list[str] = []
    page_size: int


class Row(msgspec.Struct, array_like=True):
    a: int
    b: Level = Level.LOW


class Base(TypedDict, total=False):
    day: dt.date


class Options(Base):
    note: str | None
    size: "NotRequired[int]"


class Model(pydantic.BaseModel):
    sender: str = Field(alias="from", min_length=2)
    days: list[dt.date] = []
    note: str | None

    @pydantic.field_validator("sender")
    @classmethod
    def lower(cls, value):
        if value == "nobody":
            raise ValueError("name someone")
        return value.lower()


@pydantic.dataclasses.dataclass
class Checked:
    n: int = Field(gt=0)


class Tree(msgspec.Struct):
    label: str
    children: list["Tree"] = []


Json = typing.Union[int, list["Json"]]  # noqa: UP007
Pair = TypeAliasType("Pair", tuple[T, T], type_params=(T,))
Maybe = TypeAliasType("Maybe", int | None)
DAY = dt.date(2030, 1, 2)


@pytest.mark.parametrize(
    ("annotation", "sent", "received"),
    [
        (Sequence[Path], ["a"], [Path("a")]),
        (Iterable[int], [1], [1]),
        (tuple[Level, ...], ["low"], (Level.LOW,)),
        (tuple[Path, int], ["a", 1], (Path("a"), 1)),
        (tuple[()], [], ()),
        (collections.deque[int], [1], collections.deque([1])),
        (collections.OrderedDict[str, int], {"a": 1}, collections.OrderedDict(a=1)),
        (Mapping[dt.date, Path], {"2030-01-02": "a"}, {DAY: Path("a")}),
        (dict[Literal[1, 2], int], {"2": 1}, {2: 1}),
        (os.PathLike[str], "a", Path("a")),
        (NewType("Id", int), 1, 1),
        (TypeVar("B", bound=Path), "a", Path("a")),
        (Name, "a", Name("a")),
        (Ratio, 1.0, Ratio.WHOLE),
        (Opaque, "A", Opaque.A),
        (Literal[Level.LOW, 0.5], "low", Level.LOW),
        (int | msgspec.UnsetType, 1, 1),
        (list[str] | str, "a", "a"),
        (dt.date | dt.datetime, "2030-01-02T00:00:00", dt.datetime(2030, 1, 2)),
        (Path | str | None, None, None),
        (Spot, [1], Spot(1)),
        (Row, [1], Row(1)),
        (Page[Path], {"items": ["a"]}, Page([Path("a")])),
        (DatePage, {"items": ["2030-01-02"]}, DatePage([DAY])),
        (Derived, {"seed": 2}, Derived(seed=2)),
        (Account, {"pin": 1}, Account(1)),
        (Camel, {"pageSize": 1}, Camel(page_size=1)),
        (Options, {"day": "2030-01-02"}, {"day": DAY, "note": None}),
        (
            Model,
            {"from": "AB", "days": ["2030-01-02"]},
            Model(**{"from": "ab"}, days=[DAY], note=None),
        ),
        (Checked, {"n": 1}, Checked(n=1)),
        (pydantic.RootModel[list[int]], [1], pydantic.RootModel[list[int]]([1])),
        (pydantic.HttpUrl, "http://localhost/", pydantic.HttpUrl("http://localhost/")),
        (pydantic.JsonValue, [{}], [{}]),
        (Annotated[str, pydantic.StringConstraints(to_upper=True)], "a", "A"),
        (Tree, {"label": "a", "children": [{"label": "b"}]}, Tree("a", [Tree("b")])),
        (Json, [1, [2]], [1, [2]]),
        (Annotated[Path | Row, "Either."] | None, [1], Row(1)),
        (Pair[Path], ["a", "b"], (Path("a"), Path("b"))),
    ],
)
def test_values_arrive_as_their_types(annotation, sent, received):
    made = taking(annotation)
    jsonschema.validate({"v": sent}, made.parameters)
    result = made.call({"v": sent})
    assert (result.value, type(result.value), result.repairs) == (received, type(received), ()), (
        result.text
    )


@pytest.mark.parametrize(
    ("annotation", "good", "bad"),
    [
        (pydantic.PositiveInt, 1, -1),
        (Annotated[int, at.Interval(ge=0.5, lt=10**30)], 1, 0),
        (Annotated[int, at.Ge(1), at.Ge(5)], 5, 4),
        (Annotated[int, at.Ge(5), at.Ge(1)], 5, 4),
        (Annotated[int | float | None, Meta(gt=0)], 0.5, -0.5),
        (Annotated[Maybe, at.Gt(0)], 1, 0),
        (Annotated[float, Meta(multiple_of=0.1)], 0.3, 0.35),
        (Annotated[int, at.MultipleOf(2)], 4, 3),
        (Annotated[Decimal, Meta(ge=0.1)], "0.1", "0.09"),
        (Annotated[Decimal, Field(decimal_places=1)], "0.1", "0.11"),
        (Annotated[list[Path], at.Len(1, 2)], ["a"], []),
        (Annotated[set[int], Meta(max_length=1)], [1], [1, 2]),
        (Annotated[dict[str, int], at.MinLen(1)], {"a": 1}, {}),
        (Annotated[bytes, at.MaxLen(2)], "aGk=", "aGkh"),
        (Annotated[Path, Meta(pattern=r"\.txt$")], "a.txt", "a.py"),
        (Annotated[str, Meta(pattern=r"^\w+$")], "José", "a b"),
        (Annotated[str, Field(pattern=r"^\p{Lu}+$")], "É", "é"),
        (Annotated[str, Field(pattern=re.compile("^a$", re.I))], "A", "b"),
        (Annotated[str, at.Predicate(str.islower)] | None, "a", "A"),
        (Annotated[Literal[1, 2], at.Gt(1)], 2, 1),
        (Annotated[dt.datetime, Meta(tz=True)], "2030-01-02T00:00:00Z", "2030-01-02T00:00:00"),
        (Annotated[dt.time, at.Timezone(None)], "10:00:00", "10:00:00Z"),
        (
            Annotated[dt.datetime, at.Timezone("UTC")],
            "2030-01-02T00:00:00Z",
            "2030-01-02T00:00:00+01:00",
        ),
        (Annotated[dt.date, at.Gt(DAY)], "2030-01-03", "2030-01-02"),
        (Annotated[int, Meta(extra_json_schema={"not": {"const": 3}})], 2, 3),
        (Annotated[int, pydantic.AfterValidator(lambda n: int("1" * n))], 1, 0),
        (pydantic.HttpUrl, "http://localhost/", "nowhere"),
        (Ratio, 0.5, True),
        (Annotated[str, Meta(pattern="^[a-z]+$")], "abc", "abc\n"),
        (Annotated[str, Meta(pattern=r"^([\w-]+\s?)+\Z")], "a é", "a" * 60 + "!"),
        (Annotated[str, Meta(pattern=r"^[^\W\d]+$")], "é", "1"),
        (Annotated[str, pydantic.StringConstraints(strip_whitespace=True, min_length=1)], "a", " "),
        (Annotated[dt.datetime | int, Meta(tz=True)], 1, "2030-01-02T00:00:00"),
        (
            Annotated[dt.datetime, at.Gt(dt.datetime(2030, 1, 1))],
            "2031-01-01T00:00:00",
            "2031-01-01T00:00:00Z",
        ),
        (Checked, {"n": 1}, {"n": 0}),
        (Account, {"pin": 1}, {"pin": 0}),
        (Derived, {"seed": 1}, {"seed": 1, "double": 5}),
        (Model, {"from": "ab"}, {"from": "ab", "extra": 1}),
        (Tree, {"label": "a"}, {"label": "a", "children": [{"label": "b", "kids": []}]}),
    ],
)
def test_constraints_hold_on_the_fast_path_and_the_slow(annotation, good, bad):
    made = taking(annotation)
    for other in (1, "1"):
        assert made.call({"v": good, "_other": other}).error is None
        error = made.call({"v": bad, "_other": other}).error
        assert isinstance(error, InvalidArguments)
        assert error.problems[0].path.startswith("v")


@dataclass
class Secretive:
    user: Hidden[str]


class Pathy(pydantic.BaseModel):
    n: int = Field(validation_alias=pydantic.AliasPath("a", 0))


@pytest.mark.parametrize(
    ("annotation", "word"),
    [
        (Callable[[], int], "Hidden"),
        (list[complex], "complex"),
        (Page[range], "Page.items"),
        ([int], "cannot send"),
        (set[list[int]], "unhashable"),
        (dict[tuple[int, int], int], "keys"),
        (Annotated[str, at.Gt(1)], "does not apply"),
        (Annotated[int, at.Gt("a")], "needs a number"),
        (Annotated[int, at.BaseMetadata()], "cannot be enforced"),
        (Annotated[str, Field(pattern="(")], "invalid"),
        (Literal[object()], "not JSON"),
        (enum.Enum("Empty", {}), "without members"),
        (Secretive, "whole parameter"),
        (list[Hidden[str]], "whole parameter"),
        (Pathy, "AliasPath"),
        (tuple[int, *tuple[str, ...]], "not supported"),
        (Annotated[dt.date, Meta(tz=True)], "does not apply"),
        ("Missing", "'Missing' is not defined"),
        ("Annotated[int, missing.Gt(1)]", "'missing' is not defined"),
        ("a b", "does not work"),
    ],
)
def test_a_type_that_cannot_work_names_the_parameter(annotation, word):
    with pytest.raises(DefinitionError, match=f"Tool 'echo': parameter 'v': .*{word}"):
        taking(annotation)


@pytest.mark.parametrize(
    ("limit", "fits", "fits_only_if_rounded"),
    [
        (Meta(multiple_of=2), "6", "9007199254740993"),
        (Meta(multiple_of=1024), str(2**60), f"{2**60 + 1}.0"),
        (Meta(le=2**53), str(2**53), str(2**53 + 1)),
        (Field(ge=-1e20), "-1e20", str(-(10**20) - 1)),
        (at.Le(1e300), "1e300", str(10**300 + 1)),
    ],
)
def test_a_number_is_not_rounded_until_it_fits(limit, fits, fits_only_if_rounded):
    made = taking(list[Annotated[float | None, limit]])
    assert made.execute(f'{{"v": [{fits}, null]}}') == [float(fits), None]
    assert isinstance(made.call(f'{{"v": [{fits_only_if_rounded}]}}').error, InvalidArguments)


class Closed(msgspec.Struct, forbid_unknown_fields=True, rename="camel"):
    item_count: Annotated[int, Meta(ge=1, le=9, description="How many.")]
    tags: list[Literal["a", "b"]] = []


def closed(*fields, **options):
    return msgspec.defstruct("Closed", fields, forbid_unknown_fields=True, **options)


@pytest.mark.parametrize(
    ("record", "good", "bad"),
    [
        (Closed, {"itemCount": 1}, {"itemCount": 10}),
        (closed(("v", list[Closed])), {"v": []}, {"v": [{"itemCount": 1, "more": 1}]}),
        (closed(("v", Annotated[int, at.Gt(0)])), {"v": 1}, {"v": 0}),
        (closed(("v", Annotated[str, Meta(pattern="^a$")])), {"v": "a"}, {"v": "a\n"}),
        (closed(("v", int, Field(1, gt=0))), {}, {"v": 0}),
        (closed(("v", int | None)), {}, {"v": "a"}),
        (closed(("v", set[int])), {"v": [1]}, {"v": [1, 1]}),
        (closed(("v", int), tag="t"), {"type": "t", "v": 1}, {"v": 1}),
        (closed(("v", msgspec.defstruct("Open", []))), {"v": {}}, {"v": {"more": 1}}),
        (closed(("v", Annotated[int, at.Gt(0)] | Annotated[int, at.Lt(0)])), {"v": 1}, {"v": 0}),
    ],
)
def test_a_closed_struct_is_held_to_the_same_rules_as_any_record(record, good, bad):
    made = FunctionTool.new("t", "", record, lambda value: value)
    result = made.call(good)
    assert (type(result.value), result.repairs) == (record, ())
    assert isinstance(made.call(bad).error, InvalidArguments)


def test_a_closed_struct_may_name_a_class_that_msgspec_cannot_see():
    Count = NewType("Count", int)

    class Local(msgspec.Struct, forbid_unknown_fields=True):
        count: "Count"

    assert taking(Local).execute({"v": {"count": 1}}) == Local(1)


def test_two_aliases_may_share_a_name():
    made = taking(tuple[TypeAliasType("Id", int), TypeAliasType("Id", str)])
    assert made.parameters["properties"]["v"]["prefixItems"] == [INT, STR]


def test_a_validators_message_has_its_path():
    error = (
        taking(dict[str, list[Model | Tree]])
        .call({"v": {"k": [{"label": ""}, {"from": "nobody"}]}})
        .error
    )
    assert error.problems == (("v.k[1].from", "Value error, name someone"),)


def test_a_bug_in_a_constructor_is_a_failure():
    cls = dataclasses.make_dataclass("Buggy", ["a"], namespace={"__post_init__": lambda _: {}["x"]})
    assert isinstance(taking(cls).call({"v": {"a": 1}}).error, ToolFailed)


def test_only_cycles_stay_as_references():
    schema = FunctionTool.new("t", "", Tree, lambda tree: tree).parameters
    assert schema["properties"]["children"] == {
        "type": "array",
        "items": {"$ref": "#/$defs/Tree"},
        "default": [],
    }
    assert schema["$defs"]["Tree"]["properties"] == schema["properties"]
    assert "$ref" not in str(taking(tuple[Page[int], Page[str], Page[int]]).parameters)


def test_two_recursive_records_may_share_a_name():
    @dataclass
    class Tree:
        next: "Tree | None" = None

    made = taking(tuple[Tree, globals()["Tree"]])
    assert len(made.parameters["$defs"]) == 2
    assert made.execute({"v": [{"next": {}}, {"label": "a"}]})[0] == Tree(Tree())


def test_a_handwritten_constructor_is_called():
    @dataclass(init=False)
    class Span:
        end: int

        def __init__(self, start: int, length: int = 1, **rest):
            self.end = start + length

    assert taking(Span).execute({"v": {"start": 2}}).end == 3


@pytest.mark.skipif(sys.version_info < (3, 12), reason="the type statement")
def test_aliases_from_type_statements_work():
    scope = {"__name__": __name__}
    exec("type Nest[X] = X | list[Nest[X]]", scope)
    assert taking(scope["Nest"][Path]).execute({"v": ["a", ["b"]]}) == [Path("a"), [Path("b")]]


class Early(pydantic.BaseModel):
    when: dt.datetime
    data: pydantic.Base64Bytes = b""
    numbers: pydantic.Json[list[int]] = []

    @pydantic.field_validator("when", mode="before")
    @classmethod
    def zulu(cls, text):
        return text.replace("Z", "+00:00")


class Outer(pydantic.BaseModel):
    early: Early

    @pydantic.model_validator(mode="before")
    @classmethod
    def peek(cls, data):
        assert data["early"]["when"]
        return data


def test_pydantics_early_validators_get_the_data_as_it_was_sent():
    sent = {"early": {"when": "2030-01-02T00:00:00Z", "data": "aGk=", "numbers": "[1]"}}
    assert taking(Outer).execute({"v": sent}) == Outer(**sent)
    assert taking(Outer).call({"v": {"early": {"when": "20300102"}}}).is_error
    assert taking(pydantic.Base64Bytes).execute({"v": "aGk="}) == b"hi"


def test_the_refusals_of_several_validators_are_reported_together():
    def f(urls: list[pydantic.HttpUrl], out: Path): ...

    error = tool(f).call({"urls": ["a", "http://localhost", "b"], "out": ""}).error
    assert [problem.path for problem in error.problems] == ["urls[0]", "urls[2]", "out"]


def test_a_default_that_cannot_be_shown_is_not_taken_for_null():
    @dataclass
    class Search:
        tags: list[str] | None = field(default_factory=lambda: ["new"])

    schema = taking(Search).parameters["properties"]["v"]
    assert schema["properties"]["tags"]["description"] == "Its default is not null."


def test_a_typed_dict_may_inherit_postponed_fields_from_another_module():
    from tests.data.postponed import Dated

    class Event(Dated):
        title: str

    assert taking(Event).execute({"v": {"day": "2030-01-02", "title": ""}}) == {
        "day": DAY,
        "title": "",
    }
