"""What a hook sees of the arguments, and what the model is told if the hook stumbles over them."""

import json
from datetime import date
from decimal import Decimal

import pytest

from fntools import (
    FunctionTool,
    InvalidArguments,
    ToolCall,
    ToolError,
    ToolFailed,
    ToolRegistry,
    UnknownTool,
    tool,
)


def no_removal(call, context):
    if call.data["input"].startswith("rm"):
        raise ToolError("Nothing may be removed.")
    yield call


@pytest.mark.parametrize("repair", [True, False])
@pytest.mark.parametrize(
    "sent", ["rm a", '"rm a"', b"rm a", ' "rm a"\n', '{"input": "rm a"}', {"input": "rm a"}]
)
def test_a_text_tools_guard_sees_its_input_however_it_was_sent(call, sent, repair):
    shell = FunctionTool.text("shell", "", str.upper, repair=repair)
    assert call(shell.around(no_removal), sent).text == "Nothing may be removed."
    tools = ToolRegistry([shell]).around(no_removal)
    results = tools.call_many([ToolCall("shell", sent), ToolCall("shell", 'echo "a\\b"')])
    assert [each.text for each in results] == ["Nothing may be removed.", 'ECHO "A\\B"']


def test_bare_text_from_an_outer_hook_or_through_a_search_is_an_object_too():
    def swap(call, context):
        yield ToolCall(call.name, "rm a")

    shell = FunctionTool.text("shell", "", str.upper).around(no_removal)
    assert shell.around(swap).call("ls").text == "Nothing may be removed."
    sent = {"name": "shell", "arguments": "rm a"}
    assert ToolRegistry([shell]).searchable().call("call_tool", sent).is_error


@pytest.mark.parametrize(
    ("parse", "sent", "seen"),
    [(None, "hi", '{"input":"hi"}'), (None, b"hi", b'{"input":"hi"}'), (str, "hi", "hi")],
)
def test_the_arguments_keep_their_kind(parse, sent, seen):
    def look(call, context):
        assert call.arguments == seen
        yield call

    echo = FunctionTool.text("echo", "", str.upper)
    assert (echo.replace(parse=parse) if parse else echo).around(look).call(sent).text == "HI"


def read(path: str):
    return path


def guard(call, context):
    if call.data["path"].endswith(".env"):
        raise ToolError("That file is private.")
    yield call


@pytest.mark.parametrize("options", [{}, {"repair": False}, {"on_error": "raise"}])
@pytest.mark.parametrize("sent", ['{"path": ".env', "[1]", {}, {"path": [1, 2]}, b"\xff"])
def test_a_hook_that_fails_on_invalid_arguments_gives_the_tools_own_refusal(call, sent, options):
    plain = tool(read, **options)
    result = call(plain.around(guard), sent)
    assert isinstance(result.error, InvalidArguments)
    assert result.text == plain.call(sent).text


def test_a_hook_that_fails_on_an_unknown_tool_gives_that_refusal():
    result = ToolRegistry([read]).around(guard).call("write", {})
    assert isinstance(result.error, UnknownTool)


def test_a_hook_that_fails_on_valid_arguments_is_a_failure():
    result = tool(read).replace(parse=lambda text: {"path": text}).around(guard).call("a.txt")
    assert isinstance(result.error, ToolFailed)


def test_a_hook_that_mended_the_arguments_and_then_failed_says_that_the_tool_ran():
    def mend(call, context):
        yield ToolCall(call.name, {"path": "a"})
        return call.data

    assert "did run" in tool(read).around(mend).call("[").text


@pytest.mark.parametrize("days", ["1", '"1"'], ids=["valid", "repaired"])
@pytest.mark.parametrize("day", ["2030-01-02", date(2030, 1, 2)])
@pytest.mark.parametrize("amount", ["1.000000000000000001", "0.12345678901234567891", "2.5"])
def test_hooks_that_pass_on_the_data_lose_no_digit(amount, day, days):
    @tool
    def pay(amount: Decimal, days: int, day: date, note: str | None = None):
        return amount

    def add_day(call, context):
        assert call.data["amount"] * 2.0 == float(amount) * 2
        yield ToolCall(call.name, call.data | {"day": day, "days": json.loads(days), "note": None})

    sent = f'{{"amount": {amount}, "days": 1, "day": "2030-01-01"}}'
    assert pay.around(add_day).around(add_day).call(sent).value == Decimal(amount)
