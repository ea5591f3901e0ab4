"""What a turn guarantees: the order of its calls, one resume, and answers from elsewhere."""

import copy
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import anyio
import pytest

from fntools import (
    DefinitionError,
    Hidden,
    Pending,
    ToolCall,
    ToolError,
    ToolRegistry,
    ToolResult,
    report_progress,
    tool,
    tools_of,
)
from fntools.testing import ScriptedModel


def response(*calls):
    return ScriptedModel([[ToolCall(*call) for call in calls]]).complete("", [], [])


@pytest.mark.anyio
async def test_sync_functions_take_turns_and_readers_overlap_between_them():
    log, readers, others_began = [], threading.Barrier(2, timeout=10), threading.Event()

    def write(n: int):
        assert others_began.wait(10)
        time.sleep(0.01)
        log.append(n)

    @tool(annotations={"readOnlyHint": True})
    def read():
        readers.wait()
        return list(log)

    async def fetch():
        others_began.set()

    def slow_for_the_first(call, context):
        if call.arguments == {"n": 1}:
            yield anyio.sleep(0.05)
        yield call

    tools = ToolRegistry([write, read, fetch]).around(slow_for_the_first)
    first, second, third = (ToolCall("write", {"n": n}) for n in (1, 2, 3))
    calls = [first, second, ToolCall("read"), ToolCall("read"), third, ToolCall("fetch")]
    results = await tools.acall_many(calls)
    assert [each.value for each in results[2:4]] == [[1, 2], [1, 2]]
    assert log == [1, 2, 3]


@pytest.mark.anyio
async def test_functions_with_an_executor_overlap():
    meeting = threading.Barrier(2, timeout=10)
    with ThreadPoolExecutor(2) as pool:
        tools = ToolRegistry([tool(lambda: meeting.wait(), name="meet", executor=pool)])
        assert {each.value for each in await tools.acall_many([ToolCall("meet")] * 2)} == {0, 1}


@pytest.fixture
def ran():
    return []


@pytest.fixture
def tools(ran):
    @tool(requires_confirmation=True, max_output=100)
    def pay(euros: int, user: Hidden[str] = "house"):
        ran.append(euros)

    @tool(final=True)
    def close(outcome: str):
        ran.append(outcome)
        return outcome

    return ToolRegistry([pay, close])


def paused(tools, **options):
    return tools.respond(response(("pay", {"euros": 1})), "openai", pause=True, **options).pending


def test_of_many_resumes_at_once_only_one_runs(tools, ran):
    stored = paused(tools).to_json()
    with ThreadPoolExecutor(8) as pool:
        futures = [pool.submit(tools.resume, Pending.from_json(stored), [True]) for _ in range(8)]
    assert [type(each.exception()) for each in futures].count(DefinitionError) == 7
    assert ran == [1]


def test_a_resume_that_answered_nothing_may_be_repeated(tools, ran):
    def broken(event):
        raise OSError

    pending = paused(tools)
    with pytest.raises(OSError):
        tools.resume(pending, [True], on_event=broken)
    tools.resume(pending, [True])
    assert ran == [1]


@pytest.mark.anyio
async def test_a_resume_that_is_cancelled_while_it_runs_counts():
    with anyio.CancelScope() as scope:

        @tool(requires_confirmation=True)
        async def pay(euros: int):
            scope.cancel()
            await anyio.sleep_forever()

        tools = ToolRegistry([pay])
        pending = paused(tools)
        await tools.aresume(pending, [True])
    with pytest.raises(DefinitionError, match="already been resumed"), anyio.fail_after(10):
        await tools.aresume(pending, [True])


def test_the_keys_of_a_registrys_context_are_needed_too(tools, ran):
    pending = paused(ToolRegistry(tools, context={"role": "guest"}))
    with pytest.raises(DefinitionError, match="'role'"):
        tools.resume(pending, [True])
    assert ran == []


def test_a_turn_of_an_unknown_provider_is_refused_before_anything_runs(tools, ran):
    stored = paused(tools).to_json().replace('"openai"', '"acme"')
    with pytest.raises(DefinitionError, match="acme"):
        tools.resume(Pending.from_json(stored), [True])
    assert ran == []


def test_a_result_as_an_answer_takes_the_place_of_the_hooks_and_the_function(tools, ran):
    seen = []

    def hook(call, context):
        ran.append("hook")
        yield call

    tools = ToolRegistry(tools, on_result=lambda _, result: seen.append(result)).around(hook)
    turn = tools.resume(paused(tools), [ToolResult("x" * 1000)])
    (result,) = turn.results
    assert (result.name, result.call_id, seen, ran) == ("pay", "call_0_0", [result], [])
    assert len(turn.messages[-1]["content"]) <= 100
    failed = tools.resume(paused(tools), [ToolResult("", error=ToolError("No GPS."))])
    assert failed.messages[-1]["content"] == "Error: No GPS."


@pytest.mark.parametrize("answer", [ToolResult({"a": 1}), ToolResult("a", error="b")])
def test_a_result_of_the_wrong_kind_is_refused(tools, answer):
    with pytest.raises(DefinitionError, match=r"ToolResult\("):
        tools.resume(paused(tools), [answer])


@pytest.mark.parametrize("other", [("pay", {"euros": 1}), ("pay", {}), ("unknown", {})])
def test_a_final_call_does_not_run_beside_a_call_that_failed(tools, ran, other):
    turn = tools.respond(response(("close", {"outcome": "paid"}), other), "openai")
    assert (turn.done, turn.value, ran) == (False, None, [])
    assert "not accepted" in turn.results[0].text


def test_a_failed_final_call_does_not_count_against_another(tools):
    turn = tools.respond(response(("close", {}), ("close", {"outcome": "paid"})), "openai")
    assert (turn.done, turn.value) == (True, "paid")


def test_a_name_with_a_leaked_control_token_finds_its_tool(tools):
    assert tools.call("functions.close<|channel|>commentary", {"outcome": "a"}).value == "a"


def test_a_later_change_reaches_neither_a_copy_nor_a_batch_under_way():
    tools = ToolRegistry([tool(lambda: 1, name="one")])
    duplicate = copy.copy(tools)
    tools.register(tool(lambda: tools.unregister("one"), name="remove"))
    assert duplicate.list() == ["one"]
    assert tools.call_many([ToolCall("remove"), ToolCall("one")])[1].value == 1


def test_tools_of_leaves_out_what_is_excluded():
    class Shop:
        def price(self): ...
        def drop(self, file: threading.Event): ...

    assert tools_of(Shop(), exclude="drop").list() == ["price"]
    with pytest.raises(DefinitionError, match='did you mean "drop"'):
        tools_of(Shop(), exclude=["drops"])


@pytest.mark.anyio
async def test_a_tool_takes_the_turn_of_its_strictest_step():
    file = [""]

    def add_line(line: str):
        text = file[0]
        time.sleep(0.02)
        file[0] = text + line

    get = tool(lambda: "a", name="get", annotations={"readOnlyHint": True})
    await ToolRegistry([get.then(tool(add_line))]).acall_many([ToolCall("get")] * 3)
    assert file == ["aaa"]


@pytest.mark.parametrize("timeout", [None, 30])
def test_a_resume_counts_and_keeps_its_result_if_the_listener_fails_while_it_runs(timeout):
    heard, results = threading.Event(), []

    @tool(requires_confirmation=True, timeout=timeout)
    def pay(euros: int):
        report_progress(1)
        return heard.wait(10)

    def hear(event):
        if event.type == "progress":
            heard.set()
            raise ConnectionError

    tools = ToolRegistry([pay], on_result=lambda _, result: results.append(result.value))
    pending = paused(tools)
    with pytest.raises(ConnectionError):
        tools.resume(pending, [True], on_event=hear)
    with pytest.raises(DefinitionError, match="already been resumed"):
        tools.resume(pending, [True])
    assert results == [True]


def test_a_resume_whose_function_raised_may_be_repeated():
    outages = [OSError()]

    @tool(requires_confirmation=True, on_error="raise")
    def pay(euros: int):
        if outages:
            raise outages.pop()

    tools = ToolRegistry([pay])
    pending = paused(tools)
    with pytest.raises(OSError):
        tools.resume(pending, [True])
    assert not tools.resume(pending, [True]).results[0].is_error


def test_a_denied_final_call_counts_against_another(tools, ran):
    tools = tools.map(lambda t: t.replace(final=True))
    turn = tools.respond(response(("close", {"outcome": "paid"}), ("pay", {"euros": 1})), "openai")
    assert (turn.done, turn.value, ran) == (False, None, [])


def test_a_final_call_that_was_answered_elsewhere_keeps_its_text_beside_a_failure(tools):
    tools = tools.map(lambda t: t.replace(final=True))
    calls = response(("pay", {"euros": 1}), ("unknown", {}))
    turn = tools.resume(tools.respond(calls, "openai", pause=True).pending, [ToolResult("Paid.")])
    assert not turn.done
    assert turn.results[0].text.startswith("Paid.\nThis answer was not accepted")
