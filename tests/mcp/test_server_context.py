"""One server for many users: a context for each request, and instructions."""

import asyncio
import concurrent.futures
import contextlib
import logging
import sys
import threading

import anyio
import httpx
import mcp
import pytest
from mcp.server.context import ServerRequestContext

from fntools import DefinitionError, Hidden, ToolError, ToolRegistry, per_call, tool
from fntools.mcp import ask_client, server
from tests.mcp.servers import answer, over_http


def t(user: Hidden[str]):
    return user


def from_header(request):
    return {"user": request.request.headers["x-user"]}


def asking(own: ServerRequestContext):
    return own if isinstance(own, str) else own.request.headers["x-user"]


def call_as(url, user):
    body = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "t"}}
    headers = {"accept": "application/json, text/event-stream", "x-user": user}
    reply = httpx.post(url, json=body, headers=headers, timeout=30).text
    return reply.split('"text":"')[1].split('"')[0]


@pytest.mark.parametrize("is_async", [False, True])
def test_two_users_at_once_each_get_their_own_values(is_async):
    meeting = threading.Barrier(2)

    def context(request):
        meeting.wait(20)
        return from_header(request)

    async def async_context(request):
        return await asyncio.to_thread(context, request)

    served = server([t], context=async_context if is_async else context)
    with over_http(served) as url, concurrent.futures.ThreadPoolExecutor() as pool:
        assert list(pool.map(call_as, [url, url], ["ann", "bob"])) == ["ann", "bob"]


@pytest.mark.parametrize(("function", "context"), [(t, from_header), (asking, None)])
def test_users_never_share_a_cached_result(function, context):
    users = ["ann", "bob", "ann"]
    with over_http(server([tool(function, name="t", cacheable=True)], context=context)) as url:
        assert [call_as(url, user) for user in users] == users


def test_bind_wins_then_context_then_the_request_then_the_registry():
    def text(made, **options):
        with over_http(server(ToolRegistry([made], context={"own": "registry"}), **options)) as url:
            return call_as(url, "request")

    made = tool(asking, name="t")
    assert text(made.bind(own="bind"), context=lambda _: {"own": "context"}) == "bind"
    assert text(made, context=lambda _: {"own": "context"}) == "context"
    assert text(made, context={"own": "context"}) == "context"
    assert text(made) == "request"


def test_the_values_reach_a_call_through_call_tool(mode):
    served = server(ToolRegistry([t]).searchable(), context=lambda _: {"user": "ann"})
    assert answer(served, mode, "call_tool", {"name": "t"}).content[0].text == "ann"


@pytest.mark.parametrize("name", ["t", "unknown"])
@pytest.mark.parametrize(
    ("error", "words"),
    [(OSError("s3cret"), "failed with OSError."), (ToolError("Sign in."), "Sign in.")],
)
def test_an_exception_of_the_context_fails_the_call_and_nobody_is_asked(name, error, words, mode):
    def context(_):
        raise error

    async def user(*_):
        pytest.fail("The user was asked.")

    tools = ToolRegistry([tool(t, requires_confirmation=True)], context={"user": "admin"})
    served = server(tools, context=context, confirm=ask_client)
    result = answer(served, mode, name, elicitation_callback=user)
    assert result.is_error
    assert result.content[0].text.endswith(words)


def test_a_missing_value_fails_the_call_and_is_logged(caplog):
    async def main():
        async with mcp.Client(server([t], context=lambda _: {})) as client:
            with pytest.raises(mcp.MCPError, match="DefinitionError"):
                await client.call_tool("t")

    anyio.run(main)
    assert "hidden parameter 'user'" in caplog.text


@pytest.mark.parametrize("options", [{"context": "ann"}, {"context": {}}, {"instructions": ["a"]}])
def test_a_wrong_keyword_is_refused_at_once(options):
    with pytest.raises(DefinitionError, match=next(iter(options))):
        server([t], **options)


@pytest.mark.parametrize("is_function", [False, True])
def test_a_call_enters_its_resource_and_has_a_duration_and_a_log_record(is_function, caplog):
    log, results = [], []

    @contextlib.contextmanager
    def session():
        log.append("enter")
        yield "ann"
        log.append("leave")

    values = {"user": per_call(session)}
    context = (lambda _: values) if is_function else values
    served = server([t], context=context, on_result=lambda _, result: results.append(result))
    with caplog.at_level(logging.INFO, "fntools.calls"):
        assert answer(served).content[0].text == "ann"
    assert log == ["enter", "leave"]
    (record,) = [each for each in caplog.records if each.name == "fntools.calls"]
    assert record.duration == results[0].duration > 0


PROGRAM = """
from fntools import Hidden
from fntools.mcp import serve

def t(user: Hidden[str]):
    return user

serve([t], instructions="Ask who you are.", context=lambda request: {"user": request.meta["user"]})
"""


def test_serve_takes_instructions_and_a_context_function_on_stdio(mode):
    target = mcp.StdioServerParameters(command=sys.executable, args=["-c", PROGRAM])

    async def main():
        async with mcp.Client(target, mode=mode) as client:
            assert client.instructions == "Ask who you are."
            assert (await client.call_tool("t", meta={"user": "ann"})).content[0].text == "ann"

    anyio.run(main)


@pytest.mark.parametrize(("is_same_client", "order"), [(True, "aabb"), (False, "abba")])
def test_only_the_calls_of_one_client_take_turns(mode, is_same_client, order):
    log, a_has_begun, b_has_ended = [], asyncio.Event(), threading.Event()

    async def a():
        log.append("a")
        a_has_begun.set()
        await asyncio.to_thread(b_has_ended.wait, 0.1 if is_same_client else 20)
        log.append("a")

    def b():
        log.append("bb")
        b_has_ended.set()

    served = server([tool(a, sequential=True), b])

    async def main():
        async with mcp.Client(served, mode=mode) as one, mcp.Client(served, mode=mode) as other:
            first = asyncio.create_task(one.call_tool("a"))
            await a_has_begun.wait()
            await (one if is_same_client else other).call_tool("b")
            await first

    anyio.run(main)
    assert "".join(log) == order


def test_a_call_keeps_its_turn_while_the_client_is_asked():
    ran, is_asking, edit_has_run = [], asyncio.Event(), threading.Event()
    tools = [
        tool(lambda: ran.append("pay"), name="pay", requires_confirmation=True),
        tool(lambda: (ran.append("edit"), edit_has_run.set()), name="edit"),
    ]

    async def user(*_):
        is_asking.set()
        await asyncio.to_thread(edit_has_run.wait, 0.1)
        return mcp.types.ElicitResult(action="accept")

    async def main():
        served = server(tools, confirm=ask_client)
        async with mcp.Client(served, mode="legacy", elicitation_callback=user) as client:
            paying = asyncio.create_task(client.call_tool("pay"))
            await is_asking.wait()
            await asyncio.gather(client.call_tool("edit"), paying)

    anyio.run(main)
    assert ran == ["pay", "edit"]
