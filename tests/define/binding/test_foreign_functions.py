"""Functions that were written for programmers or for a framework, and not to be tools."""

import functools
import re
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Annotated, NamedTuple

import fastapi
import numpy
import pydantic
import pytest
import smolagents
import uncalled_for
from agents import RunContextWrapper
from agents.tool_context import ToolContext
from fastmcp import dependencies
from langchain_core.runnables import RunnableConfig
from langchain_core.tools import InjectedToolArg, InjectedToolCallId
from langgraph.prebuilt import InjectedState, ToolRuntime
from mcp.server.context import ServerRequestContext
from mcp.server.mcpserver import Context
from pydantic.json_schema import SkipJsonSchema
from pydantic_ai import RunContext

from fntools import DefinitionError, FunctionTool, Hidden, InvalidArguments, tool
from tests.define.support import taking

Depends = type("Depends", (), {"__module__": "any_library"})
# Stand-ins, as these frameworks are large. ADK's `ToolContext` is another name for its `Context`.
AgnoContext = type("RunContext", (), {"__module__": "agno.run.base"})
StrandsContext = type("ToolContext", (), {"__module__": "strands.types.tools"})
AdkBase = type("ReadonlyContext", (), {"__module__": "google.adk.agents.readonly_context"})
AdkContext = type("Context", (AdkBase,), {"__module__": "google.adk.agents.context"})


class Url:
    pass


def offered(made):
    return list(made.parameters["properties"])


def refuses(made, arguments):
    return isinstance(made.call(arguments).error, InvalidArguments)


@pytest.mark.parametrize(
    "annotation",
    [
        RunContextWrapper[dict],
        ToolContext,
        RunContext[int],
        Annotated[str, InjectedToolArg],
        Annotated[str, InjectedToolCallId()],
        Annotated[dict, InjectedState("user")],
        RunnableConfig,
        RunnableConfig | None,
        ToolRuntime,
        Context,
        ServerRequestContext[None],
        AgnoContext,
        StrandsContext,
        AdkContext | None,
        Annotated[str, Depends()],
        Annotated[str, fastapi.Security(str)],
        Annotated[str, fastapi.Header()],
        Annotated[str, fastapi.Cookie()] | None,
        Annotated[str, dependencies.Depends(str)],
        SkipJsonSchema[str],
        "RunContext[Undefined]",
    ],
    ids=lambda annotation: re.sub(r" object at 0x\w+", "", str(annotation)),
)
def test_a_parameter_that_a_framework_injects_is_hidden(annotation):
    made = taking(annotation)
    assert offered(made) == ["_other"]
    assert made.execute({}, context={"v": "mine"}) == "mine"
    assert refuses(made.bind(v="mine"), {"v": "theirs"})


def whoami_with(annotation, default):
    def whoami(user: annotation = default):
        return user

    return tool(whoami)


@pytest.mark.parametrize(
    ("annotation", "marker"),
    [
        (str, Depends()),
        (str, fastapi.Depends(str)),
        (str, fastapi.Header()),
        (str, fastapi.Cookie(...)),
        (str, dependencies.Depends(str)),
        (str, dependencies.TokenClaim("sub")),
        (dict, dependencies.CurrentHeaders()),
        (Annotated[str, dependencies.Depends(str)], uncalled_for.Provided),
        (Hidden[str], pydantic.Field(description="Who asks.")),
    ],
)
def test_a_default_that_asks_for_injection_is_not_passed_as_a_value(annotation, marker):
    whoami = whoami_with(annotation, marker)
    assert offered(whoami) == []
    with pytest.raises(DefinitionError, match="hidden parameter 'user'"):
        whoami.call()
    assert whoami.bind(user="ann").execute() == "ann"


@pytest.mark.parametrize(
    ("annotation", "default", "value"),
    [
        (str, fastapi.Header("guest"), "guest"),
        (str | None, fastapi.Cookie(default=None), None),
        (Annotated[str, fastapi.Header()], "guest", "guest"),
        (Hidden[str], pydantic.Field("guest"), "guest"),
        (list, fastapi.Header(default_factory=list), []),
    ],
)
def test_the_function_gets_a_markers_own_default(call, annotation, default, value):
    whoami = whoami_with(annotation, default)
    assert call(whoami, {}).unwrap() == value
    assert whoami.execute(context={"user": "ann"}) == "ann"
    assert refuses(whoami, {"user": "ann"})


def test_what_only_resembles_a_marker_is_offered():
    record = dataclass(type("Depends", (), {"__annotations__": {"on": str}}))
    assert offered(taking(record)) == ["v", "_other"]
    assert whoami_with(str, fastapi.Query("guest")).execute({"user": "ann"}) == "ann"


@pytest.mark.parametrize("marker", [Depends(), dependencies.TokenClaim("sub"), fastapi.Header()])
def test_a_field_whose_default_is_a_marker_is_refused(marker):
    for record in (
        pydantic.create_model("Note", owner=(str, marker)),
        dataclass(type("Note", (), {"__annotations__": {"owner": str}, "owner": marker})),
    ):
        with pytest.raises(DefinitionError, match=r"Note\.owner.*Hidden"):
            taking(record)


@pytest.mark.parametrize("marker", [fastapi.Header(), fastapi.Cookie()])
def test_a_models_field_that_is_annotated_with_a_marker_is_not_offered(marker):
    class Owned(pydantic.BaseModel):
        owner: Annotated[str, marker] = "guest"

    class Note(Owned):
        text: str

    def save(note: Note):
        return note.owner

    assert tool(save).execute({"text": "Hi."}) == "guest"
    assert tool(save).call({"text": "Hi.", "owner": "root"}).is_error


def test_a_smolagents_tool_is_refused_with_advice_that_works():
    class Tides(smolagents.Tool):
        name, description, output_type = "tides", "Give the tides.", "string"
        inputs = {"port": {"type": "string", "description": "A port."}}  # noqa: RUF012

        def forward(self, port: str):
            return port

    theirs = Tides()
    with pytest.raises(DefinitionError, match=r"smolagents.*tool\(t\.forward"):
        tool(theirs)
    made = tool(theirs.forward, name=theirs.name, description=theirs.description)
    assert made.execute({"port": "Bergen"}) == "Bergen"


@pytest.mark.parametrize(
    "annotation",
    [
        SkipJsonSchema[str],
        SkipJsonSchema[str] | None,
        Annotated[str, InjectedToolArg],
        Annotated[str, pydantic.WithJsonSchema(None)],
    ],
    ids=str,
)
def test_a_field_that_is_not_the_models_keeps_its_default_or_is_refused(annotation):
    note = pydantic.create_model("Note", text=str, owner=(annotation, "me"))
    made = taking(list[note])
    assert made.execute({"v": [{"text": "a"}]})[0].owner == "me"
    assert refuses(made, {"v": [{"text": "a", "owner": "other"}]})
    with pytest.raises(DefinitionError, match=r"Note\.owner.*Hidden"):
        taking(pydantic.create_model("Note", owner=annotation))


def test_a_member_that_skips_the_schema_is_only_taken_out_of_its_union():
    assert taking(int | SkipJsonSchema[None]).parameters["properties"]["v"] == {"type": "integer"}


@dataclass
class Branch:
    twigs: "list[Twig]"
    url: Url


@dataclass
class Twig:
    branch: Branch | None


@pytest.mark.parametrize(
    ("annotation", "same_as"),
    [
        (Url | str, str),
        (list[Url | int] | None, list[int] | None),
        (Callable[[], int] | list[Url] | dict[tuple[int, int], int] | int, int),
        (Annotated[Url | str, pydantic.Field(min_length=1)], pydantic.constr(min_length=1)),
        (Branch | Twig | str, str),
    ],
)
def test_a_union_offers_the_members_that_can_be_sent(annotation, same_as):
    assert taking(annotation).parameters == taking(same_as).parameters


@pytest.mark.parametrize("annotation", [Url, Url | None, Url | complex])
def test_what_cannot_be_sent_is_refused_with_a_way_out(annotation):
    with pytest.raises(DefinitionError, match=r"'v'.*Url.*functools.partial\(fn, v=\.\.\.\)"):
        taking(annotation)


def test_a_defaulted_parameter_that_cannot_be_sent_is_left_out():
    def search(url: Url | None = None, /, query: str = "", key: Callable = str.upper, **more):
        return url, key(query), more

    made = tool(search)
    assert offered(made) == ["query"]
    assert made.execute({"query": "tea", "page": 2}) == (None, "TEA", {"page": 2})
    assert refuses(made, {"key": "x"})
    with pytest.raises(DefinitionError, match="parameter 'key'"):
        tool(search, parameters={"properties": {"key": {}}})


def test_kwargs_that_cannot_be_sent_are_left_out():
    def search(query: str, **hooks: Callable): ...

    assert refuses(tool(search), {"query": "tea", "done": "x"})


def test_no_item_of_an_array_is_left_out():
    class Row(NamedTuple):
        url: Url = None
        size: int = 0

    with pytest.raises(DefinitionError, match=r"Row\.url"):
        taking(Row)


@pytest.mark.parametrize(
    "annotation", ["Missing", "list[Missing] | None", "int[str]", "Annotated[list, Missing()]"]
)
def test_a_given_schema_stands_in_for_what_only_type_checkers_can_read(annotation):
    made = taking(annotation, parameters={"properties": {"v": {"enum": [["any"]]}}})
    assert made.execute({"v": ["any"]}) == ["any"]
    assert refuses(made, {"v": ["some"]})
    with pytest.raises(DefinitionError, match="parameters=schema"):
        taking(annotation)


def test_a_given_schema_stands_in_only_for_what_it_declares():
    def drop(how: "Missing", session: "Missing" = None, **more): ...  # noqa: F821

    def whole(input: "Missing"):  # noqa: F821
        return input

    schema = {"properties": {"how": {}}}
    assert refuses(tool(drop, parameters=schema), {"how": 1, "session": 1})
    assert FunctionTool.new("t", "", schema, whole).execute({"how": 1}) == {"how": 1}


def test_hashable_means_a_json_scalar():
    made = taking(Hashable | list[Hashable] | dict[Hashable, int])
    for value in ("price", 3, 1.5, True, None, ["a", 1], {"a": 1}):
        assert made.execute({"v": value}) == value
    assert refuses(made, {"v": [[1]]})


def passing_on(function):
    return functools.wraps(function)(lambda *args, **kwargs: function(*args, **kwargs))


def find(database, query: str, limit: int = 3):
    """Find things."""
    return database, query, limit


@functools.wraps(find)
def in_stock(limit, query):
    return find("stock", query, limit)


class Shop:
    def find(self, database, query: str, limit: int = 3):
        """Find things."""

    @functools.wraps(find)
    def in_stock(self, query, limit=3):
        return "stock", query, limit


@pytest.mark.parametrize("function", [in_stock, passing_on(in_stock), Shop().in_stock])
def test_a_wrapper_that_supplies_an_argument_offers_only_its_own(function):
    made = tool(function)
    assert (made.description, sorted(offered(made))) == ("Find things.", ["limit", "query"])
    assert made.execute({"query": "tea", "limit": "2"}) == ("stock", "tea", 2)
    assert made.execute({"query": "tea"}) == ("stock", "tea", 3)


def supplying(function):
    return functools.wraps(function)(lambda *args, **kwargs: function("stock", *args, **kwargs))


@pytest.mark.parametrize("function", [find, lambda database, /, query=[]: query])
def test_an_argument_that_an_open_wrapper_supplies_is_an_error_and_no_shift(function):
    assert tool(supplying(function), name="find").call({"database": "tea", "query": []}).is_error
    assert tool(supplying(function), name="find").call({"database": "tea"}).is_error


def test_an_open_wrapper_is_refused_where_a_shift_would_go_unnoticed():
    with pytest.raises(DefinitionError, match="names its parameters"):
        tool(supplying(lambda database, query, /, *more: query), name="find")


def test_a_partial_of_such_a_wrapper_fills_the_wrappers_parameter():
    assert tool(functools.partial(in_stock, 5)).execute({"query": "tea"}) == ("stock", "tea", 5)


@pytest.mark.parametrize("function", [numpy.hypot, functools.partial(numpy.hypot, 3)])
def test_a_callable_written_in_c_has_its_docstring(function):
    assert tool(function).description.startswith('Given the "legs" of a right triangle')


def test_a_wrapper_that_supplies_one_argument_and_adds_another_offers_its_own():
    def find(db, query: str, limit: int = 3):
        return [db, query, limit]

    @functools.wraps(find)
    def with_db(query, limit=3, verbose=False):
        return find("stock", query, limit)

    assert list(tool(with_db).parameters["properties"]) == ["query", "limit", "verbose"]
    assert tool(with_db).execute({"query": "tea"}) == ["stock", "tea", 3]


def test_a_given_schema_stands_in_for_a_starred_name_that_only_type_checkers_see():
    def total(sizes: "tuple[*Ts]"):  # noqa: F821
        return sum(sizes)

    made = tool(total, parameters={"properties": {"sizes": {"type": "array"}}})
    assert made.execute({"sizes": [1, 2]}) == 3
