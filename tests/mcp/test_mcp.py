import socket
import subprocess
import sys
import time

import anyio
import mcp
import pytest
from mcp import types
from mcp.server.lowlevel import Server

from fntools import DefinitionError, InvalidArguments, ToolCall, ToolTimeout, tool
from fntools.mcp import connect, serve, server
from tests.support import ROOT

SERVE = ["-m", "fntools", "serve", str(ROOT / "tests/data/noisy.py")]
STDIO = mcp.StdioServerParameters(command=sys.executable, args=SERVE)


@pytest.fixture(scope="module")
def url():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    with subprocess.Popen([sys.executable, *SERVE, "--http", "--port", str(port)]) as process:
        for _ in range(600):
            with socket.socket() as probe:
                if probe.connect_ex(("127.0.0.1", port)) == 0:
                    break
            time.sleep(0.1)
        yield f"http://127.0.0.1:{port}/mcp"
        process.terminate()


@pytest.fixture(params=["stdio", "http"])
def target(request):
    return STDIO if request.param == "stdio" else request.getfixturevalue("url")


@pytest.mark.parametrize("mode", ["auto", "legacy"])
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
                ("fail", {}, "no luck"),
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
    with pytest.raises(DefinitionError, match="transport"):
        serve([], transport="sse")


def test_a_tool_cannot_end_the_server():
    with connect(
        server([tool(lambda: sys.exit(2), name="quit"), tool(lambda: 1, name="one")])
    ) as tools:
        assert ("exit" in tools.call("quit").text, tools.execute("one")) == (True, "1")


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
