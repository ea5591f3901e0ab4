"""Headers, and servers that speak only SSE."""

import contextlib
import logging
from urllib.parse import urlsplit

import anyio
import mcp
import pytest
from mcp.server.mcpserver import MCPServer
from starlette.responses import Response, StreamingResponse

from fntools.mcp import connect
from tests.mcp.servers import ScriptedServer, app_over_http
from tests.mcp.test_configuration import all_about

HEADERS = {"Authorization": "Bearer s3cret\n"}


class Gate:
    """An app that needs the token, and answers a POST with `status` if that is set."""

    def __init__(self, transport):
        served = MCPServer("s", instructions="Be brief.")
        served.tool(name="repeat", structured_output=False)(self.repeat)
        self.app = (
            served.sse_app(sse_path="/mcp") if transport == "sse" else served.streamable_http_app()
        )
        self.status = None
        self.methods = []

    def repeat(self, times: int):
        return "a" * times

    async def __call__(self, scope, receive, send):
        app = self.app
        if scope["type"] == "http":
            self.methods.append(scope["method"])
            if dict(scope["headers"]).get(b"authorization") != b"Bearer s3cret":
                app = Response(status_code=401)
            elif self.status and scope["method"] == "POST":
                app = Response(status_code=self.status)
        await app(scope, receive, send)


@pytest.mark.parametrize("wrap", [str, mcp.Client], ids=["url", "own client"])
@pytest.mark.parametrize("transport", ["streamable", "sse"])
def test_headers_are_sent_and_sent_again_after_a_restart(transport, wrap):
    with contextlib.ExitStack() as connection:
        with app_over_http(Gate(transport)) as url:
            tools = connection.enter_context(connect(wrap(url), headers=HEADERS, timeout=30))
            assert tools.instructions == "Be brief."
            assert len(tools.execute("repeat", {"times": 2_000_000})) == 2_000_000
        assert tools.call("repeat", {"times": 1}).is_error
        with app_over_http(Gate(transport), port=urlsplit(url).port):
            assert tools.execute("repeat", {"times": 2}) == "aa"
            connection.close()


def test_a_wrong_token_is_told_by_its_status_and_not_tried_as_sse():
    gate = Gate("streamable")
    with (
        app_over_http(gate) as url,
        pytest.raises(ConnectionError, match="status 401"),
        connect(url, headers={"Authorization": "Bearer other"}),
    ):
        pass
    assert set(gate.methods) == {"POST"}


def test_a_call_that_an_sse_server_refuses_gets_an_answer_and_the_next_one_works(caplog):
    caplog.set_level(logging.DEBUG, "mcp.client")
    gate = Gate("sse")
    with app_over_http(gate) as url, connect(f"{url}?key=s3cret", headers=HEADERS) as tools:
        gate.status = 502
        result = tools.call("repeat", {"times": 1})
        gate.status = None
        assert tools.execute("repeat", {"times": 1}) == "a"
    assert "may have run" in result.text
    assert "s3cret" not in all_about(result.error) + caplog.text


def test_a_url_that_speaks_neither_is_told_without_its_key():
    with ScriptedServer() as scripted:
        scripted.RequestHandlerClass = type(
            "Handler", (scripted.RequestHandlerClass,), {"do_POST": lambda self: self.send(404)}
        )
        with (
            pytest.raises(ConnectionError, match=r"status 404.*SSE") as caught,
            connect(f"{scripted.url}?key=s3cret"),
        ):
            pass
    assert "s3cret" not in all_about(caught.value)


def test_a_stream_that_says_nothing_is_given_up(monkeypatch):
    async def silence():
        yield ": hello\n\n"
        await anyio.sleep_forever()

    async def app(scope, receive, send):
        if scope["type"] == "http":
            stream = StreamingResponse(silence(), media_type="text/event-stream")
            answer = stream if scope["method"] == "GET" else Response(status_code=400)
            await answer(scope, receive, send)

    monkeypatch.setattr("fntools.mcp._transports._SECONDS_FOR_SSE", 0.1)
    with app_over_http(app) as url, pytest.raises(ConnectionError, match="400"), connect(url):
        pass
