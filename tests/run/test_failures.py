"""Which exceptions become results, and what the log says of them."""

import anyio
import pytest

from fntools import ToolFailed, tool
from fntools._run.failures import passing_through


class Interrupt(Exception):
    """Stands for a framework's own control flow."""


def interrupts():
    raise Interrupt


async def interrupts_in_a_task_group():
    async def child():
        raise Interrupt

    async with anyio.create_task_group() as group:
        group.start_soon(child)


def interrupts_in_a_nested_tool():
    return tool(interrupts, timeout=30).call().text


@pytest.mark.parametrize(
    "function", [interrupts, interrupts_in_a_task_group, interrupts_in_a_nested_tool]
)
@pytest.mark.parametrize("options", [{}, {"on_error": "mask"}, {"timeout": 30, "cacheable": True}])
def test_a_frameworks_control_flow_passes_through(call, function, options):
    with pytest.raises(Interrupt), passing_through(Interrupt), passing_through(KeyError):
        call(tool(function, **options))


def test_only_the_named_exceptions_pass_through_and_only_within_the_block(call):
    with passing_through(KeyError):
        assert isinstance(call(tool(interrupts)).error, ToolFailed)
    with pytest.raises(ExceptionGroup), passing_through(Interrupt):
        raise ExceptionGroup("unrelated", [KeyError()])
    assert isinstance(call(tool(interrupts)).error, ToolFailed)


FORGED = "x\nERROR:app:forged\rERROR:app:forged\u2028ERROR:app:forged"


def with_note(error):
    error.add_note(FORGED)
    return error


def caused_by(cause):
    error = KeyError()
    error.__cause__ = cause
    return error


@pytest.mark.parametrize(
    "error",
    [
        ValueError(FORGED),
        with_note(KeyError()),
        caused_by(ValueError(FORGED)),
        ExceptionGroup(FORGED, [KeyError(), ValueError(FORGED)]),
    ],
)
def test_an_exceptions_text_cannot_start_a_line_of_the_log(caplog, error):
    def fail():
        raise error

    tool(fail).call()
    _, *traceback = caplog.text.strip().splitlines()
    assert "forged" in caplog.text
    assert {line[0] for line in traceback} == {"|"}
