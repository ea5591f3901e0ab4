from __future__ import annotations

import datetime
from dataclasses import dataclass
from datetime import date
from typing import TYPE_CHECKING, Annotated, TypedDict

import msgspec
import pydantic
import pytest

from fntools import DefinitionError, FunctionTool, Hidden, tool

if TYPE_CHECKING:
    import sqlite3
    from decimal import Decimal


def test_classes_local_to_a_running_function_resolve():
    limit = 3

    class Leaf(TypedDict):
        n: Annotated[int, msgspec.Meta(le=limit)]

    class Twig(pydantic.BaseModel):
        later: Later

    class Later(pydantic.BaseModel):
        n: int

    @dataclass
    class Branch:
        leaves: list[Leaf]
        twig: Twig | None = None

    def make():
        def grow(branches: list["Branch"], n: "int" = 0):  # noqa: UP037
            return branches

        return tool(grow)

    sent = {"leaves": [{"n": 3}], "twig": {"later": {"n": 1}}}
    assert make().execute({"branches": [sent]}) == [Branch([{"n": 3}], Twig(later=Later(n=1)))]
    assert (
        FunctionTool.new("f", "", Branch, len).call({"leaves": [{"n": 4}]}).error.problems[0].path
        == "leaves[0].n"
    )


def test_a_tool_can_be_derived_after_its_function_has_returned():
    def make():
        @dataclass
        class Inner:
            n: int

        @dataclass
        class Outer:
            inner: Inner

        @tool
        def f(outer: Outer, k: int):
            return outer.inner.n * k

        return f

    assert make().bind(k=2).execute({"outer": {"inner": {"n": 4}}}) == 8


def test_a_class_in_the_closure_needs_no_frame():
    def make():
        @dataclass
        class Point:
            x: int

        def f(p: Point):
            return isinstance(p, Point)

        return f

    assert tool(make()).execute({"x": 1}) is True


def test_an_undefined_name_matters_only_if_the_model_supplies_the_value():
    def fine(n: int, db: Hidden[sqlite3.Connection] | None = None, *rest: Decimal) -> Decimal:
        return n

    def broken(price: None | Decimal): ...  # noqa: RUF036

    assert tool(fine).execute({"n": 1}) == 1
    with pytest.raises(DefinitionError, match=r"'price'.*'Decimal'.*TYPE_CHECKING"):
        tool(broken)


class Calendar:
    @dataclass
    class Entry:
        date: date = date(2030, 1, 1)

    def list(self): ...

    @tool
    def add(self, entries: list[Entry]):
        return entries[0].date

    def plain(self, entry: Entry):
        return entry.date


def test_nested_types_resolve_and_fields_do_not_shadow_types():
    assert Calendar().add.execute({"entries": [{"date": "2031-01-01"}]}) == datetime.date(
        2031, 1, 1
    )
    assert tool(Calendar().plain).execute({}) == datetime.date(2030, 1, 1)
