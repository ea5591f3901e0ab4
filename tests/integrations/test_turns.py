"""The calls of one turn take turns in any host as in a batch, and no call waits for ever."""

import asyncio
import concurrent.futures
import contextlib
import threading

import pytest

from fntools import Hidden, ToolRegistry, integrations, per_call, tool
from tests.integrations.hosts import HOSTS, LangChain, Llm, OpenAiAgents

ALL_HOSTS = HOSTS | {"llm": Llm()}


@pytest.fixture(params=ALL_HOSTS)
def host(request):
    """A function that makes calls in one turn, and one that converts tools for it."""
    chosen = ALL_HOSTS[request.param]
    return lambda tools, names: chosen.run(tools, [(name, {}) for name in names]), chosen.convert


def pair(log, first, second):
    """Make the async tools "a" and "b" with these options. Each lets the other join it."""
    meeting = threading.Barrier(2)

    def make(name, options):
        async def work():
            log.append(name)
            with contextlib.suppress(threading.BrokenBarrierError):
                await asyncio.to_thread(meeting.wait, 0.1)
            log.append(name)

        return tool(work, name=name, **options)

    return [make("a", first), make("b", second)]


@pytest.mark.parametrize("name", ALL_HOSTS)
@pytest.mark.parametrize("is_searchable", [False, True])
@pytest.mark.parametrize("order", ["ab", "ba"])
def test_a_sequential_tool_runs_alone(name, is_searchable, order):
    host, log = ALL_HOSTS[name], []
    tools = ToolRegistry(pair(log, {"sequential": True}, {}))
    calls = [(each, {}) for each in order]
    if is_searchable:
        tools, calls = tools.searchable(), [("call_tool", {"name": each}) for each in order]
    host.run(host.convert(tools), calls)
    assert "".join(log) in ("aabb", "bbaa")


@pytest.mark.parametrize("name", ALL_HOSTS)
def test_a_reader_waits_for_an_edit(name):
    host, file, was_read = ALL_HOSTS[name], ["old"], threading.Event()

    def edit():
        file[0] = "half"
        was_read.wait(0.1)
        file[0] = "new"

    @tool(annotations={"readOnlyHint": True})
    def read():
        was_read.set()
        return file[0]

    text = host.run(host.convert([edit, read]), [("edit", {}), ("read", {})]).texts["c1"]
    assert text == "new" or (text == "old" and name == "langchain")  # Its threads have no order.


@pytest.mark.parametrize("name", ["pydantic-ai", "openai agents"])
def test_a_slow_context_keeps_its_calls_place(name):
    host, ran, second_has_run = HOSTS[name], [], threading.Event()

    def context(own):
        if own.tool_call_id == "c0":
            second_has_run.wait(0.1)
        return {}

    tools = [
        tool(lambda: ran.append("a"), name="a"),
        tool(lambda: (ran.append("b"), second_has_run.set()), name="b"),
    ]
    host.run(host.convert(tools, context=context), [("a", {}), ("b", {})])
    assert ran == ["a", "b"]


@pytest.mark.parametrize("name", ALL_HOSTS)
@pytest.mark.parametrize("is_searchable", [False, True])
def test_an_async_tool_overlaps_a_sync_one(name, is_searchable):
    host, meeting = ALL_HOSTS[name], threading.Barrier(2)

    async def fetch():
        return await asyncio.to_thread(meeting.wait, 20)

    tools = ToolRegistry([tool(lambda: meeting.wait(20), name="edit"), fetch])
    calls = [("edit", {}), ("fetch", {})]
    if is_searchable:
        tools, calls = tools.searchable(), [("call_tool", {"name": each}) for each, _ in calls]
    assert sorted(host.run(host.convert(tools), calls).texts.values()) == ["0", "1"]


def test_a_cancelled_waiter_frees_its_place():
    ran, last_has_run = [], threading.Event()
    tools = OpenAiAgents.convert(
        [
            tool(lambda: last_has_run.wait(20), name="first"),
            tool(lambda: ran.append("waiter"), name="waiter", sequential=True),
            tool(lambda: last_has_run.set(), name="last", sequential=False),
        ]
    )

    async def main():
        run = object()
        first, waiter, last = [asyncio.create_task(each.on_invoke_tool(run, "")) for each in tools]
        await asyncio.sleep(0)  # Each task has joined the queue by its first wait.
        assert not last_has_run.is_set()
        waiter.cancel()
        await last
        return await first

    assert asyncio.run(main()) == "true"
    assert ran == []


def test_two_runs_on_one_loop_do_not_wait_for_each_other():
    import agents
    import pydantic_ai
    from pydantic_ai.models.test import TestModel

    meeting, met = threading.Barrier(8), []
    tools = [tool(lambda: met.append(meeting.wait(20)), name="t", sequential=True)]

    def runs():
        calls = [("t", {})]
        graph = LangChain().graph(integrations.to_langchain(tools), calls, None)
        yield graph.ainvoke({"messages": "Go."})
        yield pydantic_ai.Agent(TestModel(), tools=integrations.to_pydantic_ai(tools)).run("Go.")
        agent = OpenAiAgents().agent(integrations.to_openai_agents(tools), calls)
        yield agents.Runner.run(agent, "Go.")
        yield Llm().arun(Llm.convert(tools), calls)

    async def main():
        await asyncio.gather(*runs(), *runs())

    asyncio.run(main())
    assert len(met) == 8


def test_no_edit_of_a_turn_is_lost(host):
    (run, convert), file, both_have_read = host, [""], threading.Barrier(2)

    def edit(word):
        text = file[0]
        try:
            both_have_read.wait(0.2)
        except threading.BrokenBarrierError:
            file[0] = text + word

    # Two lists, as an agent that joins two sets of tools has.
    run(
        [convert([tool(edit, name=word).bind(word=word)])[0] for word in "ab"],
        "ab",
    )
    assert sorted(file[0]) == ["a", "b"]


@pytest.mark.parametrize(
    "options", [{"sequential": False}, {"annotations": {"readOnlyHint": True}}]
)
def test_tools_that_may_overlap_do(host, options):
    (run, convert), meeting, met = host, threading.Barrier(2), []
    run(
        convert([tool(lambda: met.append(meeting.wait(20)), name=n, **options) for n in "ab"]), "ab"
    )
    assert sorted(met) == [0, 1]


def test_two_runs_do_not_wait_for_each_other(host):
    (run, convert), meeting, met = host, threading.Barrier(2), []
    tools = convert([tool(lambda: met.append(meeting.wait(20)), name="t")])
    with concurrent.futures.ThreadPoolExecutor() as pool:
        list(pool.map(lambda _: run(tools, "t"), range(2)))
    assert sorted(met) == [0, 1]


def test_a_tool_may_start_a_run_with_the_same_tools(host):
    (run, convert), ran = host, []
    tools = convert(
        [
            tool(lambda: run(tools, ["inner"]), name="outer", timeout=20),
            tool(lambda: ran.append(1), name="inner"),
        ]
    )
    run(tools, ["outer"])
    assert ran == [1]


def test_a_tool_may_invoke_another_of_its_langchain_turn():
    ran = []
    tools = integrations.to_langchain(
        [
            tool(lambda: ran.append(tools[1].invoke({})), name="outer", timeout=20),
            tool(lambda: "ok", name="inner"),
        ]
    )
    LangChain().run(tools, [("outer", {})])
    assert ran == ["ok"]


@pytest.mark.parametrize("name", HOSTS)
def test_the_contexts_of_a_turn_are_made_side_by_side(name):
    host, meeting = HOSTS[name], threading.Barrier(3)

    def whoami(user: Hidden[int]):
        return user

    tools = host.convert([whoami], context=lambda _: {"user": meeting.wait(20)})
    assert sorted(host.run(tools, [("whoami", {})] * 3).texts.values()) == ["0", "1", "2"]


@pytest.mark.parametrize("name", ["pydantic-ai", "openai agents"])
@pytest.mark.parametrize(("is_resource", "order"), [(False, ["c1", "c0"]), (True, ["c0", "c1"])])
def test_a_slow_context_holds_up_only_the_calls_that_must_follow(name, is_resource, order):
    host, ran, one_has_run = HOSTS[name], [], threading.Event()

    def context(own):
        call_id = own.tool_call_id
        if call_id == "c0":
            one_has_run.wait(0.1 if is_resource else 20)
        resource = per_call(lambda: contextlib.nullcontext(call_id))
        return {"call_id": resource if is_resource else call_id}

    async def work(call_id: Hidden[str]):
        ran.append(call_id)
        one_has_run.set()

    host.run(host.convert([work], context=context), [("work", {})] * 2)
    assert ran == order


def test_the_sub_runs_of_openai_agents_do_not_wait_for_each_other():
    host, meeting, met = OpenAiAgents(), threading.Barrier(2), []
    tools = host.convert([tool(lambda: met.append(meeting.wait(20)), name="t")])
    helpers = [host.agent(tools, [("t", {})]).as_tool(name, "Help.") for name in "ab"]
    host.run(helpers, [(name, {"input": "Go."}) for name in "ab"])
    assert sorted(met) == [0, 1]


def test_llm_calls_that_no_chain_has_started_take_turns():
    log = []
    functions = [each.implementation for each in Llm.convert(pair(log, {"sequential": True}, {}))]

    async def main():
        await asyncio.gather(*[function() for function in functions])

    asyncio.run(main())
    assert "".join(log) == "aabb"
