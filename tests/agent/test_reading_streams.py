"""`Agent.stream` goes on only as far as its reader asks, in sync and in async code."""

import asyncio
import json
import sqlite3
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import anyio
import httpx2
import openai
import pytest

from fntools import Agent, DefinitionError, ToolCall, TurnLimit, report_progress, tool
from fntools.testing import ScriptedModel


@pytest.fixture(params=["sync", "asyncio", "trio"])
def read(request):
    """`read(stream, until)` gives the events, up to the first for which `until` is true."""

    def read_sync(stream, until=lambda event: False):
        seen = []
        with stream as events:
            for event in events:
                seen.append(event)
                if until(event):
                    break
        return seen

    async def read_async(stream, until):
        seen = []
        async with stream as events:
            async for event in events:
                seen.append(event)
                await anyio.sleep(0.01)  # A run that did not wait for its reader would go on now.
                if until(event):
                    break
        return seen

    if request.param == "sync":
        return read_sync
    return lambda stream, until=lambda event: False: anyio.run(
        read_async, stream, until, backend=request.param
    )


def chunk(text=None, reason=None):
    delta = {} if text is None else {"content": text}
    return {"choices": [{"index": 0, "delta": delta, "finish_reason": reason}]}


class Words:
    provider = "openai"

    def __init__(self):
        self.closed = threading.Event()

    def complete(self, *request): ...

    def stream(self, *request):
        try:
            yield from (chunk(f"{number} ") for number in range(5))
            yield chunk(reason="stop")
        finally:
            self.closed.set()


@pytest.mark.parametrize("index", [0, 1])
@pytest.mark.parametrize("is_async", [False, True])
def test_leaving_at_a_call_event_does_not_run_that_call(read, is_async, index):
    removed = []

    def rm(path: str):
        removed.append(path)

    async def rm_async(path: str):
        removed.append(path)

    calls = [ToolCall("rm", {"path": path}) for path in "ab"]
    made = tool(rm_async if is_async else rm, name="rm", sequential=True)
    stream = Agent(ScriptedModel([["Tidying.", *calls], ""]), tools=[made]).stream("Go.")
    read(stream, lambda event: (event.type, event.index) == ("call", index))
    assert removed == ["a"][:index]
    assert stream.run.stopped == "cancelled"
    assert stream.run.text == "Tidying."
    assert stream.run.turns[-1].stopped == "interrupted"


def test_leaving_in_mid_text_closes_the_response_and_keeps_the_text(read):
    model = Words()
    stream = Agent(model).stream("Count.")
    read(stream, lambda event: event.text == "2 ")
    assert stream.run.text == "0 1 2 "
    assert len(stream.run.messages) == 1
    assert model.closed.wait(20)


def test_leaving_cancels_the_calls_that_are_under_way(read):
    cancelled = threading.Event()

    async def wait():
        try:
            report_progress(1)
            await anyio.sleep_forever()
        finally:
            report_progress(2)
            cancelled.set()

    stream = Agent(ScriptedModel([ToolCall("wait")]), tools=[wait]).stream("Go.")
    read(stream, lambda event: event.type == "progress")
    assert cancelled.is_set()
    assert "may have taken effect" in stream.run.messages[-1]["content"]


def test_a_stream_pauses_resumes_and_shows_a_persons_edit(read):
    @tool(requires_confirmation=True)
    def refund(euros: int):
        return euros

    agent = Agent(ScriptedModel([ToolCall("refund", {"euros": 500}), "Done."]), tools=[refund])
    first = agent.stream("Go.", pause=True)
    assert read(first) == []
    left_at_once = agent.stream(first.run.pending, [True])
    read(left_at_once, lambda event: True)
    second = agent.stream(left_at_once.run.pending, [{"euros": 5}])
    events = read(second)
    assert json.loads(events[0].text) == {"euros": 5}
    assert [each.value for each in second.run.results] == [5]
    assert second.run.stopped is None


def test_the_runs_exception_is_raised_by_the_loop(read):
    stream = Agent(ScriptedModel([ToolCall("unknown")]), max_turns=1).stream("Go.")
    with pytest.raises(TurnLimit):
        read(stream)
    assert stream.run.stopped == "max_turns"


def test_a_sync_stream_runs_only_within_next_and_on_the_readers_thread():
    database, heard = sqlite3.connect(":memory:"), []

    def count():
        for done in range(3):
            report_progress(done)
        return database.execute("select 7").fetchone()[0]

    async def hear(event):
        heard.append(event)

    model = ScriptedModel([ToolCall("count"), "Seven."])
    with Agent(model, tools=[count]).stream("Go.", on_event=hear) as events:
        assert model.requests == []
        seen = list(events)
    shown = [(each.type, each.done or each.text) for each in seen]
    assert shown == [("call", "{}"), ("progress", 2), ("result", "7"), ("text", "Seven.")]
    assert heard == seen
    assert list(events) == []
    database.close()


def test_a_sync_stream_may_be_read_from_changing_threads():
    with Agent(Words()).stream("Count.") as events:
        for number in range(5):
            with ThreadPoolExecutor(1) as pool:
                assert pool.submit(next, events).result().text == f"{number} "


def test_a_sync_stream_reads_an_async_model():
    class AsyncWords(Words):
        async def stream(self, *request):
            for each in super().stream():
                await asyncio.sleep(0)
                yield each

    with Agent(AsyncWords()).stream("Count.") as events:
        assert "".join(each.text for each in events) == "0 1 2 3 4 "


def test_a_stream_that_is_not_entered_says_how():
    with pytest.raises(DefinitionError, match="plain with"):
        iter(Agent(Words()).stream("Count."))
    with Agent(Words()).stream("Count.") as events, pytest.raises(DefinitionError):
        aiter(events)
    assert events.run.stopped == "cancelled"


def test_a_read_that_is_cancelled_loses_no_event():
    class Late(Words):
        async def stream(self, *request):
            for each in super().stream():
                await asyncio.sleep(0.001)
                time.sleep(0.02)  # The loop is busy, so the word and the timeout fall due together.
                yield each

    async def main():
        shown = ""
        async with Agent(Late()).stream("Count.") as events:
            while True:
                try:
                    async with asyncio.timeout(0.01):
                        shown += (await anext(events)).text
                except TimeoutError:
                    continue
                except StopAsyncIteration:
                    return shown

    assert asyncio.run(main()) == "0 1 2 3 4 "


@pytest.mark.anyio
async def test_a_response_that_arrives_after_the_reader_has_left_is_closed():
    asked, left, closed = threading.Event(), threading.Event(), threading.Event()

    class Body(httpx2.SyncByteStream):
        def __iter__(self):
            yield b""

        def close(self):
            closed.set()

    def answer(request):
        asked.set()
        left.wait(20)
        return httpx2.Response(200, stream=Body(), headers={"content-type": "text/event-stream"})

    http = httpx2.Client(transport=httpx2.MockTransport(answer), trust_env=False)
    client = openai.OpenAI(api_key="none", base_url="http://mock.invalid", http_client=http)
    async with Agent("openai/m", client=client).stream("Hello"):
        assert await anyio.to_thread.run_sync(asked.wait, 20)
    left.set()
    assert closed.wait(20)
