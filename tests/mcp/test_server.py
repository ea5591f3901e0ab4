import asyncio
import concurrent.futures
import runpy
import subprocess
import sys
import threading

import anyio
import mcp
import pytest
from mcp import StdioServerParameters

from fntools import DefinitionError, Hidden, ToolRegistry, tool
from fntools.mcp import connect, serve, server
from tests.mcp.servers import SERVE, answer, listing, over_http


def test_the_official_client_in_both_eras(target, mode):
    async def main():
        async with mcp.Client(target, mode=mode) as client:
            assert (client.protocol_version >= "2026") == (mode == "auto")
            assert (await client.list_tools()).tools[1].input_schema["required"] == ["a", "b"]
            assert (await client.call_tool("add", {"a": 1, "b": "2"})).content[0].text == "3"
            assert (await client.call_tool("whoami")).content[0].text == "Ann"
            assert (await client.call_tool("draw")).content[1].mime_type == "image/gif"
            for name, arguments, words in (
                ("add", {}, "missing"),
                ("fail", {}, "failed with ValueError."),
                ("wipe", {"rows": {}}, "approval"),
            ):
                result = await client.call_tool(name, arguments)
                assert (result.is_error, words in result.content[0].text) == (True, True)
            with pytest.raises(mcp.MCPError, match="did you mean"):
                await client.call_tool("ad")

    anyio.run(main)


def test_nothing_but_the_protocol_reaches_stdout():
    requests = [
        '{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2025-11-25",'
        '"capabilities":{},"clientInfo":{"name":"t","version":"0"}}}',
        '{"jsonrpc":"2.0","method":"notifications/initialized"}\n'
        '{"jsonrpc":"2.0","id":2,"method":"tools/call","params":{"name":"add","arguments":{"a":1,"b":2}}}',
    ]
    with subprocess.Popen([sys.executable, *SERVE], stdin=-1, stdout=-1, text=True) as process:
        for request in requests:
            print(request, file=process.stdin, flush=True)
            assert process.stdout.readline().startswith('{"jsonrpc"')
        assert process.communicate(timeout=60)[0] == ""
    assert process.returncode == 0


def test_http_is_stateless(url):
    import httpx

    body = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "whoami"}}
    reply = httpx.post(url, json=body, headers={"accept": "application/json, text/event-stream"})
    assert "Ann" in reply.text
    assert "mcp-session-id" not in reply.headers


def test_a_tool_cannot_end_the_server():
    with connect(
        server([tool(lambda: sys.exit(2), name="quit"), tool(lambda: 1, name="one")])
    ) as tools:
        assert ("exit" in tools.call("quit").text, tools.execute("one")) == (True, "1")


QUITTER = """
import asyncio, os, sys
from fntools import tool

@tool
async def quit():
    async def child():
        sys.exit(2)

    await asyncio.gather(child())

@tool
def process_id():
    return os.getpid()
"""


@pytest.mark.parametrize("is_in_process", [True, False])
def test_a_tools_child_task_cannot_end_the_server(is_in_process, tmp_path):
    path = tmp_path / "quitter.py"
    path.write_text(QUITTER)
    target = StdioServerParameters(
        command=sys.executable, args=["-m", "fntools", "serve", str(path)]
    )
    if is_in_process:
        names = runpy.run_path(path)
        target = server([names["quit"], names["process_id"]])
    with connect(target) as tools:
        before = tools.execute("process_id")
        assert "RuntimeError" in tools.call("quit").text
        assert tools.execute("process_id") == before


EDITOR = """
import threading
from fntools import tool

file, both_have_read, meeting = [""], threading.Barrier(2), threading.Barrier(2)

@tool
def edit(word: str):
    text = file[0]
    try:
        both_have_read.wait(0.3)
    except threading.BrokenBarrierError:
        file[0] = text + word

@tool(annotations={"readOnlyHint": True})
def read():
    meeting.wait(20)
    return file[0]
"""


def test_the_edits_that_a_client_sends_at_once_on_stdio_run_in_turn(mode, tmp_path):
    (tmp_path / "editor.py").write_text(EDITOR)
    args = ["-m", "fntools", "serve", str(tmp_path / "editor.py")]
    target = StdioServerParameters(command=sys.executable, args=args)

    async def main():
        async with mcp.Client(target, mode=mode) as client:
            await asyncio.gather(*(client.call_tool("edit", {"word": word}) for word in "ab"))
            return await asyncio.gather(client.call_tool("read"), client.call_tool("read"))

    assert [each.content[0].text for each in anyio.run(main)] == ["ab", "ab"]


MIGRATOR = """
import asyncio, threading
from fntools import ToolRegistry, tool

log, both_have_begun, meeting = [], threading.Barrier(2), threading.Barrier(2)
file, was_read, released = ["old"], threading.Event(), threading.Event()

def logged(name, **options):
    async def work():
        log.append(name)
        try:
            await asyncio.to_thread(both_have_begun.wait, 0.2)
        except threading.BrokenBarrierError:
            both_have_begun.reset()
        log.append(name)

    return tool(work, name=name, **options)

def edit():
    was_read.wait(0.2)
    file[0] = "new"

async def meet():
    return await asyncio.to_thread(meeting.wait, 20)

plain = ToolRegistry([
    logged("migrate", sequential=True),
    logged("fetch"),
    tool(lambda: " ".join(log), name="log"),
    edit,
    tool(lambda: was_read.set() or file[0], name="read", annotations={"readOnlyHint": True}),
    meet,
    tool(lambda: meeting.wait(20), name="meet_in_turn"),
    tool(lambda: released.wait(20), name="hold"),
    tool(lambda: released.set(), name="release", sequential=False),
])
searchable = plain.searchable()
"""


@pytest.mark.parametrize("registry", ["plain", "searchable"])
def test_calls_take_turns_on_stdio_as_in_a_batch(registry, tmp_path):
    (tmp_path / "migrator.py").write_text(MIGRATOR)
    args = ["-m", "fntools", "serve", f"{tmp_path / 'migrator.py'}:{registry}"]

    async def main():
        async with mcp.Client(StdioServerParameters(command=sys.executable, args=args)) as client:

            async def call(name):
                sent = (name,) if registry == "plain" else ("call_tool", {"name": name})
                return (await client.call_tool(*sent)).content[0].text

            await asyncio.gather(call("migrate"), call("fetch"))
            assert await call("log") == "migrate migrate fetch fetch"
            assert (await asyncio.gather(call("edit"), call("read")))[1] == "new"
            assert sorted(await asyncio.gather(call("meet_in_turn"), call("meet"))) == ["0", "1"]

            # "release" waits behind "migrate", until that is cancelled.
            held, waiter = asyncio.create_task(call("hold")), asyncio.create_task(call("migrate"))
            await client.list_tools()
            await client.list_tools()
            waiter.cancel()
            await call("release")
            assert await held == "true"
            assert await call("log") == "migrate migrate fetch fetch"

    anyio.run(main)


def test_requests_over_http_do_not_wait_for_each_other():
    meeting = threading.Barrier(2)
    served = server([tool(lambda: meeting.wait(20), name="t", sequential=True)])
    with over_http(served) as url, concurrent.futures.ThreadPoolExecutor() as pool:
        texts = pool.map(lambda _: answer(url).content[0].text, range(2))
        assert sorted(texts) == ["0", "1"]


def raising(error, **options):
    def t():
        raise error

    return tool(t, **options)


def misbehaving_hook(call, context):
    yield "s3cret"


@pytest.mark.parametrize(
    ("made", "kind"),
    [
        (raising(OSError("s3cret"), on_error="raise"), "OSError"),
        (raising(mcp.MCPError(-32602, "s3cret", "s3cret"), on_error="raise"), "MCPError"),
        (raising(DefinitionError("s3cret"), on_error="raise"), "DefinitionError"),
        (raising(OSError()).around(misbehaving_hook), "DefinitionError"),
    ],
    ids=["raised", "another server's", "a mistake", "a hook's mistake"],
)
def test_an_exception_that_propagates_is_logged_and_not_sent(made, kind, mode, caplog):
    async def main():
        async with mcp.Client(server([made]), mode=mode) as client:
            with pytest.raises(mcp.MCPError) as caught:
                await client.call_tool("t")
        return caught.value

    error = anyio.run(main)
    assert (error.message, error.data) == (f'"t" failed with {kind}.', None)
    assert f"{kind}: " in caplog.text


def test_a_client_gets_only_the_type_of_an_unexpected_exception(mode):
    assert answer([raising(OSError("s3cret"))], mode).content[0].text == '"t" failed with OSError.'


def test_an_unknown_transport_is_refused():
    with pytest.raises(DefinitionError, match="transport"):
        serve([], transport="sse")


def whoami(user: Hidden[str], greeting: str = "I am"):
    """Say who the user is."""
    return f"{greeting} {user}"


@pytest.mark.parametrize("keywords", [{}, {"context": {"user": "Ann"}, "on_result": print}])
def test_a_server_follows_its_registry(keywords):
    tools = ToolRegistry([tool(lambda: 1, name="old")])
    served = server(tools, **keywords)
    tools.unregister("old")
    tools.register(tool(lambda: 2, name="t"))
    assert ([each.name for each in listing(served)], answer(served).content[0].text) == (["t"], "2")


def test_a_call_over_http_does_not_list_the_tools():
    served, methods = server([whoami], context={"user": "Ann"}), []

    async def note(request, call_next):
        methods.append(request.method)
        return await call_next(request)

    with over_http(served) as url, connect(url) as tools:
        served.middleware.append(note)
        assert tools.execute("whoami", {"greeting": "Hello"}) == "Hello Ann"
    assert methods == ["tools/call"]


def test_merged_sets_keep_their_contexts_and_hooks(mode):
    def shout(call, context):
        result = yield call
        return result.replace(text=result.text.upper())

    ann = ToolRegistry([whoami], context={"user": "Ann"}).around(shout).prefixed("a")
    bob = ToolRegistry([whoami], context={"user": "Bob"}).prefixed("b")
    texts = [answer([ann, bob], mode, name).content[0].text for name in ("a_whoami", "b_whoami")]
    assert texts == ["I AM ANN", "I am Bob"]


def test_a_searchable_registry_is_served(mode):
    tools = ToolRegistry([tool(whoami, output_schema=str)], context={"user": "Ann"}).searchable()
    assert [each.name for each in listing(tools, mode)] == ["search_tools", "call_tool"]
    assert "whoami" in answer(tools, mode, "search_tools", {"query": "user"}).content[0].text
    found = answer(tools, mode, "call_tool", {"name": "whoami", "arguments": {}})
    assert (found.content[0].text, found.structured_content) == ("I am Ann", None)
    unknown = answer(tools, mode, "call_tool", {"name": "nothing", "arguments": {}})
    assert (unknown.is_error, "search_tools" in unknown.content[0].text) == (True, True)
