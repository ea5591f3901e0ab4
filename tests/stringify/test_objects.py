"""Exceptions, finished processes, and objects that have no text."""

import asyncio
import concurrent.futures
import csv
import datetime as dt
import json
import logging
import pathlib
import re
import subprocess
import sys
import types
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Annotated, Any

import msgspec
import numpy as np
import pandas as pd
import pydantic
import pytest

from fntools import Image, ToolError, tool
from fntools._stringify.objects import has_no_text
from tests.stringify.support import result_of
from tests.support import PNG


@dataclass
class Box:
    item: Any


class Model(pydantic.BaseModel):
    item: Any


class Struct(msgspec.Struct):
    item: Any


class Boat:
    def __init__(self):
        self.owner = "s3cret"


@dataclass(eq=False)
class RecordError(Exception):
    detail: str


PLACES = {
    "alone": lambda item: item,
    "list": lambda item: [1, item],
    "the middle of plain data": lambda item: [*range(2000), item, *range(2000)],
    "key": lambda item: {item: 1},
    "tuple as a key": lambda item: {(1, item): 1},
    "key in a model": lambda item: Model(item={item: 1}),
    "dataclass": Box,
    "Struct": Struct,
    "model": lambda item: [Model(item=[item])],
    "iterator": lambda item: iter([item]),
    "namespace": lambda item: types.SimpleNamespace(item=item),
    "array": lambda item: np.array([item], dtype=object),
    "cell": lambda item: pd.DataFrame({"a": [item]}),
    "beside a picture": lambda item: [Image(PNG), item],
}
anywhere = pytest.mark.parametrize("place", PLACES.values(), ids=PLACES)


@anywhere
@pytest.mark.parametrize("kind", [ConnectionError, RecordError])
def test_an_exception_in_a_value_is_masked_and_logged_once(place, kind, caplog):
    result = result_of(place(kind("s3cret")))
    assert not result.is_error
    assert f"[Failed with {kind.__name__}.]" in result.text
    assert "s3cret" not in result.text
    assert len(caplog.records) == 1
    assert "s3cret" in caplog.text


@pytest.mark.parametrize(
    ("error", "on_error", "text"),
    [
        (ValueError("why"), "raise", "[Failed with ValueError.]"),
        (ValueError("why"), "report", "[Failed with ValueError: why]"),
        (ValueError("why"), ValueError, "[Failed with ValueError: why]"),
        (ValueError("why"), KeyError, "[Failed with ValueError.]"),
        (ToolError("No such page."), "raise", "No such page."),
        (csv.Error("why"), "mask", "[Failed with csv.Error.]"),
        (asyncio.CancelledError("why"), "mask", "[Failed with CancelledError.]"),
        (ExceptionGroup("why", [ValueError("why")]), ValueError, "[Failed with ValueError: why]"),
        (ExceptionGroup("why", [OSError("a")] * 2), "mask", "[Failed with ExceptionGroup.]"),
    ],
)
def test_a_gathered_exception_is_told_as_on_error_says(call, error, on_error, text):
    async def pages():
        return ["page 1", error]

    result = call(tool(pages, on_error=on_error))
    assert json.loads(result.text) == ["page 1", text]
    assert result.value[1] is error


def test_an_exception_that_pydantic_writes_as_a_dataclass_shows_no_field():
    class Report(pydantic.BaseModel):
        @pydantic.computed_field
        def errors(self) -> Any:
            return [RecordError("s3cret")]

    assert result_of(Report()).text == '{"errors":[{}]}'


def test_another_tools_refusal_in_a_value_is_masked():
    refusal = tool(lambda account: None, name="inner").call({"s3cret": 1}).error
    assert result_of([refusal]).text == '["[Failed with InvalidArguments.]"]'


def test_a_cached_result_and_stringify_mask_an_exception_too():
    made = tool(lambda: [OSError("s3cret"), ToolError("Gone.")], name="f", cacheable=True)
    first, second = made.call(), made.call()
    assert second.cached
    assert first.text == second.text == '["[Failed with OSError.]","Gone."]'
    assert made.stringify(first.value) == first.text


def test_a_task_or_a_future_has_no_text():
    async def fail():
        raise OSError("s3cret")

    async def waited():
        done, _ = await asyncio.wait([asyncio.create_task(fail())])
        future = concurrent.futures.Future()
        future.set_exception(next(iter(done)).exception())
        return [*done, future]

    assert json.loads(tool(waited).call().text) == [
        "[An object of type Task cannot be shown.]",
        "[An object of type Future cannot be shown.]",
    ]


@anywhere
def test_an_object_without_text_gives_a_note_and_one_line_of_the_log(place, caplog):
    made = tool(lambda: place(Boat()), name="boat")
    for result in (made.call(), made.call()):
        assert not result.is_error
        assert "[An object of type Boat cannot be shown.]" in result.text
        assert "0x" not in result.text
    [record] = caplog.records
    assert record.levelno == logging.WARNING
    assert "Boat" in record.getMessage()


def test_an_object_that_a_serializer_or_a_step_writes_needs_no_text(caplog):
    class Harbour(pydantic.BaseModel, arbitrary_types_allowed=True):
        boat: Annotated[Boat, pydantic.PlainSerializer(lambda boat: "Fram")]

    assert result_of(Harbour(boat=Boat())).text == '{"boat":"Fram"}'
    assert result_of(Boat(), stringify=lambda boat: "Fram").text == "Fram"
    assert caplog.records == []


@dataclass(repr=False)
class Quiet:
    name: str


class Named:
    def __repr__(self):
        return "Fram"


class Drawn:
    def _repr_png_(self):
        return PNG


@pytest.mark.parametrize("kind", [Boat, object, types.FunctionType, subprocess.Popen])
def test_a_class_has_no_text(kind):
    assert has_no_text(kind)


@pytest.mark.parametrize(
    "kind", [Quiet, Named, Drawn, Model, Iterable, OSError, dt.date, pathlib.Path, map, str]
)
def test_a_class_has_a_text(kind):
    assert not has_no_text(kind)


@pytest.mark.parametrize("text", [False, True])
def test_a_finished_process_gives_its_status_and_output(text):
    script = "import sys; print('a\\nb'); print('oh', file=sys.stderr); sys.exit(37)"
    done = subprocess.run([sys.executable, "-c", script, "s3cret"], capture_output=True, text=text)
    assert result_of(done).text == "Exit status 37\nstdout:\na\nb\nstderr:\noh"


@anywhere
def test_a_finished_process_never_shows_its_arguments(place):
    text = result_of(place(subprocess.CompletedProcess(["s3cret"], 3, b"caf\xe9"))).text
    assert "Exit status 3" in text
    assert "caf\ufffd" in text
    assert "s3cret" not in text


@pytest.mark.parametrize("limit", [120, 300, 311, 1000])
@pytest.mark.parametrize("end", ["", "\n"])
def test_lines_over_the_cap_are_cut_between_lines(limit, end):
    rows = [f"row {number:04},{number * 7919:09}" for number in range(500)]
    whole = "\n".join(rows) + end
    text = result_of(whole, max_output=limit).text
    head, count, tail = re.split(r"\n\[… (\d+) characters cut …\]\n", text)
    assert len(text) <= limit
    assert whole.startswith(head + "\n")
    assert whole.endswith("\n" + tail)
    assert rows[-1] in tail
    assert len(head) + int(count) + len(tail) == len(whole)


def test_a_line_is_cut_if_whole_lines_would_lose_over_half_the_room():
    text = result_of("Result:\n" + "x" * 9000 + "\nEnd.", max_output=1000).text
    assert text.count("x") > 900
