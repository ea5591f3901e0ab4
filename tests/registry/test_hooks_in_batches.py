import asyncio
import contextvars
import threading

import anyio
import pytest

from fntools import Agent, ToolCall, ToolFailed, ToolRegistry, UnknownTool, tool
from fntools.testing import ScriptedModel
from tests.providers import wire


def echo(n: int):
    return n


def tagging(tag):
    def hook(call, context):
        result = yield call
        return result.replace(text=result.text + tag)

    return hook


@pytest.fixture(params=["call_many", "asyncio", "trio"])
def call_many(request):
    def through(tools, calls, **options):
        if request.param == "call_many":
            return tools.call_many(calls, **options)
        return anyio.run(lambda: tools.acall_many(calls, **options), backend=request.param)

    return through


def test_a_registrys_hooks_are_outside_its_tools_and_on_result_sees_the_end(call):
    seen = []
    tools = ToolRegistry([tool(echo).around(tagging("t"))], on_result=lambda _, r: seen.append(r))
    result = call(tools.around(tagging("1")).around(tagging("2")), "functions.ECHO", {"n": 0})
    assert (result.text, result.name, seen) == ("0t12", "echo", [result])
    assert tools.call("echo", {"n": 0}).text == "0t"


def test_a_registrys_hook_sees_unknown_names_but_not_calls_that_were_cut_off():
    hooked, reported = [], []

    def audit(call, context):
        hooked.append((call.name, type((yield call).error)))

    tools = ToolRegistry([echo], on_result=lambda call, _: reported.append(call.name)).around(audit)
    tools.call("nothing")
    tools.respond(wire.response("openai", [("echo", {"n": 1}, "c")], cut_off=True), "openai")
    assert (hooked, reported) == ([("nothing", UnknownTool)], ["nothing", "echo"])


def test_a_hook_serves_an_agent_and_tools_that_are_registered_later():
    tools = ToolRegistry().around(tagging("!"))
    tools.register(echo)
    model = ScriptedModel([[ToolCall("echo", {"n": 1})], "Done."])
    assert Agent(model, tools=tools).run("Go.").messages[2]["content"] == "1!"


def test_hooked_calls_overlap_each_with_its_own_context_variables(call_many):
    variable, arrived = contextvars.ContextVar("variable"), set()

    async def meet():
        arrived.add(variable.get())
        while len(arrived) < 3:
            await anyio.lowlevel.checkpoint()
        return variable.get()

    def setting(call, context):
        token = variable.set(call.id)
        yield anyio.lowlevel.checkpoint()
        yield call
        variable.reset(token)

    calls = [ToolCall("meet", None, id) for id in "abc"]
    results = call_many(ToolRegistry([meet]).around(setting), calls)
    assert [each.value for each in results] == ["a", "b", "c"]


def test_hooks_run_on_the_callers_thread_and_confirm_is_asked_one_call_at_a_time(call_many):
    threads, asking, most = set(), [], []

    def retry(call, context):
        for _ in range(2):
            yield call
            threads.add(threading.get_ident())

    async def confirm(request):
        asking.append(request)
        await anyio.lowlevel.checkpoint()
        most.append(len(asking))
        return bool(asking.pop())

    tools = ToolRegistry([tool(echo, requires_confirmation=True)], confirm=confirm).around(retry)
    results = call_many(tools, [ToolCall("echo", {"n": n}) for n in range(4)])
    assert ([each.value for each in results], most) == ([0, 1, 2, 3], [1] * 8)
    assert threads == {threading.get_ident()}


def test_a_hook_that_fails_spoils_only_its_own_call(call_many):
    def picky(call, context):
        1 / (yield call).value

    results = call_many(
        ToolRegistry([echo]).around(picky), [ToolCall("echo", {"n": n}) for n in (0, 1)]
    )
    assert [type(each.error) for each in results] == [ToolFailed, type(None)]


@pytest.mark.anyio
async def test_a_cancelled_batch_ends_its_hooks_and_reports_nothing_unredacted():
    reported, ended = [], []

    async def finish():
        await anyio.wait_all_tasks_blocked()
        scope.cancel()
        return "s3cret"

    async def hang():
        await anyio.sleep_forever()

    def redact(call, context):
        try:
            return (yield call).replace(text="…")
        finally:
            ended.append(call.name)

    tools = ToolRegistry([finish, hang], on_result=lambda _, r: reported.append(r.text))
    with anyio.CancelScope() as scope:
        await tools.around(redact).acall_many([ToolCall("hang"), ToolCall("finish")])
    assert (reported, sorted(ended)) == (["…"], ["finish", "hang"])


def test_an_awaitable_that_cancels_itself_spoils_only_its_own_call(call_many):
    async def cancelled():
        raise asyncio.CancelledError

    def hook(call, context):
        if call.arguments["n"]:
            yield cancelled()
        yield call

    calls = [ToolCall("echo", {"n": n}) for n in range(2)]
    first, second = call_many(ToolRegistry([echo]).around(hook), calls)
    assert (first.value, type(second.error)) == (0, ToolFailed)
