"""The errors that other libraries mean for the model."""

import asyncio
import csv
import re
import sqlite3
import struct
from concurrent.futures import ThreadPoolExecutor

import cloudpickle
import fastmcp
import pytest
from fastmcp.exceptions import ToolError as FastToolError
from langchain_core.tools import ToolException
from mcp.server.mcpserver.exceptions import ToolError as SdkToolError
from pydantic_ai import ModelRetry

from fntools import ToolError, tool


class NoRoom(FastToolError):
    pass


class Pickling(ThreadPoolExecutor):
    """Sends a job and its outcome through pickle, as a process pool does."""

    def submit(self, job):
        def copy(value):
            return cloudpickle.loads(cloudpickle.dumps(value))

        return super().submit(lambda: copy(copy(job)()))


KINDS = [SdkToolError, FastToolError, NoRoom, ToolException, ModelRetry]


def raising(error):
    def book():
        raise error

    return tool(book)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("on_error", ["mask", "raise"])
def test_an_error_that_is_meant_for_the_model_is_told(call, kind, on_error, caplog):
    error = kind("No such room.")
    result = call(raising(error).replace(on_error=on_error))
    assert result.text == "No such room."
    assert type(result.error) is ToolError
    assert result.error.__cause__ is error
    assert caplog.records == []


@pytest.mark.parametrize("kind", KINDS)
def test_it_is_told_from_a_hook_and_from_a_value(kind):
    def guard(call, context):
        raise kind("No such room.")
        yield

    made = tool(lambda: [kind("No such room.")], name="book")
    assert made.call().text == '["No such room."]'
    assert made.around(guard).call().text == "No such room."


def crash_in_fastmcp():
    app = fastmcp.FastMCP("rooms")

    @app.tool
    def book():
        raise OSError("s3cret")

    asyncio.run(app.call_tool("book", {}))


def return_the_crash():
    try:
        crash_in_fastmcp()
    except FastToolError as error:
        return [error]


@pytest.mark.parametrize("function", [crash_in_fastmcp, return_the_crash])
@pytest.mark.parametrize("is_pickled", [False, True])
def test_one_that_the_library_raised_around_a_crash_is_masked(function, is_pickled):
    with Pickling() as pool:
        text = tool(function, executor=pool if is_pickled else None).call().text
    assert "ailed with ToolError." in text
    assert "s3cret" not in text


def test_one_that_the_function_raised_in_an_executor_is_told():
    with Pickling() as pool:
        assert raising(FastToolError("Full.")).replace(executor=pool).call().text == "Full."


def test_an_exception_that_cannot_be_unpickled_does_not_lose_the_value(caplog):
    class StatusError(Exception):
        def __init__(self, message, *, status):
            super().__init__(message)

    def pages():
        return ["page 1", StatusError("s3cret", status=500)]

    with Pickling() as pool:
        text = tool(pages, executor=pool).call().text
    assert text == '["page 1","[Failed with StatusError.]"]'
    assert "s3cret" in caplog.text


@pytest.mark.parametrize(
    ("kind", "name"),
    [
        (struct.error, "struct.error"),
        (csv.Error, "csv.Error"),
        (sqlite3.Error, "sqlite3.Error"),
        (re.error, "re.error" if re.error.__name__ == "error" else "PatternError"),
        (Exception, "Exception"),
        (type("ToolError", (Exception,), {}), "ToolError"),
    ],
)
def test_a_class_whose_name_says_nothing_is_named_with_its_module(kind, name):
    assert raising(kind("s3cret")).call().text == f'"book" failed with {name}.'
