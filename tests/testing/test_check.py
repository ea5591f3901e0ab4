"""`check` finds each kind of mistake, and nothing in a sound tool."""

import abc
import dataclasses
import datetime
import decimal
import enum
import functools
import numbers
import warnings
from collections.abc import AsyncIterator, Awaitable, Callable, Generator, Sequence
from pathlib import Path
from typing import Annotated, Any, Generic, Literal, Protocol, TextIO, TypeVar

import pydantic
import pytest
from msgspec import Meta
from typing_extensions import TypeAliasType

from fntools import DefinitionError, FunctionTool, Hidden, Image, ToolRegistry, tool
from fntools.testing import check

T = TypeVar("T")


def found(tools, **options):
    return [(each.code, each.path) for each in check(tools, **options).findings]


def given(schema, name="given", **options):
    return FunctionTool.new(name, f"Do {name}.", schema, lambda _, /: "", **options)


def with_property(schema, **more):
    return given({"type": "object", "properties": {"x": schema}, **more})


def taking(annotation, *default):
    def function(x): ...

    function.__annotations__, function.__defaults__ = {"x": annotation}, default
    return tool(function, description="Do it.")


def returning(annotation):
    def function(): ...

    function.__annotations__ = {"return": annotation}
    return tool(function, description="Do it.")


def sound(x: int = 0) -> str:
    """Do it."""


class Boat: ...


class Named(Boat):
    def __str__(self): ...


class Box(Generic[T]): ...


class Floats(Protocol):
    def float(self): ...


class Vessel(abc.ABC):
    @abc.abstractmethod
    def sail(self): ...


class Colour(enum.Enum):
    RED = 1


class Corner(enum.Enum):
    TOP = (0, 1)


class Access(enum.Flag):
    READ = 1
    WRITE = 2


@dataclasses.dataclass(frozen=True)
class Trip:
    city: str
    nights: int = 1


@dataclasses.dataclass
class Faulty:
    nights: int = "1"


class Aliased(pydantic.BaseModel):
    first_name: str = pydantic.Field("Ann", alias="firstName")
    anything: Any = None


def test_descriptions():
    a, b, c = (tool(sound, name=name) for name in "abc")
    blank = [a.replace(name="d", description=""), a.replace(name="e", description=" \n")]
    report = check([a, b, c.replace(description="Other."), *blank])
    assert [(each.tool, each.code) for each in report.findings] == [
        ("a", "same-description"),
        ("b", "same-description"),
        ("d", "no-description"),
        ("e", "no-description"),
    ]
    assert "as b." in report.findings[0].message


def unannotated(x, y: int, z=3, *, user: Hidden[str], **rest):
    """Do it."""


@pytest.mark.parametrize(
    ("made", "paths"),
    [
        (tool(unannotated), ["x", "z"]),
        (tool(unannotated).bind(x=1), ["z"]),
        (tool(functools.partial(unannotated, z=1)), ["x"]),
        (tool(unannotated).replace(descriptions={"x": "Its name."}), ["x", "z"]),
        (tool(unannotated, parameters={"properties": {"x": {"type": "string"}, "y": {}}}), []),
        *[(taking(each), ["x"]) for each in (object, object | None)],
        (taking(list[object]), []),
        (with_property({"anyOf": [{}, {"type": "null"}]}), ["x"]),
        (with_property({"anyOf": [{"type": "string"}, {"type": "null"}]}), []),
        (with_property({"type": "string", "anyOf": [{}, {"minLength": 1}]}), []),
        *[(taking(each), []) for each in (Any, "Any", Any | None, Annotated[Any, "It."], list)],
        (taking(pydantic.JsonValue), []),
        (taking(Aliased), []),
        (given(Any), []),
        (with_property({"description": "It.", "default": 1, "optional": True}), ["x"]),
        (with_property(True), ["x"]),
        (with_property({"$ref": "#/$defs/a"}, **{"$defs": {"a": {"title": "A"}}}), ["x"]),
        (with_property(False), []),
        (with_property({"enum": [1]}), []),
        (with_property({"minimum": 1}), []),
        (with_property({}, allOf=[{"properties": {"x": {"type": "string"}}}]), []),
        (with_property({"type": "object", "properties": {"nested": {}}}), []),
    ],
)
def test_untyped(made, paths):
    assert found(made) == [("untyped", path) for path in paths]


def renamed(city: str, days: int, user: Hidden[str]):
    """Do it.

    Args:
        city: Where.
        day: How long.
        user: Who.
    """


def in_sphinx_style(city: str):
    """Do it.

    :param town: Where.
    :param Country: Where else.
    """


def with_prose(options: dict[str, int], *rest: int):
    """Do it.

    Args:
        options: How.
        options.depth: How deep.
        Default: All of them.
        IMPORTANT: Be brief.
        *rest: More.
    """


def open_ended(**keywords: int):
    """Do it.

    Args:
        depth: How deep.
    """


def beside_a_star(*rows: int):
    """Do it.

    Args:
        gone: What.
    """


def in_capitals(city: str):
    """Do it.

    Args:
        URL: Where.
        N (int): How many.
        _old: What.
        City: Which.
        Limit (int): How many at most.
    """


def of_record(person: Aliased):
    """Do it.

    Args:
        person: Who.
        first_name: What they are called.
    """


class Client:
    """Do it.

    Args:
        token: For the service.
    """

    def __init__(self, url: str = ""): ...

    def __call__(self, query: str): ...

    def __str__(self): ...

    def method(self, query: str):
        """Do it.

        Args:
            self: The client.
            query: What.
        """


def supplying_user(function):
    @functools.wraps(function)
    def wrapper(query):
        return function(query, user="Ann")

    return wrapper


@supplying_user
def wrapped(query: str, *, user: str):
    """Do it.

    Args:
        user: Who.
    """


@pytest.mark.parametrize(
    ("made", "paths"),
    [
        (renamed, ["day"]),
        (tool(renamed).bind(city="Oslo", user="Ann"), ["day"]),
        (functools.partial(renamed, "Oslo"), ["day"]),
        (functools.cache(renamed), ["day"]),
        (in_sphinx_style, ["town", "Country"]),
        (in_capitals, ["URL", "N", "_old", "City", "Limit"]),
        (beside_a_star, ["gone"]),
        *[(each, []) for each in (with_prose, open_ended, of_record, wrapped)],
        (tool(of_record).bind(firstName="Bo"), []),
        *[(each, []) for each in (Client, Client(), Client().method)],
    ],
)
def test_stale_doc(made, paths):
    assert found(made) == [("stale-doc", path) for path in paths]


TREE = {"type": "object", "properties": {"left": {"$ref": "#/$defs/tree", "default": 1}}}


@pytest.mark.parametrize(
    ("made", "path"),
    [
        (taking(int, "10"), "x"),
        (taking(Literal["a", "b"], "c"), "x"),
        (taking(Annotated[int, Meta(ge=1)], 0), "x"),
        (taking(list[Faulty]), "x[].nights"),
        (taking(dict[str, Faulty]), "x.*.nights"),
        (taking(tuple[int, Faulty | None]), "x[1].nights"),
        (with_property({"type": "boolean", "default": "false"}), "x"),
        (with_property({"type": "array", "items": {"type": "integer"}, "default": ["a"]}), "x"),
        (with_property({"$ref": "#/$defs/tree"}, **{"$defs": {"tree": TREE}}), "x.left"),
    ],
)
def test_bad_default(made, path):
    assert found(made) == [("bad-default", path)]


@pytest.mark.parametrize(
    ("annotation", "default"),
    [
        (int, None),
        (float, 1),
        (Sequence[str], ()),
        (frozenset[int], frozenset({1})),
        (dict[int, str], {1: "a"}),
        (Path, Path(".")),
        (bytes, b"abc"),
        (decimal.Decimal, decimal.Decimal("1.5")),
        (datetime.datetime, datetime.datetime(2030, 1, 1)),
        (datetime.timedelta, datetime.timedelta(1)),
        (Colour, Colour.RED),
        (Corner, Corner.TOP),
        (Access, Access.READ | Access.WRITE),
        (Trip, Trip("Oslo")),
        (Aliased, Aliased()),
        (int | str, "all"),
        (int, object()),
    ],
)
def test_a_sound_default(annotation, default):
    assert found(taking(annotation, default)) == []


def test_no_report_shows_a_secret_default():
    properties = {
        "api_key": {"type": "integer", "default": "hunter2"},
        "url": {"type": "integer", "default": "postgres://ann:hunter2@db"},
        "login": {"type": "string", "default": {"password": "hunter2"}},
    }
    report = check(given({"properties": properties}), provider="openai", strict=True)
    assert [each.code for each in report.findings] == ["bad-default"] * 3
    assert "hunter2" not in f"{report} {report.findings} {report._repr_html_()}"


@pytest.mark.parametrize(
    ("schema", "findings"),
    [
        ({"type": "integer", "enum": [1, "2", "3"]}, [("bad-choices", "x")]),
        ({"type": "integer", "const": True}, [("bad-choices", "x")]),
        ({"type": "integer", "oneOf": [{"const": "x"}, {"const": 1}]}, [("bad-choices", "x")]),
        ({"type": "integer", "oneOf": [{"const": 1}, {"const": None}]}, []),
        ({"type": "array", "enum": ["a"]}, [("bad-choices", "x")]),
        ({"type": "string", "enum": ["a", None]}, []),
        ({"type": ["integer", "string"], "enum": [1.0, "a"]}, []),
        ({"type": "number", "enum": [1, 1.5]}, []),
        ({"type": "object", "required": ["a"]}, [("undeclared-required", "x.a")]),
        ({"items": {"properties": {}, "required": ["a"]}}, [("undeclared-required", "x[].a")]),
        ({"properties": {"a": {}}, "anyOf": [{"required": ["a"]}]}, []),
        ({"allOf": [{"properties": {"a": {}}}], "required": ["a"]}, []),
        ({"properties": {"a": {}}, "if": {"required": ["b"]}, "then": {"required": ["a"]}}, []),
        ({"type": "object", "not": {"required": ["a"]}}, []),
        ({"patternProperties": {"^a": {}}, "required": ["ab"]}, []),
        ({"additionalProperties": {"type": "string"}, "required": ["en"]}, []),
        ({"properties": {"required": {"type": "string"}, "default": {"type": "string"}}}, []),
        (
            {
                "properties": {"a": {"properties": {"b": {}}}},
                "allOf": [{"properties": {"a": {"required": ["b"]}}}],
            },
            [],
        ),
    ],
)
def test_choices_and_required_keys(schema, findings):
    assert found(with_property(schema)) == findings


@pytest.mark.parametrize(
    ("shared", "code"),
    [
        ({"type": "integer", "default": "x"}, "bad-default"),
        ({"type": "integer", "enum": ["x"]}, "bad-choices"),
        ({"type": "object", "required": ["x"]}, "undeclared-required"),
    ],
)
def test_one_mistake_is_one_finding_however_often_it_is_referred_to(shared, code):
    def pair_of(name):
        return {"properties": {key: {"$ref": f"#/$defs/{name}", "title": key} for key in "ab"}}

    definitions = {"$defs": {"pair": pair_of("shared"), "shared": shared}}
    assert [each for each, _ in found(given(pair_of("pair") | definitions))] == [code]
    assert [each for each, _ in found(given({"properties": dict.fromkeys("ab", shared)}))] == [
        code
    ] * 2


Fleet = TypeAliasType("Fleet", "list[Boat | Fleet]")


@pytest.mark.parametrize(
    "annotation",
    [
        *(Boat, "Boat", Boat | None, list[Boat], list[Boat | int] | Boat, tuple[Boat, ...]),
        *(dict[str, Boat], Awaitable[Boat], AsyncIterator[Boat], Annotated[Boat, "It."]),
        *(Box[int], Fleet),
    ],
)
def test_no_text(annotation):
    assert found(returning(annotation)) == [("no-text", "")]


@pytest.mark.parametrize(
    "annotation",
    [
        *(None, Any, object, T, "Undefined", Literal["a"], list, Named, Trip, Aliased, Image),
        *(Floats, Vessel, TextIO, numbers.Number, type[Boat], Callable[[], Boat], Path, Colour),
        Generator[int, Boat, Boat],
    ],
)
def test_what_has_text_or_may_have(annotation):
    assert found(returning(annotation)) == []


def test_only_the_last_step_needs_text():
    def launch(text: str) -> Boat: ...

    assert found(returning(Boat).then(str)) == []
    assert found(returning(Boat).replace(stringify=repr)) == []
    assert found(returning(str).then(launch)) == [("no-text", "")]
    assert found(returning(str).then(tool(launch))) == [("no-text", "")]


DESTRUCTIVE = {"annotations": {"destructiveHint": True}}


@pytest.mark.parametrize(
    ("options", "codes"),
    [
        (DESTRUCTIVE, ["unconfirmed"]),
        (DESTRUCTIVE | {"requires_confirmation": lambda _: 1 / 0}, []),
        ({"annotations": {"destructiveHint": False}}, []),
        ({"cache_ttl": 5}, ["unused-ttl"]),
        ({"cache_ttl": None}, ["unused-ttl"]),
        ({"cache_ttl": 5, "cacheable": True}, []),
    ],
)
def test_options(options, codes):
    assert found(tool(sound, **options)) == [(code, "") for code in codes]


def test_what_a_provider_would_refuse_or_not_take_as_strict():
    odd_name = given({"properties": {"a b": {"type": "string"}}}, "odd")
    free = taking(dict[str, int])
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        report = check([odd_name, free, sound], provider="anthropic", strict=True)
    named = [each.tool for each in report.findings if each.code == "provider"]
    assert named == ["odd", "function"]
    assert found(free, provider="openai") == found(free, provider="mcp", strict=True) == []
    assert found(free.replace(strict=False), provider="openai", strict=True) == []
    assert found(free.replace(strict=True), provider="openai") == [("provider", "")]
    assert found([], provider="bedrock") == []
    behind_a_search = ToolRegistry([free]).searchable()
    assert found(behind_a_search, provider="openai", strict=True) == [("provider", "")]


@pytest.mark.parametrize(
    ("provider", "strict", "count", "words"),
    [
        ("anthropic", True, 25, "budget of 20 strict tools"),
        ("openai", False, 129, "128 tools at most"),
        ("gemini", False, 513, "512 tools at most"),
    ],
)
def test_the_budget_of_a_request_is_one_finding(provider, strict, count, words):
    tools = ToolRegistry(given(Trip, f"tool{number}") for number in range(count))
    (finding,) = check(tools, provider=provider, strict=strict).findings
    assert finding.code == "provider"
    assert words in finding.message
    assert found(tools.searchable(), provider=provider, strict=strict) == []


def test_the_tools_behind_a_search_are_checked_and_measured():
    report = check(ToolRegistry([given(Trip, "a"), renamed]).searchable())
    assert [each.tool for each in report.findings] == ["renamed"]
    assert set(report.sizes) == {"a", "renamed"}
    assert list(report.sizes.values()) == sorted(report.sizes.values(), reverse=True)


def test_ignore():
    assert found(renamed, ignore=["stale-doc"]) == found(renamed, ignore="stale-doc") == []


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"ignore": ["untiped"]}, 'did you mean "untyped"'),
        ({"provider": "opnai"}, 'did you mean "openai"'),
        ({"strict": True}, "needs a provider"),
    ],
)
def test_a_mistake_in_the_options(options, words):
    with pytest.raises(DefinitionError, match=words):
        check([], **options)


def test_the_report():
    report = check([renamed])
    with pytest.raises(TypeError, match=r"assert not report\.findings"):
        bool(report)
    assert repr(report) == "<CheckReport: 1 finding in 1 tool>"
    assert str(report).splitlines()[1].startswith("renamed  stale-doc  day: The docstring")
    assert max(map(len, str(report).splitlines())) <= 100
    assert str(check([])) == "No findings in 0 tools. Definitions: 0 characters."


def test_a_servers_text_stays_text():
    report = check(given({"properties": {"<img>": {"type": "null", "default": "<img>\x9b\u202e"}}}))
    assert "<img>" in str(report)
    assert str(report).replace("\n", "").isprintable()
    assert "<img" not in report._repr_html_()
