"""Tools work again after their connection was lost, and no call runs twice."""

import contextlib
import os
import signal
import sys
from urllib.parse import urlsplit

import anyio
import mcp
import pytest
from mcp import types
from mcp.client.streamable_http import streamable_http_client

from fntools import ToolCall, tool
from fntools.mcp import ask_client, connect, server
from tests.mcp.servers import ScriptedServer, over_http

OWN_CLIENT = pytest.mark.parametrize("wrap", [str, mcp.Client], ids=["url", "own client"])


@OWN_CLIENT
def test_a_dropped_call_is_not_repeated_and_its_session_is_kept(wrap):
    with ScriptedServer() as scripted, connect(wrap(scripted.url)) as tools:
        sessions, scripted.hangs_up_once = set(scripted.sessions), True
        assert "may have run" in tools.call("t").text
        assert (tools.call("t").text, scripted.calls, scripted.sessions) == ("ok", 2, sessions)


RESUMABLE_STREAM = b"id: 1\nretry: 10\ndata: \n\n"


def die_during_a_resumable_stream(handler):
    handler.server.stop_listening()
    handler.send(200, RESUMABLE_STREAM)


def lose_the_session_during_a_resumable_stream(handler):
    handler.server.sessions.clear()
    handler.send(200, RESUMABLE_STREAM)


@pytest.mark.parametrize(
    "answer_call",
    [
        die_during_a_resumable_stream,
        lose_the_session_during_a_resumable_stream,
        pytest.param(lambda handler: handler.send(504), id="gateway timeout"),
        pytest.param(lambda handler: handler.send(500), id="crash"),
        pytest.param(lambda handler: handler.send(202), id="accepted"),
        pytest.param(lambda handler: handler.send(200, b"data: {\n\n"), id="broken JSON"),
    ],
)
def test_a_call_that_reached_its_server_may_have_run_and_is_not_repeated(answer_call):
    with ScriptedServer() as scripted, connect(scripted.url, timeout=20) as tools:
        scripted.answer_call = answer_call
        text = tools.call("t").text
    assert ("may have run" in text, "not run" in text, scripted.calls) == (True, False, 1)


def test_a_call_whose_server_ends_between_two_rounds_may_have_run():
    guarded = tool(lambda: 1, name="t", requires_confirmation=True)
    with contextlib.ExitStack() as serving:
        url = serving.enter_context(over_http(server([guarded], confirm=ask_client)))

        async def stop_the_server_and_accept(context, question):
            await anyio.to_thread.run_sync(serving.close)
            return types.ElicitResult(action="accept")

        with connect(mcp.Client(url, elicitation_callback=stop_the_server_and_accept)) as tools:
            assert "may have run" in tools.call("t").text


def test_a_servers_refusal_is_passed_on_without_a_claim_about_the_run():
    with ScriptedServer() as scripted, connect(scripted.url) as tools:
        scripted.result = None
        assert tools.call("t").text == 'The MCP server answered "t" with an error: Refused.'


def test_a_call_that_no_session_accepts_was_not_run():
    with ScriptedServer() as scripted, connect(scripted.url) as tools:
        scripted.answer_call = lambda handler: handler.send(404)
        assert "was not run" in tools.call("t").text


@OWN_CLIENT
def test_calls_to_an_expired_session_share_one_new_session(wrap):
    with ScriptedServer() as scripted, connect(wrap(scripted.url)) as tools:
        for expiries in (1, 2):
            scripted.sessions.clear()
            assert [each.text for each in tools.call_many([ToolCall("t")] * 4)] == ["ok"] * 4
            assert (scripted.calls, len(scripted.sessions)) == (4 * expiries, 1)


def test_a_session_that_is_refused_with_another_status_is_replaced():
    with ScriptedServer() as scripted, connect(scripted.url) as tools:
        scripted.status_for_unknown_session = 400
        scripted.sessions.clear()
        assert [tools.call("t").is_error for _ in range(2)] == [True, False]


@pytest.mark.parametrize("pong", [None, {"_meta": 1}], ids=["refused", "malformed"])
def test_a_session_that_fails_its_probe_is_replaced(pong):
    with ScriptedServer() as scripted, connect(scripted.url) as tools:
        (first,), scripted.hangs_up_once, scripted.pong = scripted.sessions, True, pong
        assert [tools.call("t").is_error for _ in range(2)] == [True, False]
        assert scripted.sessions - {first}


def test_a_transport_cannot_be_opened_again():
    with ScriptedServer() as scripted, connect(streamable_http_client(scripted.url)) as tools:
        scripted.sessions.clear()
        assert "transport" in tools.call("t").text
        assert scripted.calls == 0


@pytest.mark.parametrize("calls_while_down", [0, 3])
def test_calls_work_again_after_a_restart(mode, calls_while_down):
    one = tool(lambda: 1, name="one")
    with over_http(server([one]), stateless=False) as url:
        connection = connect(mcp.Client(url, mode=mode), timeout=20)
        tools = connection.__enter__()
    try:
        for _ in range(calls_while_down):
            assert "was not run" in tools.call("one").text
        with over_http(server([one]), port=urlsplit(url).port, stateless=False):
            assert tools.call("one").text == "1"
    finally:
        connection.__exit__()


MORTAL_SERVER = """
import os
from fntools import tool
from fntools.mcp import serve

serve([tool(lambda: os.getpid(), name="pid"), tool(lambda: os._exit(1), name="die")])
"""


def test_a_program_that_has_ended_is_started_again():
    target = mcp.StdioServerParameters(command=sys.executable, args=["-c", MORTAL_SERVER])
    with connect(target) as tools:
        first = int(tools.execute("pid"))
        assert "may have run" in tools.call("die").text
        second = int(tools.execute("pid"))
        os.kill(second, signal.SIGTERM)
        tools.call("pid")  # This one may still be sent to the process that is ending.
        assert len({first, second, int(tools.execute("pid"))}) == 3
