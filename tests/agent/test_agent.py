import http.server
import json
import pickle
import sys
import threading

import openai
import pytest

from fntools import (
    Agent,
    AgentBuilder,
    DefinitionError,
    Hidden,
    ToolCall,
    ToolRegistry,
    TurnLimit,
    tool,
)
from fntools.testing import ScriptedModel
from tests.providers import wire


def add(a: int, b: int):
    return a + b


@tool(requires_confirmation=True)
def whoami(user: Hidden[str]):
    return user


ADD = ToolCall("add", {"a": 2, "b": 3})


@pytest.mark.anyio
async def test_a_run_goes_on_from_its_history():
    model = ScriptedModel([[ADD, ToolCall("add", b'{"a": 1')], "Five.", "Ten."])
    agent = Agent(model, "Be brief.", [add])
    first = await agent.arun("2 + 3?")
    second = agent.run("Doubled?", history=first.messages)
    assert [message["role"] for message in first.messages] == [
        "user",
        "assistant",
        "tool",
        "tool",
        "assistant",
    ]
    assert (str(first), [r.value for r in first.results], second.text, second.results) == (
        "Five.",
        [5, None],
        "Ten.",
        [],
    )
    assert model.requests[2] == {
        "system": "Be brief.",
        "messages": second.messages[:-1],
        "tools": agent.tools.definitions("openai"),
    }
    with pytest.raises(DefinitionError, match="all are played"):
        agent.run("More?")


def test_the_turn_limit_keeps_the_run():
    with pytest.raises(TurnLimit, match="2 turns") as caught:
        Agent(ScriptedModel([ADD] * 3), tools=[add], max_turns=2).run("Go.")
    run = pickle.loads(pickle.dumps(caught.value)).run
    assert (len(run.results), run.messages[-1]["role"], run.stopped) == (2, "tool", "max_turns")


def test_an_sdk_error_keeps_the_record_of_what_ran():
    client, _ = wire.client("openai", [wire.response("openai", [("add", ADD.arguments, "c")]), 500])
    with pytest.raises(openai.InternalServerError) as caught:
        Agent("openai/m", tools=[add], client=client).run("Go.")
    assert ([r.value for r in caught.value.run.results], len(caught.value.run.messages)) == ([5], 3)


def test_so_does_a_tool_that_raises():
    bad = tool(lambda: 1 / 0, name="bad", on_error="raise")
    with pytest.raises(ZeroDivisionError) as caught:
        Agent(ScriptedModel([[ADD, ToolCall("bad")]]), tools=[add, bad]).run("Go.")
    assert [result.value for result in caught.value.run.results] == [5]


def test_a_registry_keeps_its_settings_beneath_the_agents():
    seen = []
    tools = ToolRegistry(
        [whoami],
        context={"user": "Ann"},
        confirm=lambda _: True,
        on_result=lambda _, r: seen.append(r.value),
    )
    builder = AgentBuilder("helper").tool(add).with_tools(tools)
    builder.model(ScriptedModel([ToolCall("whoami"), ""])).build().run("Who?")
    Agent(
        ScriptedModel([ToolCall("whoami"), ""]),
        tools=tools,
        context={"user": "Bo"},
        on_result=lambda *_: seen.append("too"),
    ).run("Who?")
    assert seen == ["Ann", "Bo", "too"]


def test_the_builder_is_immutable():
    model = ScriptedModel("Hi.")
    base = AgentBuilder("helper").model(model).system_prompt("Be brief.")
    agent = base.with_tool(add).with_tools([whoami]).build(max_turns=1)
    assert (agent.name, agent.tools.list(), base.build().tools.list()) == (
        "helper",
        ["add", "whoami"],
        [],
    )
    assert (agent.run("Hi").text, model.requests[0]["system"]) == ("Hi.", "Be brief.")
    assert repr(agent) == "<Agent 'helper' on openai, with 2 tool(s)>"


@pytest.mark.parametrize("provider", ["openai", "openai-responses", "anthropic", "gemini"])
def test_settings_are_passed_on_and_empty_parts_left_out(provider):
    client, sent = wire.client(provider, [wire.response(provider, text="Cut", cut_off=True)])
    settings = {"temperature": 0.25} if provider != "anthropic" else {"stop_sequences": ["0.25"]}
    assert (
        Agent(f"{provider}/m", client=client, settings=settings).run("Go.").stopped
        == wire.CUT_OFF[provider]
    )
    assert "0.25" in str(sent[0])
    assert not {"tools", "system", "instructions", "systemInstruction"} & sent[0].keys()
    assert provider != "anthropic" or sent[0]["max_tokens"] == 16_384


def test_a_model_of_ones_own_may_be_async_and_speak_any_format():
    class Mine:
        provider = "bedrock"

        async def complete(self, system, messages, tools):
            return wire.response("bedrock", text=messages[0]["content"][0]["text"])

    assert Agent(Mine(), tools=[add]).run("Echo.").text == "Echo."


def test_the_default_client_reads_the_sdks_own_environment(monkeypatch):
    class Handler(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["content-length"]))
            self.send_response(200)
            self.send_header("content-type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps(wire.response("openai", text="Hi.")).encode())

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        monkeypatch.setenv("OPENAI_BASE_URL", f"http://127.0.0.1:{server.server_port}")
        agent = Agent.quick("openai/m")
        monkeypatch.setenv("OPENAI_API_KEY", "none")
        threading.Thread(target=server.handle_request, daemon=True).start()
        assert agent.run("Hi").text == "Hi."


class Plain:
    provider = "openai"

    def complete(self, system, messages, tools): ...


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: Agent("gpt-5"), "provider/name"),
        (lambda: Agent("antropic/x"), 'did you mean "anthropic"'),
        (lambda: Agent("bedrock/x"), "pass a Model"),
        (lambda: Agent("ollama/x"), "pip install ollama"),
        (lambda: Agent(object()), "complete"),
        (lambda: Agent("openai/x", [add]), "system prompt"),
        (lambda: Agent("openai/x", max_turns=0), "max_turns"),
        (lambda: Agent("openai/x", settings={"stream": True}), "stream"),
        (lambda: Agent(Plain(), settings={"a": 1}), "not with a Model"),
        (lambda: AgentBuilder().build(), "no model"),
        (
            lambda: (
                AgentBuilder()
                .with_tools([tool(lambda: 1, name="same")])
                .with_tools([tool(lambda: 2, name="same")])
                .model("openai/x")
                .build()
            ),
            "already has the name",
        ),
    ],
)
def test_a_mistake_says_what_to_do(monkeypatch, make, words):
    monkeypatch.setitem(sys.modules, "ollama", None)
    with pytest.raises(DefinitionError, match=words):
        make()


def test_a_registrys_confirm_serves_only_its_own_tools():
    wipe = tool(lambda: "wiped", name="wipe", requires_confirmation=True)
    lenient = ToolRegistry([whoami], context={"user": "Ann"}, confirm=lambda _: True)
    model = ScriptedModel([[ToolCall("whoami"), ToolCall("wipe")], ""])
    run = AgentBuilder().model(model).with_tools(lenient).tool(wipe).build().run("Go.")
    assert [result.is_error for result in run.results] == [False, True]


def test_geminis_own_config_object_keeps_the_tools():
    from google.genai.types import GenerateContentConfig

    client, sent = wire.client("gemini", [wire.response("gemini", text="Hi.")])
    settings = {"config": GenerateContentConfig(temperature=0.25)}
    Agent("gemini/m", "Be brief.", [add], client=client, settings=settings).run("Go.")
    assert all(words in str(sent[0]) for words in ("0.25", "Be brief.", "'add'"))


def test_registries_with_equal_contexts_can_be_joined():
    first, second = (ToolRegistry([each], context={"user": ["Ann"]}) for each in (add, whoami))
    builder = AgentBuilder().model(ScriptedModel([])).with_tools(first).with_tools(second)
    assert builder.build().tools.execute("whoami", confirm=lambda _: True) == ["Ann"]
