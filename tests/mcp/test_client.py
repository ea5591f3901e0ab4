"""Connecting, listing and closing."""

import itertools
import os
import socket
import sys
import threading

import anyio
import mcp
import pytest
from mcp import types
from mcp.server.lowlevel import Server

from fntools import DefinitionError, InvalidArguments, ToolCall, ToolTimeout, tool
from fntools.mcp import connect, server
from tests.mcp.servers import SERVE, ScriptedServer, over_http, page
from tests.support import run_script


def test_connect_from_sync_code(target):
    with connect(target) as tools:
        assert tools.execute("add", {"a": 1, "b": "2"}) == "3"
        assert isinstance(tools.call("add").error, InvalidArguments)
        drawn, failed, crashed = tools.call_many(map(ToolCall, ["draw", "fail", "crash"]))
        assert (drawn.text, drawn.images[0].data, failed.is_error, crashed.is_error) == (
            "A dot.",
            b"GIF89a",
            True,
            True,
        )
    assert "closed" in tools.call("whoami").text


@pytest.mark.anyio
async def test_connect_from_async_code():
    async def forever():
        await anyio.sleep_forever()

    wipe = tool(lambda: "wiped", name="wipe", requires_confirmation=True)
    with pytest.raises(KeyError):
        async with connect(server([wipe, forever], confirm=lambda _: True), timeout=30) as tools:
            assert await tools.aexecute("wipe") == tools.execute("wipe") == "wiped"
            assert isinstance(
                (await tools["forever"].replace(timeout=0.05).acall()).error, ToolTimeout
            )
            raise KeyError


def test_connect_reads_every_page_and_skips_what_is_unusable():
    schemas = {"a.b": {}, "broken": {"properties": {"x": {"type": "dict"}}}, "structured": {}}
    listed = [
        types.Tool(name=name, input_schema={"type": "object", **schema})
        for name, schema in schemas.items()
    ]

    async def list_tools(_, params):
        index = int((params and params.cursor) or 0)
        return types.ListToolsResult(
            tools=[listed[index]], next_cursor=str(index + 1) if index < 2 else None
        )

    async def call_tool(_, params):
        if params.name == "structured":
            return types.CallToolResult(content=[], structured_content={"n": 1})
        resource = types.TextResourceContents(uri="note://1", text="inside")
        return types.CallToolResult(
            content=[
                types.EmbeddedResource(resource=resource),
                types.ResourceLink(name="n", uri="note://2"),
            ]
        )

    client = mcp.Client(
        Server("paged", on_list_tools=list_tools, on_call_tool=call_tool), mode="legacy"
    )
    with pytest.warns(UserWarning, match="broken"), connect(client) as tools:
        assert [each.execute() for each in tools] == ["inside\n[resource_link: note://2]", {"n": 1}]


def test_a_server_that_does_not_start_is_one_clear_error():
    connection = connect(mcp.StdioServerParameters(command=sys.executable, args=["-c", "pass"]))
    with pytest.raises(ConnectionError, match="cannot be reached"), connection:
        pass
    with pytest.raises(DefinitionError, match="once"), connection:
        pass
    with pytest.raises(DefinitionError, match="StdioServerParameters"):
        connect("tools.py")


SLOPPY_SERVER = """
import json, sys
me = {"name": "sloppy", "version": "1"}
info = {"protocolVersion": "2025-06-18", "capabilities": {}, "serverInfo": me}
good = {"name": "good", "inputSchema": {"type": "object"}, "outputSchema": {"type": "array"}}
tools = [good, {"name": "list", "inputSchema": {"type": "array"}}, {"name": "bare"}]
results = {"initialize": info, "tools/list": {"tools": tools}}
for request in map(json.loads, sys.stdin):
    reply = {"error": {"code": -32601, "message": "No such method."}}
    if request["method"] in results:
        reply = {"result": results[request["method"]]}
    if "id" in request:
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **reply}), flush=True)
"""


def test_a_tool_that_breaks_the_protocol_does_not_spoil_its_page():
    target = mcp.StdioServerParameters(command=sys.executable, args=["-c", SLOPPY_SERVER])
    with pytest.warns(UserWarning, match="Skipped") as caught, connect(target) as tools:
        assert (tools.list(), len(caught)) == (["good"], 2)
        assert "No such method" in tools.call("good").text


@pytest.mark.parametrize(
    ("pages", "names"),
    [
        ({None: page("a", cursor=""), "": page("b")}, ["a", "b"]),
        ({None: page("a", cursor=""), "": page("a", cursor="")}, ["a"]),
        ({None: page("a", cursor="")}, ["a"]),
        ({None: page(cursor="1"), "1": page("a", cursor="2"), "2": page(cursor="1")}, ["a"]),
    ],
    ids=["empty cursor", "which starts again", "which is refused", "circle"],
)
@pytest.mark.filterwarnings("error::UserWarning")
def test_each_tool_of_a_listing_is_read_once(pages, names):
    with ScriptedServer(pages=pages.get) as scripted, connect(scripted.url) as tools:
        assert tools.list() == names


def test_a_page_that_is_refused_fails_the_listing():
    with (
        ScriptedServer(pages={None: page("a", cursor="1")}.get) as scripted,
        pytest.raises(ConnectionError, match="Refused"),
        connect(scripted.url),
    ):
        pass


@pytest.mark.parametrize("has_new_tools", [False, True])
def test_a_listing_without_end_is_an_error(has_new_tools, monkeypatch):
    monkeypatch.setattr("fntools.mcp._listing.MAX_PAGES", 150)
    numbers = itertools.count()

    async def list_tools(*_):
        number = next(numbers)
        name = f"t{number}" if has_new_tools else "t"
        return types.ListToolsResult.model_validate(page(name, cursor=str(number)))

    with (
        pytest.raises(ConnectionError, match=f"after {150 if has_new_tools else 101} pages"),
        connect(Server("endless", on_list_tools=list_tools)),
    ):
        pass


def test_the_timeout_bounds_connecting():
    with socket.create_server(("127.0.0.1", 0)) as mute:
        url = f"http://127.0.0.1:{mute.getsockname()[1]}/mcp"
        with pytest.raises(ConnectionError, match="Timeout"), connect(url, timeout=0.1):
            pass


@pytest.mark.anyio
@pytest.mark.parametrize("timeout", [0.2, None], ids=["timeout", "cancellation"])
async def test_giving_up_on_a_listing_ends_it(timeout):
    began, ended = threading.Event(), threading.Event()

    async def list_tools(*_):
        began.set()
        try:
            await anyio.sleep_forever()
        finally:
            ended.set()

    connection = connect(Server("slow", on_list_tools=list_tools), timeout=timeout)
    if timeout:
        with pytest.raises(ConnectionError, match="Timeout"):
            await connection.__aenter__()
    else:
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(connection.__aenter__)
            await anyio.to_thread.run_sync(began.wait)
            tasks.cancel_scope.cancel()
    assert ended.is_set() == began.is_set()


@pytest.mark.anyio
async def test_closing_ends_the_calls_under_way():
    began, results = threading.Event(), []

    async def forever():
        began.set()
        await anyio.sleep_forever()

    async def call(tools):
        results.append(await tools.acall("forever"))

    async with anyio.create_task_group() as tasks, connect(server([forever])) as tools:
        tasks.start_soon(call, tools)
        await anyio.to_thread.run_sync(began.wait)
    assert "closed" in results[0].text


def test_closing_ends_the_session():
    with ScriptedServer() as scripted:
        with connect(scripted.url):
            assert len(scripted.sessions) == 1
        assert not scripted.sessions


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_forked_child_gets_an_error_and_leaves_its_parents_connection_open(tmp_path):
    source = """
        import os
        from fntools import tool
        from fntools.mcp import connect, server

        with connect(server([tool(lambda: "ok", name="t")])) as remote:
            if child := os.fork():
                os.waitpid(child, 0)
            print(remote.call("t").text, flush=True)
        if not child:
            os._exit(0)
    """
    in_child, in_parent = run_script(tmp_path, source).splitlines()
    assert ("forked" in in_child, in_parent) == (True, "ok")


def test_no_call_waits_for_those_that_are_under_way():
    arrived, all_are_here = [], []

    async def meet():
        if not arrived:
            all_are_here.append(anyio.Event())
        arrived.append(1)
        if len(arrived) == 110:
            all_are_here[0].set()
        await all_are_here[0].wait()

    async def main(url):
        async with connect(url, timeout=60) as tools, anyio.create_task_group() as tasks:
            for _ in range(110):
                tasks.start_soon(tools.aexecute, "meet")

    with over_http(server([meet])) as url:
        anyio.run(main, url)
    assert len(arrived) == 110


@pytest.mark.parametrize("stream", ["io.StringIO()", "None"])
def test_a_program_starts_where_stderr_has_no_descriptor(tmp_path, stream):
    source = f"""
        import io, sys
        sys.stderr = {stream}
        import mcp
        from fntools.mcp import connect

        with connect(mcp.StdioServerParameters(command=sys.executable, args={SERVE})) as remote:
            print(remote.execute("add", dict(a=2, b=3)))
    """
    assert run_script(tmp_path, source) == "5"
