"""`per_call`: a resource that is entered for one call, and left with what became of it."""

import asyncio
import contextlib
import functools
import pickle
import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor

import anyio
import pytest

from fntools import (
    Agent,
    DefinitionError,
    Hidden,
    ToolCall,
    ToolError,
    ToolFailed,
    ToolRegistry,
    ToolTimeout,
    per_call,
    tool,
)
from fntools.testing import ScriptedModel


class Resource:
    """Notes how it is entered and left, and tries to swallow every exception."""

    def __init__(self, log=None):
        self.log = [] if log is None else log
        self.threads = set()
        self.left = threading.Event()

    def __enter__(self):
        self.threads.add(threading.get_ident())
        self.log.append("enter")
        return self

    def __exit__(self, kind, error, traceback):
        self.threads.add(threading.get_ident())
        self.log.append("commit" if error is None else kind.__name__)
        self.left.set()
        return True

    def sync(self):
        return self

    @contextlib.asynccontextmanager
    async def with_task_group(self):
        async with anyio.create_task_group():
            self.__enter__()
            try:
                yield self
            except BaseException as error:
                await anyio.sleep(0)  # It raises in a cancelled scope, unless that is shielded.
                self.__exit__(type(error), error, None)
            else:
                await anyio.sleep(0)
                self.__exit__(None, None, None)

    def generator(self):
        with self:
            yield self

    async def async_generator(self):
        with self:
            yield self


def using(db, work, is_async=False, **options):
    def function(db: Hidden[Resource]):
        return work(db)

    async def async_function(db: Hidden[Resource]):
        return work(db)

    return tool(async_function if is_async else function, name="work", **options).bind(db=db)


def fail(error):
    def work(_):
        raise error

    return work


def failing_items(_):
    yield 1
    raise KeyError


KINDS = [
    ("sync", False),
    ("generator", False),
    ("sync", True),
    ("generator", True),
    ("with_task_group", True),
    ("async_generator", True),
]


@pytest.mark.parametrize("timeout", [None, 30])
@pytest.mark.parametrize(("kind", "is_async"), KINDS)
@pytest.mark.parametrize(
    ("work", "ending"),
    [
        (lambda db: db.threads.add(threading.get_ident()), "commit"),
        (fail(ValueError()), "ValueError"),
        (fail(ToolError("No.")), "ToolError"),
        (failing_items, "KeyError"),
        (lambda db: {"rows": failing_items(db)}, "KeyError"),
    ],
)
def test_it_is_left_with_the_real_exception_on_the_functions_thread(
    call, kind, is_async, timeout, work, ending
):
    db = Resource()
    result = call(using(per_call(getattr(db, kind)), work, is_async, timeout=timeout))
    assert db.log == ["enter", ending]
    assert result.is_error == (ending != "commit")
    assert len(db.threads) == 1


def test_it_is_entered_after_approval_and_left_between_the_text_and_the_hooks(call):
    log = []

    def retry(call, context):
        for _ in range(2):
            yield call
            log.append("hook")

    made = using(
        per_call(lambda: Resource(log)), lambda _: log.append("run"), requires_confirmation=True
    )
    made = made.then(lambda _: log.append("step")).replace(stringify=lambda _: log.append("text"))
    assert call(made, {"unknown": 1}, confirm=lambda _: True).is_error
    assert call(made, confirm=lambda _: False).is_error
    assert log == []
    call(made.around(retry), confirm=lambda _: True)
    assert log == ["enter", "run", "step", "text", "commit", "hook"] * 2


def test_it_commits_if_only_the_writing_fails(call):
    db = Resource()
    result = call(using(per_call(db.sync), id).replace(stringify=fail(ValueError())))
    assert db.log == ["enter", "commit"]
    assert "did run" in result.text


@pytest.mark.parametrize("fails_at", ["enter", "leave"])
def test_a_resource_that_fails_is_masked_and_rolls_back_the_others(call, fails_at):
    first = Resource()

    def broken():
        if fails_at == "leave":
            yield
        raise OSError("postgres://ann:secret@db")

    def work(a=per_call(first.sync), b=per_call(broken)): ...  # noqa: B008

    result = call(tool(work))
    assert result.text == '"work" failed with OSError.'
    assert first.log == ["enter", "OSError"]


def test_one_in_a_context_is_entered_only_for_a_tool_that_has_that_parameter(call):
    db = Resource()

    def uses(db: Hidden[Resource]):
        return db.log[-1]

    tools = ToolRegistry([uses, tool(lambda: 1, name="other")], context={"db": per_call(db.sync)})
    call(tools, "other")
    assert db.log == []
    assert call(tools, "uses").text == "enter"
    assert tools["uses"]() == "enter"
    assert db.log == ["enter", "commit"] * 2


def test_such_a_call_is_never_cached(call):
    db = Resource()
    made = using(per_call(db.sync), lambda _: 1, cacheable=True)
    assert [call(made).cached for _ in range(2)] == [False, False]
    assert db.log.count("commit") == 2


def test_a_sync_function_that_outlasts_its_time_is_rolled_back_when_it_ends(call):
    db, go_on = Resource(), threading.Event()
    result = call(using(per_call(db.sync), lambda _: go_on.wait(20), timeout=0.3))
    assert isinstance(result.error, ToolTimeout)
    assert db.log == ["enter"]
    go_on.set()
    assert db.left.wait(20)
    assert db.log == ["enter", "ToolTimeout"]


def test_the_function_does_not_begin_if_entering_took_all_the_time(call):
    db, go_on = Resource(), threading.Event()
    slow = per_call(lambda: go_on.wait(20) and db)
    result = call(using(slow, lambda db: db.log.append("run"), timeout=0.3))
    assert isinstance(result.error, ToolTimeout)
    go_on.set()
    assert db.left.wait(20)
    assert db.log == ["enter", "ToolTimeout"]


@pytest.mark.anyio
@pytest.mark.parametrize("how", ["timeout", "cancel"])
async def test_an_async_one_is_left_shielded_when_its_call_is_stopped(how):
    db = Resource()
    with anyio.CancelScope() as scope:

        @tool(timeout=0.3 if how == "timeout" else None)
        async def wait(db=per_call(db.with_task_group)):  # noqa: B008
            if how == "cancel":
                scope.cancel()
            await anyio.sleep_forever()

        assert isinstance((await wait.acall()).error, ToolTimeout)
    assert await anyio.to_thread.run_sync(db.left.wait, 20)
    cancellation = anyio.get_cancelled_exc_class().__name__
    assert db.log == ["enter", "ToolTimeout" if how == "timeout" else cancellation]


@pytest.mark.anyio
async def test_a_cancelled_sync_function_is_rolled_back_when_it_ends():
    db, began, go_on = Resource(), threading.Event(), threading.Event()
    made = using(per_call(db.sync), lambda _: began.set() or go_on.wait(20))
    async with anyio.create_task_group() as tasks:
        tasks.start_soon(ToolRegistry([made]).acall_many, [ToolCall("work")] * 2)
        await anyio.to_thread.run_sync(began.wait, 20)
        tasks.cancel_scope.cancel()
    go_on.set()
    assert db.left.wait(20)
    assert db.log == ["enter", anyio.get_cancelled_exc_class().__name__]


@pytest.mark.anyio
async def test_a_cancellation_does_not_interrupt_a_commit():
    committed = []
    with anyio.CancelScope() as scope:

        async def transaction():
            yield
            scope.cancel()
            await anyio.sleep(0.05)
            committed.append(True)

        await using(per_call(transaction), id, is_async=True).acall()
    assert committed == [True]


def test_an_async_step_after_a_sync_function_runs_on_the_callers_loop():
    async def step(_):
        return asyncio.get_running_loop() is loop and list(db.log)

    db, loop = Resource(), asyncio.new_event_loop()
    with contextlib.closing(loop):
        result = loop.run_until_complete(using(per_call(db.sync), id).then(step).acall())
    assert result.value == ["enter"]


@pytest.mark.anyio
async def test_its_calls_take_turns_unless_they_say_otherwise():
    log, meeting = [], threading.Barrier(2, timeout=20)

    async def work(db: Hidden[Resource]):
        await anyio.sleep(0.01)

    context, calls = {"db": per_call(lambda: Resource(log))}, [ToolCall("work")] * 2
    await ToolRegistry([work]).acall_many(calls, context=context)
    assert log == ["enter", "commit"] * 2
    free = using(per_call(Resource), lambda _: meeting.wait(), sequential=False)
    assert {each.value for each in ToolRegistry([free]).call_many(calls)} == {0, 1}


@pytest.mark.parametrize("timeout", [None, 30])
def test_sqlite_commits_whole_work_and_rolls_back_half(call, tmp_path, timeout):
    def transaction():
        with contextlib.closing(sqlite3.connect(tmp_path / "db")) as connection, connection:
            connection.execute("create table if not exists paid (euros)")
            yield connection

    @tool(timeout=timeout)
    def pay(euros: int, db: sqlite3.Connection = per_call(transaction)):  # noqa: B008
        db.execute("insert into paid values (?)", (euros,))
        if euros > 100:
            raise ToolError("Too much.")
        return db.execute("select euros from paid")

    assert list(pay.parameters["properties"]) == ["euros"]
    texts = [call(pay, {"euros": euros}).text for euros in (1, 500, 2)]
    assert texts == ["[[1]]", "Too much.", "[[1],[2]]"]


def test_a_paused_call_enters_it_only_when_it_is_resumed():
    db = Resource()

    @tool(requires_confirmation=True)
    def pay(db: Hidden[Resource]): ...

    model = ScriptedModel([ToolCall("pay"), "Paid."])
    agent = Agent(model, tools=[pay], context={"db": per_call(db.sync)})
    pending = agent.run("Pay.", pause=True).pending
    assert db.log == []
    agent.resume(pending, [True])
    assert db.log == ["enter", "commit"]


def test_an_inner_agents_tool_gets_its_own():
    db = Resource()

    def pay(db: Hidden[Resource]): ...

    inner = Agent(ScriptedModel([[ToolCall("pay")] * 2, "Paid."]), tools=[pay])
    inner.as_tool("Pay.").execute("Go.", context={"db": per_call(db.sync)})
    assert db.log == ["enter", "commit"] * 2


def test_a_plain_call_enters_it_unless_it_is_given_another():
    db = Resource()

    @tool
    def rows(count: int, db: Resource = per_call(db.sync)):  # noqa: B008
        yield from db.log * count

    assert rows(2) == ["enter"] * 2
    assert list(rows(1, db=Resource(["mine"]))) == ["mine"]
    assert db.log == ["enter", "commit"]
    with pytest.raises(ValueError, match="real"):
        using(per_call(db.sync), fail(ValueError("real")))()
    assert anyio.run(using(per_call(db.async_generator), lambda _: 7, is_async=True)) == 7
    assert db.log[2:] == ["enter", "ValueError", "enter", "commit"]


def wrapped(inner):
    return tool(functools.wraps(inner)(lambda **keywords: inner(**keywords)))


@pytest.mark.parametrize(
    "compose", [wrapped, lambda inner: inner.replace(run=inner.run)], ids=["wrapper", "run"]
)
def test_a_tool_around_another_enters_it_once(call, compose):
    db = Resource()

    def work(db: Resource = per_call(db.sync)): ...  # noqa: B008

    for inner in (tool(work), using(per_call(db.sync), id)):
        db.log.clear()
        assert not call(compose(inner)).is_error
        assert db.log == ["enter", "commit"]


def length(db: Hidden[Resource]):
    return len(db.log)


def test_a_tool_with_one_can_be_pickled():
    assert pickle.loads(pickle.dumps(tool(length).bind(db=per_call(Resource)))).execute() == 1


@pytest.mark.parametrize(
    ("mistake", "words"),
    [
        (lambda: per_call(Resource()), "takes a function"),
        (lambda: per_call(anyio.sleep_forever), "takes a function"),
        (lambda: tool(lambda a: a, name="t").bind(a=per_call(Resource)), "Hidden"),
        (lambda: using(per_call(Resource), id, executor=ThreadPoolExecutor()), "Executor"),
        (lambda: using(per_call(Resource().async_generator), id), "is async"),
        (lambda: using(per_call(Resource().with_task_group), id), "is async"),
        (lambda: using(per_call(lambda: Resource().with_task_group()), id).call(), "is async"),
        (lambda: tool(functools.partial(length, db=per_call(Resource))), "Make it a tool"),
        (lambda: tool(length).then(lambda n, db=per_call(Resource): n), "Make it a tool"),  # noqa: B008
        (lambda: using(per_call(dict), id).call(), "no context manager"),
    ],
)
def test_a_mistake_is_a_definition_error(mistake, words):
    with pytest.raises(DefinitionError, match=words):
        mistake()


def test_an_unusable_one_in_a_context_stops_a_batch_before_anything_runs():
    ran = []
    tools = ToolRegistry([tool(lambda: ran.append(1), name="first"), length])
    context = {"db": per_call(Resource().async_generator)}
    with pytest.raises(DefinitionError, match="is async"):
        tools.call_many([ToolCall("first"), ToolCall("length")], context=context)
    assert ran == []


def test_on_error_raise_propagates_after_the_rollback(call):
    db = Resource()
    with pytest.raises(KeyError):
        call(using(per_call(db.sync), fail(KeyError()), on_error="raise"))
    assert db.log == ["enter", "KeyError"]
    assert isinstance(call(using(per_call(db.sync), fail(KeyError()))).error, ToolFailed)


@pytest.mark.parametrize("ending", ["commit", "ToolTimeout"])
def test_a_commit_or_a_rollback_that_outlasts_the_time_comes_to_its_end(call, ending):
    db = Resource()

    async def transaction():
        with db:
            try:
                yield
            finally:
                await anyio.sleep(0.5)

    @tool(timeout=0.3)
    async def work(db=per_call(transaction)):  # noqa: B008
        if ending != "commit":
            await anyio.sleep_forever()

    assert call(work).is_error == (ending != "commit")
    assert db.log == ["enter", ending]


def test_a_steps_own_lasts_for_that_step_and_keeps_the_whole_out_of_the_cache(call):
    db = Resource()

    @tool
    def store(value: int, db: Hidden[Resource]): ...

    step = store.bind(db=per_call(db.sync))
    made = tool(lambda: 1, name="t", cacheable=True).then(step).then(lambda _: list(db.log))
    assert [len(call(made).value) for _ in range(2)] == [2, 4]


@pytest.mark.anyio
async def test_a_plain_call_takes_one_as_an_argument_and_keeps_an_async_generator():
    @tool
    async def rows(db: Hidden[Resource]):
        yield list(db.log)

    assert [each async for each in rows(per_call(Resource))] == [["enter"]]
