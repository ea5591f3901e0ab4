import datetime as dt
import itertools
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import anyio
import pytest

from fntools import Hidden, ToolCall, ToolError, ToolRegistry, tool


@dataclass
class Where:
    tags: set[str]
    at: dt.datetime | None = None


@pytest.fixture
def lookup():
    runs = itertools.count()

    @tool(cacheable=True)
    def lookup(q: Any = 0, limit: int = 5, where: Where | None = None, user: Hidden[Any] = None):
        return [next(runs)]

    return lookup


@pytest.mark.parametrize(
    ("first", "second", "hit"),
    [
        ({"q": 1, "limit": 5}, "{'limit': '5', 'q': 1}", True),
        ({}, {"limit": 5}, True),
        ({"q": {"a": 1, "b": [2]}}, {"q": {"b": [2], "a": 1}}, True),
        ({"where": {"tags": ["a", "b"]}}, {"where": {"tags": ["b", "a"], "at": None}}, True),
        ({"q": 1}, {"q": True}, False),
        ({"q": 1}, {"q": 1.0}, False),
        ({"q": [1, 2]}, {"q": [2, 1]}, False),
        (
            {"where": {"tags": [], "at": "2030-01-01T01:00:00+01:00"}},
            {"where": {"tags": [], "at": "2030-01-01T00:00:00Z"}},
            False,
        ),
    ],
)
def test_the_key_is_what_the_function_would_receive(call, lookup, first, second, hit):
    assert (call(lookup, first).cached, call(lookup, second).cached) == (False, hit)


@pytest.mark.parametrize(
    ("first", "second", "hit"),
    [("a", "a", True), ("a", "b", False), (1, True, False), ([], [], False)],
)
def test_the_key_includes_the_hidden_values(lookup, first, second, hit):
    lookup.call(context={"user": first})
    assert lookup.call(context={"user": second}).cached == hit


def test_a_hit_shares_the_value_and_keeps_its_text(lookup):
    first = lookup.call({"limit": "5"}, call_id="a")
    first.value.append("changed")
    second = lookup.call(call_id="b")
    assert (second.value is first.value, second.text, second.call_id, second.repairs) == (
        True,
        "[0]",
        "b",
        (),
    )


def test_entries_expire_and_can_be_cleared(lookup, monkeypatch):
    now = [0]
    monkeypatch.setattr("time.monotonic", lambda: now[0])
    forever = lookup.replace(cache_ttl=None)
    assert [each.call().cached for each in (lookup, forever, lookup)] == [False, False, True]
    now[0] = 301
    assert [each.call().cached for each in (lookup, forever)] == [False, True]
    forever.cache_clear()
    assert [each.call().cached for each in (lookup, forever)] == [True, False]


def test_the_least_recently_used_entry_goes_first(lookup):
    for n in range(1, 1100):
        lookup.call({"q": n})
        lookup.call({"q": 0})
    assert [lookup.call({"q": n}).cached for n in (0, 1099, 1)] == [True, True, False]


def test_errors_are_not_kept(call):
    outcomes = iter([ToolError("Busy."), None])

    @tool(cacheable=True)
    def flaky():
        if error := next(outcomes):
            raise error

    assert [call(flaky).is_error for _ in range(3)] == [True, False, False]


def test_concurrent_calls_share_one_run_across_threads_and_loops():
    runs, arrived, everyone = [], itertools.count(1), threading.Event()

    def arrive(_):
        if next(arrived) == 9:
            everyone.set()

    slow = tool(
        lambda: runs.append(everyone.wait(30)),
        name="slow",
        cacheable=True,
        requires_confirmation=arrive,
    )
    ways = [slow.call, lambda: anyio.run(slow.acall), lambda: anyio.run(slow.acall, backend="trio")]
    with ThreadPoolExecutor(9) as pool:
        results = list(pool.map(lambda way: way(), ways * 3))
    assert (runs, sum(result.cached for result in results)) == ([True], 8)


@pytest.mark.anyio
async def test_a_waiter_takes_over_from_a_cancelled_leader():
    runs, leader = [], anyio.CancelScope()

    @tool(cacheable=True)
    async def slow():
        runs.append(1)
        await anyio.sleep(60 if len(runs) == 1 else 0)
        return len(runs)

    async def lead():
        with leader:
            await slow.acall()

    async def cancel():
        await anyio.wait_all_tasks_blocked()
        leader.cancel()

    async with anyio.create_task_group() as group:
        group.start_soon(lead)
        await anyio.wait_all_tasks_blocked()
        group.start_soon(cancel)
        assert await slow.aexecute() == 2


@pytest.mark.anyio
async def test_a_blocking_call_does_not_wait_for_a_run_on_its_own_loop():
    runs, release = [], anyio.Event()

    @tool(cacheable=True)
    async def slow():
        runs.append(1)
        if len(runs) == 1:
            await release.wait()

    async def through():
        return await slow.aexecute()

    async with anyio.create_task_group() as group:
        group.start_soon(slow.acall)
        await anyio.wait_all_tasks_blocked()
        assert (slow.call().is_error, tool(through).call().is_error, len(runs)) == (False, False, 3)
        release.set()


@pytest.mark.anyio
async def test_a_blocking_call_does_not_wait_for_a_run_that_needs_its_loop():
    @tool(cacheable=True)
    async def token():
        await anyio.sleep(0.2)

    @tool(cacheable=True)
    async def report():
        return await token.aexecute()

    async def summary():
        await anyio.sleep(0.1)
        return report.execute()

    tools = ToolRegistry([token, tool(lambda: report.execute(), name="page"), summary])
    results = await tools.acall_many(map(ToolCall, ["token", "page", "summary"]))
    assert not any(result.is_error for result in results)
