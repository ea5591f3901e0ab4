"""An agent as a tool: its thread, its turn, its questions, and what the outer model is told."""

import threading
import time

import anyio
import pytest

from fntools import Agent, NotConfirmed, ToolCall, ToolRegistry, on_progress, tool
from fntools.testing import ScriptedModel


class CallsThenAnswers:
    """Makes these calls in any number of runs, and then answers."""

    provider = "openai"

    def __init__(self, *names):
        self.calls = [ToolCall(name) for name in names]

    def complete(self, system, messages, tools):
        turn = self.calls if len(messages) == 1 else "Done."
        return ScriptedModel([turn]).complete(system, messages, tools)


def agent_of(*tools, name="clerk", **options):
    made = [tool(each) for each in tools]
    model = CallsThenAnswers(*(each.name for each in made))
    return Agent(model, tools=made, name=name, **options)


def thread():
    return threading.get_ident()


@tool(requires_confirmation=True)
async def pay():
    return "paid"


@pytest.mark.parametrize(
    "compose",
    [
        lambda inner: inner,
        lambda inner: inner.then(lambda run: run),
        lambda inner: tool(lambda input: input, name="clerk").then(inner),
        lambda inner: inner.replace(cacheable=True),
    ],
    ids=["plain", "with a step", "as a step", "cached"],
)
@pytest.mark.parametrize("options", [{}, {"executor": "inline", "sequential": False}], ids=str)
def test_under_a_sync_call_it_runs_on_the_callers_thread(compose, options):
    made = compose(agent_of(tool(thread, **options)).as_tool("Ask."))
    calls = [ToolCall("clerk", {"input": prompt}) for prompt in "ab"]
    outer = Agent(ScriptedModel([calls, ""]), tools=[made])
    results = [made.call({"input": "c"}), *outer.run("Go.", on_event=id).results]
    assert [each.value.results[0].value for each in results] == [thread()] * 3


def test_its_slow_hook_holds_up_no_other_threads_async_call():
    inside, go_on = threading.Event(), threading.Event()

    def slow(call, context):
        inside.set()
        assert go_on.wait(20)
        yield call

    async def release():
        go_on.set()

    other = threading.Thread(target=lambda: inside.wait(20) and tool(release).call())
    other.start()
    run = agent_of(tool(thread).around(slow)).as_tool("Ask.").execute("Go.")
    other.join()
    assert not run.results[0].is_error


def test_with_a_timeout_it_is_cancelled():
    cancelled = threading.Event()

    async def wait():
        try:
            await anyio.sleep_forever()
        finally:
            cancelled.set()

    result = agent_of(wait).as_tool("Ask.", timeout=0.5).call("Go.")
    assert "did not finish" in result.text
    assert cancelled.wait(20)


def test_whether_it_overlaps_goes_by_its_tools_when_the_batch_starts():
    meeting, log = threading.Barrier(2, timeout=20), []

    def edit():
        log.append("read")
        time.sleep(0.02)
        log.append("write")

    agent = agent_of(tool(lambda: meeting.wait(), name="work", sequential=False))
    tools, calls = ToolRegistry([agent.as_tool("Ask.")]), [ToolCall("clerk", "Go.")] * 2
    assert {each.value.results[0].value for each in tools.call_many(calls)} == {0, 1}
    agent.tools.register(tool(edit, name="work"), replace=True)
    tools.call_many(calls)
    anyio.run(tools.acall_many, calls)
    assert log == ["read", "write"] * 4


def test_an_agent_may_be_one_of_its_own_tools():
    model = ScriptedModel([[ToolCall("self", "a"), ToolCall("unknown")], "Inner.", "Outer."])
    agent = Agent(model, name="self")
    agent.tools.register(agent.as_tool("Ask yourself."))
    assert agent.run("Go.").results[0].text == "Inner."


@pytest.mark.parametrize("backend", [None, "asyncio", "trio"])
def test_confirm_is_asked_about_one_call_at_a_time_at_every_level(backend):
    open_questions, counts = [], []

    def confirm(request):
        open_questions.append(request)
        time.sleep(0.03)
        counts.append(len(open_questions))
        open_questions.pop()
        return True

    own = agent_of(pay, name="own", confirm=confirm).as_tool("Pay.")
    deep = Agent(ScriptedModel([[ToolCall("own", "a")] * 2, ""]), tools=[own], name="deep")
    tools = ToolRegistry([agent_of(pay).as_tool("Pay."), deep.as_tool("Pay."), pay])
    calls = [ToolCall("clerk", "a"), ToolCall("deep", "a"), ToolCall("pay"), ToolCall("clerk", "b")]
    if backend is None:
        tools.call_many(calls, confirm=confirm)
    else:
        anyio.run(lambda: tools.acall_many(calls, confirm=confirm), backend=backend)
    assert counts == [1] * 5


def test_its_calls_show_as_progress_by_name_only(call):
    def look(secret: str): ...

    model, reports = ScriptedModel([ToolCall("look", {"secret": "x"})] * 2 + [""]), []
    with on_progress(lambda *report: reports.append(report)):
        call(Agent(model, tools=[look]).as_tool("Ask."), "Go.")
    assert reports == [(1, None, "look"), (2, None, "look")]


def crash():
    raise ConnectionError("429")


@pytest.mark.parametrize(
    ("turns", "step", "count"),
    [
        ([ToolCall("thread"), ConnectionError("429")], str, 1),
        ([[ToolCall("thread"), ToolCall("crash")]], str, 2),
        ([ToolCall("thread"), "Done."], lambda _: crash(), 1),
        ([ToolCall("thread")] * 10, str, 10),
        ([ConnectionError("429")], str, 0),
    ],
)
def test_a_failure_tells_of_the_calls_that_were_made(call, turns, step, count):
    agent = Agent(ScriptedModel(turns), tools=[thread, tool(crash, on_error="raise")])
    result = call(agent.as_tool("Ask.").then(step), "Go.")
    assert "429" not in result.text
    assert result.text == str(result.error)
    assert (f"{count} call(s), which may have taken effect" in result.text) == (count > 0)


def test_an_approval_that_nobody_could_be_asked_for_is_pending_at_every_level(call):
    inner = agent_of(pay).as_tool("Pay.")
    outer = Agent(ScriptedModel([ToolCall("clerk", "Pay."), "It is paid."]), tools=[inner])
    result = call(outer.as_tool("Ask."), "Go.")
    assert isinstance(result.error, NotConfirmed)
    assert result.error.pending
    assert result.error.request.name == "pay"
    assert '"pay" was not run' in result.text


def test_a_denial_leaves_the_answer_to_the_inner_agent(call):
    assert call(agent_of(pay).as_tool("Pay."), "Go.", confirm=lambda _: False).text == "Done."


def test_a_missing_approval_outlasts_a_later_failure_and_counts_as_no_effect(call):
    model = ScriptedModel([[ToolCall("pay"), ToolCall("unknown")], ConnectionError()])
    result = call(Agent(model, tools=[pay]).as_tool("Pay."), "Go.")
    assert result.error.pending
    assert "taken effect" not in result.text


def test_many_agents_may_be_each_others_tools():
    agents = [Agent(CallsThenAnswers(), name=f"a{number}") for number in range(30)]
    tools = ToolRegistry(each.as_tool("Ask.") for each in agents)
    for each in agents:
        each.tools.register_many(tools)
    assert not tools.call_many([ToolCall("a0", "Go."), ToolCall("a1", "Go.")])[0].is_error
