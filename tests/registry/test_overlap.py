"""Which calls of a batch are under way together, and on which threads."""

import threading
from concurrent.futures import ThreadPoolExecutor

import anyio
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fntools import Agent, ToolCall, ToolRegistry, report_progress, tool
from fntools.testing import ScriptedModel

READER = {"annotations": {"readOnlyHint": True}}


def through_call_many(tools, calls):
    return tools.call_many(calls)


def through_respond(tools, calls):
    return tools.respond(ScriptedModel([calls]).complete("", [], []), "openai").results


def through_run(tools, calls):
    return Agent(ScriptedModel([calls, ""]), tools=tools).run("Go.").results


def through_stream(tools, calls):
    with Agent(ScriptedModel([calls, ""]), tools=tools).stream("Go.") as events:
        list(events)
    return events.run.results


@pytest.fixture(params=[through_call_many, through_respond, through_run, through_stream])
def run(request):
    return request.param


@pytest.mark.parametrize(
    "options",
    [{"sequential": False}, {"sequential": False, "timeout": 30}, {"executor": "pool"}],
    ids=str,
)
def test_marked_sync_tools_overlap_under_the_sync_methods(run, options):
    meeting = threading.Barrier(5, timeout=20)
    with ThreadPoolExecutor(5) as pool:
        options = {"executor": pool} if "executor" in options else options
        tools = ToolRegistry([tool(lambda: meeting.wait(), name="meet", **options)])
        assert {each.value for each in run(tools, [ToolCall("meet")] * 5)} == set(range(5))


def test_a_marked_tool_overlaps_one_that_stays_on_the_thread(run):
    meeting = threading.Barrier(2, timeout=20)

    def meet():
        meeting.wait()
        return threading.current_thread()

    tools = ToolRegistry([meet, tool(meet, name="free", sequential=False)])
    stayed, left = run(tools, [ToolCall("meet"), ToolCall("free")])
    assert stayed.value is threading.current_thread()
    assert left.value is not stayed.value


@pytest.mark.parametrize(
    ("names", "limit"),
    [
        ("free", 32),
        ("free unknown", 32),
        ("free alone free", 32),
        ("free free", 1),
        ("inline inline", 32),
        ("reader reader plain", 32),
    ],
)
def test_a_call_stays_on_the_callers_thread_unless_it_may_overlap_with_another(run, names, limit):
    threads = set()
    kinds = {
        "free": {"sequential": False},
        "alone": {"sequential": True},
        "inline": {"sequential": False, "executor": "inline"},
        "reader": READER,
        "plain": {},
    }
    tools = [
        tool(lambda: threads.add(threading.get_ident()), name=name, **options)
        for name, options in kinds.items()
    ]
    run(ToolRegistry(tools, max_concurrency=limit), [ToolCall(name) for name in names.split()])
    assert threads == {threading.get_ident()}


def test_hooks_confirm_and_events_of_overlapping_calls_stay_on_the_callers_thread():
    threads = set()

    def note(*_):
        threads.add(threading.get_ident())
        return True

    def hook(call, context):
        note((yield call))

    work = tool(lambda: report_progress(1), name="w", sequential=False, requires_confirmation=True)
    agent = Agent(ScriptedModel([[ToolCall("w")] * 3, ""]), tools=[work.around(hook)])
    assert not any(each.is_error for each in agent.run("Go.", confirm=note, on_event=note).results)
    assert threads == {threading.get_ident()}


def must_wait(later, earlier):
    kinds = {later, earlier}
    return "alone" in kinds or ("plain" in kinds and "free" not in kinds)


@settings(max_examples=40)
@given(st.lists(st.sampled_from(["alone", "plain", "reader", "free"]), max_size=8))
def test_each_call_begins_after_all_that_it_must_wait_for(kinds):
    log = []

    def hook(call, context):
        log.append(("begin", int(call.id)))
        yield anyio.sleep(0)
        yield call
        log.append(("end", int(call.id)))

    options = {"alone": {"sequential": True}, "reader": READER, "free": {"sequential": False}}
    tools = ToolRegistry(tool(lambda: 1, name=k, **options.get(k, {})) for k in set(kinds))
    calls = [ToolCall(kind, None, str(index)) for index, kind in enumerate(kinds)]
    anyio.run(tools.around(hook).acall_many, calls)
    for later, kind in enumerate(kinds):
        awaited = [index for index in range(later) if must_wait(kind, kinds[index])]
        assert all(log.index(("end", each)) < log.index(("begin", later)) for each in awaited)
