import copy

import anyio
import pytest
from google.genai import types

from fntools import DefinitionError, Image, ToolRegistry, ToolResult, providers, tool
from tests.providers.wire import CUT_OFF, response

CALL = ("note", {"n": 1}, "c1")


@pytest.fixture
def ran():
    return []


@pytest.fixture
def tools(ran):
    return ToolRegistry([tool(lambda n=0: ran.append(n), name="note")])


@pytest.mark.parametrize("provider", CUT_OFF)
def test_a_turn_that_was_cut_off_runs_nothing(tools, ran, provider):
    turn = tools.respond(response(provider, [CALL], cut_off=True), provider)
    assert (ran, turn.stopped, turn.done) == ([], CUT_OFF[provider], False)
    assert "was not run" in str(turn.messages[-1])


@pytest.mark.parametrize("provider", CUT_OFF)
def test_a_final_turn_and_an_empty_one(tools, provider):
    final, empty = (
        tools.respond(response(provider, text="Hi."), provider),
        anyio.run(tools.arespond, response(provider), provider),
    )
    assert (final.text, final.done, final.stopped, len(final.messages)) == ("Hi.", True, None, 1)
    assert (empty.messages, empty.done) == ([], True)


@pytest.mark.parametrize("provider", ["openai", "openai-responses", "anthropic", "bedrock"])
def test_missing_and_repeated_ids_are_mended_in_the_echo_too(tools, provider):
    given = response(provider, [CALL, CALL, ("note", {}, None), ("note", {}, "")])
    before = copy.deepcopy(given)
    turn = tools.respond(given, provider)
    ids = [result.call_id for result in turn.results]
    assert (ids[0], len(set(ids)), given) == ("c1", 4, before)
    assert all(str(turn.messages).count(repr(each)) == 2 for each in ids)


def test_gemini_gets_no_invented_id_and_the_name_that_it_called(tools):
    turn = tools.respond(response("gemini", [("Note", {}, None)]), "gemini")
    assert turn.messages[1]["parts"] == [
        {"functionResponse": {"name": "Note", "response": {"output": "null"}}}
    ]


def test_gemini_in_snake_case(tools, ran):
    given = types.GenerateContentResponse.model_validate(response("gemini", [CALL])).model_dump()
    assert (tools.respond(given, "gemini").stopped, ran) == (None, [1])


@pytest.mark.parametrize(
    ("provider", "given"),
    [
        (
            "openai",
            {
                "choices": [
                    {
                        "message": {
                            "tool_calls": [
                                {"id": "c", "type": "custom", "custom": {"name": "note"}}
                            ]
                        }
                    }
                ]
            },
        ),
        (
            "openai-responses",
            {
                "output": [
                    {"type": "mcp_call", "name": "note"},
                    {"type": "function_call", "name": "note", "namespace": "x"},
                ]
            },
        ),
        (
            "anthropic",
            {
                "content": [
                    {"type": "server_tool_use", "name": "note"},
                    {"type": "tool_use", "name": "note", "toolset_name": "x"},
                ]
            },
        ),
        (
            "gemini",
            {
                "candidates": [
                    {
                        "content": {
                            "parts": [
                                {"toolCall": {"name": "note"}},
                                {"text": "Hm.", "thought": True},
                            ]
                        }
                    }
                ]
            },
        ),
        (
            "bedrock",
            {
                "output": {
                    "message": {
                        "content": [{"toolUse": {"name": "note", "type": "server_tool_use"}}]
                    }
                }
            },
        ),
    ],
)
def test_calls_that_are_not_ours_are_echoed_and_skipped(tools, provider, given):
    turn = tools.respond(given, provider)
    assert (turn.results, turn.text, "note" in str(turn.messages)) == ([], "", True)


@pytest.mark.parametrize(
    ("provider", "given", "stopped"),
    [
        (
            "openai",
            {"choices": [{"message": {"refusal": "No."}, "finish_reason": "stop"}]},
            "refusal",
        ),
        ("openai", {"choices": []}, "no_choices"),
        (
            "openai-responses",
            {"output": [{"type": "message", "content": [{"type": "refusal", "refusal": "No."}]}]},
            "refusal",
        ),
        (
            "openai-responses",
            {"output": [{"type": "function_call", "name": "note", "status": "in_progress"}]},
            "in_progress",
        ),
        ("anthropic", response("anthropic", [CALL]) | {"stop_reason": "refusal"}, "refusal"),
        ("anthropic", response("anthropic", [CALL]) | {"stop_reason": None}, "incomplete"),
        ("gemini", {"promptFeedback": {"blockReason": "SAFETY"}}, "SAFETY"),
        (
            "gemini",
            {"candidates": [{"finishReason": "MALFORMED_FUNCTION_CALL"}]},
            "MALFORMED_FUNCTION_CALL",
        ),
    ],
)
def test_abnormal_ends(tools, ran, provider, given, stopped):
    assert (tools.respond(given, provider).stopped, ran) == (stopped, [])


def test_a_paused_turn_is_sent_back(tools):
    turn = tools.respond(
        response("anthropic", text="Wait.") | {"stop_reason": "pause_turn"}, "anthropic"
    )
    assert (turn.done, turn.stopped, len(turn.messages)) == (False, None, 1)


def test_the_quirks_of_compatible_servers_and_sdk_helpers(tools, ran):
    calls = [
        {
            "index": 0,
            "id": "c",
            "function": {"name": "note", "arguments": {"n": 2}, "parsed_arguments": None},
        }
    ]
    message = {"content": [{"type": "text", "text": "Hi."}], "parsed": None, "tool_calls": calls}
    turn = tools.respond({"choices": [{"message": message}]}, "openai")
    assert (ran, turn.text, "parsed" in turn.messages[0]) == ([2], "Hi.", False)
    assert turn.messages[0]["tool_calls"] == [
        {"id": "c", "type": "function", "function": {"name": "note", "arguments": '{"n": 2}'}}
    ]


def test_a_result_goes_back_to_the_code_that_called(tools):
    given = response("openai-responses", [CALL])
    given["output"][1]["caller"] = {"type": "program", "caller_id": "p"}
    assert (
        tools.respond(given, "openai-responses").messages[-1]["caller"]
        == given["output"][1]["caller"]
    )


def test_what_a_provider_would_refuse_in_a_result():
    blank = ToolResult("", name="a.b", call_id="c")
    assert providers.anthropic.messages([blank])[0]["content"][0]["content"] == "(no output)"
    assert providers.ollama.messages([blank])[0]["tool_name"] == "a_b"
    (part,) = providers.gemini.messages([ToolResult("x", images=(Image(b"GIF89a"),))])[0]["parts"]
    assert "image/gif cannot be shown" in part["functionResponse"]["response"]["output"]


@pytest.mark.parametrize("provider", [*CUT_OFF, "mcp"])
def test_another_providers_response_is_refused(tools, provider):
    for given in [response(other, [CALL]) for other in CUT_OFF if other != provider] + [
        "text",
        None,
    ]:
        with pytest.raises(DefinitionError, match=provider):
            tools.respond(given, provider)


def test_a_stream_that_broke_off_before_the_arguments_runs_nothing(tools, ran):
    message = {"tool_calls": [{"id": "c", "function": {"name": "note", "arguments": ""}}]}
    turn = tools.respond({"choices": [{"message": message, "finish_reason": None}]}, "openai")
    assert (turn.stopped, ran) == ("incomplete", [])


def test_a_servers_error_is_passed_on(tools):
    error = {"error": {"message": "Over quota."}}
    with pytest.raises(DefinitionError, match="Over quota"):
        tools.respond(error, "openai")
    assert (
        tools.respond(error | {"output": [], "status": "failed"}, "openai-responses").text
        == "Over quota."
    )
