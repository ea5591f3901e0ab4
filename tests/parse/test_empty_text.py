"""Models send "" for an argument that they mean to leave out."""

import dataclasses
import datetime
from pathlib import Path
from typing import Annotated, Literal

import msgspec
import pytest

from fntools import FunctionTool, InvalidArguments, tool

NotEmpty = Annotated[str, msgspec.Meta(min_length=1)]


def optional(annotation, **options):
    def take(value: annotation = ...):
        return "omitted" if value is ... else value

    return tool(take, **options)


@dataclasses.dataclass
class Page:
    size: int = 20


@pytest.mark.parametrize(
    "annotation", [int, float | None, bool, list[str], Page, datetime.date | None, Literal["a"]]
)
def test_it_is_omitted_where_no_text_fits(annotation):
    result = optional(annotation).call({"value": ""})
    assert result.value == "omitted"
    assert result.repairs == ('value: took "" as omitted',)


@pytest.mark.parametrize("annotation", [str, str | None, int | str, Literal["", "a"]])
def test_it_stays_where_it_fits(annotation):
    assert optional(annotation).execute({"value": ""}) == ""


@pytest.mark.parametrize(
    "made",
    [
        optional(NotEmpty),
        optional(NotEmpty | int | None),
        optional(Path),
        optional(int, repair=False),
        FunctionTool.new("f", "", dict[str, int], repr),
        FunctionTool.new("f", "", msgspec.defstruct("Required", [("value", int)]), repr),
    ],
)
def test_it_is_refused_where_it_may_be_meant_or_cannot_be_left_out(made):
    assert isinstance(made.call({"value": ""}).error, InvalidArguments)


def test_it_is_omitted_inside_a_record_and_under_a_given_schema():
    assert optional(list[Page]).execute({"value": [{"size": ""}]}) == [Page()]
    schema = {"properties": {"size": {"type": "integer"}}}
    assert FunctionTool.new("f", "", schema, repr).execute({"size": ""}) == "{}"
