import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor

import anyio
import pytest

from fntools import (
    DefinitionError,
    Hidden,
    ToolCall,
    ToolFailed,
    ToolRegistry,
    ToolSpec,
    UnknownTool,
    tool,
)


def add(a: int, b: int = 1):
    return a + b


def whoami(user: Hidden[str], team: Hidden[str] = ""):
    return user + team


def named(name, **options):
    return tool(lambda: name, name=name, **options)


def test_it_is_a_collection_in_the_order_given():
    tools = ToolRegistry([named("z"), add, named("a.b")])
    assert [each.name for each in tools] == ["z", "add", "a.b"]
    assert (tools.list(), len(tools)) == (["a.b", "add", "z"], 3)
    assert ("add" in tools, "a_b" in tools, tools["z"] in tools, "x" in tools, 3 in tools) == (
        True,
        True,
        True,
        False,
        False,
    )
    with pytest.raises(KeyError, match='did you mean "add"'):
        tools["ad"]
    assert (tools.unregister("a_b").name, tools.unregister("a.b"), tools.resolve("a.b")) == (
        "a.b",
        None,
        None,
    )
    tools.clear()
    assert not len(tools)


def test_register_is_a_decorator_and_refuses_a_taken_name():
    tools = ToolRegistry([named("a.b")])
    made = tools.register(add)
    assert (made(1), tools.register(made)) == (2, tools["add"])
    for clash, replace in ((named("add"), False), (named("a_b"), False), (named("a_b"), True)):
        with pytest.raises(DefinitionError, match="Rename one"):
            tools.register(clash, replace=replace)
    tools.register(named("add"), replace=True)
    assert tools.execute("add") == "add"


def test_register_many_adds_all_or_none():
    tools = ToolRegistry([add])
    with pytest.raises(DefinitionError):
        tools.register_many([named("new"), named("add")])
    assert tools.list() == ["add"]


@pytest.mark.parametrize(
    "spec",
    [
        ToolSpec("other", "", {"required": ["a"]}),
        {"required": ["a"]},
        {"name": "f", "parameters": {"required": ["a"]}},
    ],
)
def test_register_fn(spec):
    tools = ToolRegistry()
    tools.register_fn("f", spec, lambda data: data["a"])
    assert (tools.execute("f", {"a": 1}), tools.call("f").is_error) == (1, True)


@pytest.mark.parametrize(
    "make",
    [
        lambda: ToolRegistry(add),
        lambda: ToolRegistry(["add"]),
        lambda: ToolRegistry(max_concurrency=0),
        lambda: ToolRegistry(context=["user"]),
        lambda: ToolRegistry(confirm=True),
        lambda: ToolRegistry([add]).select(names=["ad"]),
        lambda: ToolRegistry([add]).call_many([("add", {})]),
    ],
)
def test_a_programmers_mistake_raises(make):
    with pytest.raises(DefinitionError):
        make()


@pytest.mark.parametrize(
    ("called", "ran"),
    [
        ("math.pow", "math.pow"),
        ("math_pow", "math.pow"),
        ("functions.math_pow", "math.pow"),
        ("Math_Pow", "math.pow"),
        ("Get", "Get"),
        ("GET", None),
        ("math_po", None),
        ("", None),
        (None, None),
    ],
)
def test_how_a_name_resolves(call, called, ran):
    result = call(ToolRegistry(map(named, ["math.pow", "get", "Get"])), called)
    assert (result.value, isinstance(result.error, UnknownTool)) == (ran, ran is None)


def test_an_unknown_name_gets_suggestions():
    assert (
        ToolRegistry([add]).call("ad\x1b").text == r'There is no tool "ad\x1b". The tools are: add.'
    )
    assert 'did you mean "add"' in ToolRegistry([add]).call("adds").text


def test_settings_are_kept_by_what_is_made_of_a_registry(call):
    seen = []
    tools = ToolRegistry(
        [tool(whoami, category="me", requires_confirmation=True), add],
        context={"user": "Ann", "team": "!"},
        confirm=lambda _: True,
        on_result=lambda made, result: seen.append((made.id, result.value)),
    )
    for derived in (
        tools.select(category="me"),
        tools.select(names=["whoami"]),
        ToolRegistry(tools),
    ):
        call(derived, "whoami", context={"user": "Bo"}, call_id="c")
    assert seen == [("c", "Bo!")] * 3
    assert tools.select(category="me").list() == ["whoami"]
    assert call(tools, "whoami", confirm=lambda _: False).is_error
    assert anyio.run(tools.aexecute, "whoami") == "Ann!"


def test_threads_may_register_and_call_at_once():
    tools = ToolRegistry([add])

    def churn(n):
        tools.register(named(f"t{n}"))
        return (
            tools.execute(f"t{n}"),
            tools.execute("add", {"a": n}),
            n % 2 and tools.unregister(f"t{n}").name,
        )

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(churn, range(200))) == [
            (f"t{n}", n + 1, n % 2 and f"t{n}") for n in range(200)
        ]
    assert len(tools) == 101


@pytest.fixture(params=["call_many", "asyncio", "trio"])
def batch(request):
    def through(tools, names, **options):
        calls = [each if isinstance(each, ToolCall) else ToolCall(each) for each in names]
        if request.param == "call_many":
            return tools.call_many(calls, **options)
        return anyio.run(lambda: tools.acall_many(calls, **options), backend=request.param)

    return through


def test_one_result_per_call_in_order_whatever_the_others_do(batch):
    async def slow():
        await anyio.sleep(0.01)
        return "slow"

    async def cancels():
        raise asyncio.CancelledError

    async def observe(made, result):
        seen.append(made.name)
        raise RuntimeError

    seen = []
    tools = ToolRegistry([slow, cancels, add], on_result=observe)
    results = batch(tools, ["slow", "cancels", "nothing", "add", ToolCall("add", {"a": 1}, "c")])
    assert [type(r.error).__name__ if r.is_error else r.value for r in results] == [
        "slow",
        "ToolFailed",
        "UnknownTool",
        "InvalidArguments",
        2,
    ]
    assert (results[-1].call_id, len(seen), batch(tools, [])) == ("c", 5, [])


def test_a_function_that_cancels_its_own_task_loses_no_result():
    async def quits():
        asyncio.current_task().cancel()
        await asyncio.sleep(1)

    results = ToolRegistry([quits, add]).call_many([ToolCall("quits"), ToolCall("add", {"a": 1})])
    assert (type(results[0].error), results[1].value) == (ToolFailed, 2)


def test_concurrency_is_bounded_and_a_sequential_tool_runs_alone(batch):
    running, seen = [], []

    async def step(label: str):
        running.append(label)
        await anyio.sleep(0.05)
        seen.append("".join(sorted(running)))
        await anyio.sleep(0.01)
        running.remove(label)

    tools = ToolRegistry([step, tool(step, name="alone", sequential=True)], max_concurrency=3)
    batch(
        tools,
        [ToolCall("alone" if label in "XY" else "step", {"label": label}) for label in "aaaaXYbb"],
    )
    assert (max(seen, key=len), seen[4:6], set("".join(seen[6:]))) == ("aaa", ["X", "Y"], {"b"})


def test_call_many_overlaps_async_functions_and_runs_sync_ones_here():
    barrier = asyncio.Barrier(2)

    async def meet():
        await barrier.wait()

    tools = ToolRegistry([meet, tool(lambda: threading.get_ident(), name="thread")])
    assert (
        tools.call_many(map(ToolCall, ["meet", "thread", "meet"]))[1].value == threading.get_ident()
    )


def test_hidden_values_are_checked_before_anything_runs(batch):
    ran = []
    with pytest.raises(DefinitionError, match="user"):
        batch(
            ToolRegistry([tool(lambda: ran.append(1), name="first"), whoami]), ["first", "whoami"]
        )
    assert not ran


def test_under_raise_started_calls_finish_and_the_exception_is_bare(batch):
    done = []

    async def slow():
        await anyio.sleep(0.02)

    tools = ToolRegistry(
        [slow, tool(lambda: 1 / 0, name="bad", on_error="raise"), named("later", sequential=True)],
        on_result=lambda made, _: done.append(made.name),
    )
    with pytest.raises(ZeroDivisionError):
        batch(tools, ["slow", "bad", "later"])
    assert done == ["slow"]


def test_questions_come_one_at_a_time(batch):
    asking = threading.Lock()

    def confirm(_):
        alone = asking.acquire(blocking=False)
        threading.Event().wait(0.005)
        asking.release()
        return alone

    async def other(): ...

    tools = ToolRegistry(
        [named("a", requires_confirmation=True), tool(other, requires_confirmation=True)]
    )
    assert not any(result.is_error for result in batch(tools, ["a", "other"] * 4, confirm=confirm))


@pytest.mark.anyio
async def test_cancelling_a_batch_cancels_its_calls():
    started, stopped = [], []

    async def forever():
        started.append(1)
        if len(started) == 2:
            scope.cancel()
        try:
            await anyio.sleep_forever()
        finally:
            stopped.append(1)

    with anyio.CancelScope() as scope:
        await ToolRegistry([forever], max_concurrency=2).acall_many([ToolCall("forever")] * 5)
    await anyio.wait_all_tasks_blocked()
    assert (scope.cancelled_caught, len(started), len(stopped)) == (True, 2, 2)


def test_a_cancelled_batch_waits_for_its_calls_to_clean_up():
    cleaned = []

    async def careful():
        try:
            await asyncio.sleep(60)
        finally:
            await asyncio.sleep(0.1)
            cleaned.append(1)

    with pytest.raises(TimeoutError):
        asyncio.run(
            asyncio.wait_for(ToolRegistry([careful]).acall_many([ToolCall("careful")]), 0.05)
        )
    assert cleaned


def test_an_interrupted_batch_reports_what_has_finished():
    paid, seen = threading.Event(), []

    async def pay():
        paid.set()

    def interrupt():
        paid.wait(30)
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        ToolRegistry([pay, interrupt], on_result=lambda made, _: seen.append(made.name)).call_many(
            [ToolCall("pay"), ToolCall("interrupt")]
        )
    assert seen == ["pay"]


def test_call_many_asks_on_the_callers_thread():
    async def wipe(): ...

    here = threading.get_ident()
    tools = ToolRegistry(
        [tool(wipe, requires_confirmation=True)], confirm=lambda _: threading.get_ident() == here
    )
    assert not tools.call_many([ToolCall("wipe")])[0].is_error


def test_a_copy_keeps_a_lower_bound():
    running = []

    async def alone():
        running.append(1)
        await anyio.sleep(0.001)
        return running.pop() + len(running)

    copy = ToolRegistry(ToolRegistry([alone], max_concurrency=1))
    assert [result.value for result in copy.call_many([ToolCall("alone")] * 3)] == [1] * 3


@pytest.mark.parametrize(
    ("called", "is_proposed"),
    [
        ("delete_custmer", True),
        ("deleteCustomer", True),
        ("deletecustomers", True),
        ("crm_delete_customer", True),
        ("find_customer", False),
        ("delete_cluster", False),
    ],
)
def test_a_tool_is_proposed_for_a_misspelt_name_and_not_for_another_task(called, is_proposed):
    tools = ToolRegistry([tool(lambda: None, name="delete_customer")])
    assert ("did you mean" in tools.call(called).text) == is_proposed
