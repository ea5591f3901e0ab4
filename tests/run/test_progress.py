import threading

import pytest

from fntools import DefinitionError, ToolCall, ToolRegistry, on_progress, report_progress, tool


def work(label: str = "a"):
    report_progress(1, 2, label)
    report_progress(2)
    return "done"


async def work_async(label: str = "a"):
    return work(label)


@pytest.mark.parametrize("t", [tool(work), tool(work, timeout=30), tool(work_async)])
def test_nested_listeners_hear_a_function_wherever_it_runs(call, t):
    outer, inner = [], []
    with on_progress(lambda *report: outer.append(report)):
        with on_progress(lambda *report: inner.append(report)):
            call(t)
        call(t)
    assert call(t).text == "done"
    assert (inner, outer) == ([(1, 2, "a"), (2, None, None)], inner * 2)


def test_a_listener_in_a_hook_hears_only_its_own_call_of_a_batch():
    heard = {}

    def listening(call, context):
        with on_progress(lambda *report: heard.setdefault(call.id, []).append(report[2])):
            yield call

    tools = ToolRegistry([work_async]).around(listening)
    tools.call_many([ToolCall("work_async", {"label": label}, label) for label in "ab"])
    assert heard == {"a": ["a", None], "b": ["b", None]}


def test_a_listener_that_fails_is_logged_and_the_call_goes_on(caplog):
    with on_progress(lambda *_: 1 / 0):
        assert tool(work).call().text == "done"
    assert "ZeroDivisionError" in caplog.text


def test_a_function_that_has_timed_out_is_not_heard_after_the_block():
    released, reported, heard = threading.Event(), threading.Event(), []

    def late():
        released.wait()
        report_progress(1)
        reported.set()

    with on_progress(lambda *report: heard.append(report)):
        assert tool(late, timeout=0.05).call().is_error
    released.set()
    assert (reported.wait(30), heard) == (True, [])


@pytest.mark.parametrize("callback", [work_async, "print"])
def test_a_listener_must_be_a_sync_function(callback):
    with pytest.raises(DefinitionError, match="sync function"), on_progress(callback):
        pass
