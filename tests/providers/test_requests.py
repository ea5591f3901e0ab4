"""What an agent sends through each SDK."""

import itertools

import anthropic
import openai
import pytest
from google.genai import types

from fntools import Agent, DefinitionError, tool
from tests.providers import wire


def add(a: int = 0, b: int = 1) -> int:
    return a + b


def agent_for(provider, responses, **options):
    client, sent = wire.client(provider, responses)
    return Agent(f"{provider}/m", client=client, **options), sent


@pytest.mark.parametrize("tools", [[], [add]], ids=["none", "one"])
@pytest.mark.parametrize(
    ("provider", "omitted"),
    [
        ("openai", openai.omit),
        ("openai", openai.NOT_GIVEN),
        ("openai-responses", openai.omit),
        ("anthropic", anthropic.omit),
        ("gemini", None),
        ("ollama", None),
    ],
)
def test_the_sdks_word_for_no_tools_may_be_in_the_settings(provider, omitted, tools):
    responses = [wire.response(provider, text="Hi.")]
    agent, sent = agent_for(provider, responses, tools=tools, settings={"tools": omitted})
    assert agent.run("Go.").text == "Hi."
    assert len(sent[0].get("tools", ())) == len(tools)


@pytest.mark.parametrize(
    "wrap",
    [
        dict,
        lambda keys: {"config": keys},
        lambda keys: {"config": types.GenerateContentConfig(**keys)},
    ],
    ids=["bare", "wrapped", "an object"],
)
def test_geminis_settings_may_be_camel_cased(wrap):
    keys = {"automaticFunctionCalling": {"disable": True}, "systemInstruction": "Old.", "topP": 0.5}
    responses = [wire.response("gemini", text="Hi.")]
    agent, sent = agent_for("gemini", responses, system_prompt="New.", settings=wrap(keys))
    agent.run("Go.")
    assert sent[0]["generationConfig"] == {"topP": 0.5}
    assert sent[0]["systemInstruction"]["parts"] == [{"text": "New."}]


def test_geminis_signature_goes_back_with_the_same_bytes():
    calling = wire.response("gemini", [("add", {}, None)])
    calling["candidates"][0]["content"]["parts"][0]["thoughtSignature"] = "+/+/"
    agent, sent = agent_for("gemini", [calling, wire.response("gemini")], tools=[add])
    agent.run("Go.")
    assert sent[1]["contents"][1]["parts"][0]["thoughtSignature"] in ("+/+/", "-_-_")


def test_a_conversation_on_the_server_is_never_sent_an_item_twice():
    said, settings = wire.response("openai-responses", text="Hi."), {"conversation": "c"}
    agent, sent = agent_for("openai-responses", [said], settings=settings)
    history = agent.run("Go.").messages
    with pytest.raises(DefinitionError, match="Remove conversation"):
        agent.run("Again.", history=history)
    assert len(sent) == 1
    agent, sent = agent_for("openai-responses", [said], settings=settings, tools=[add])
    with pytest.raises(DefinitionError, match="Remove conversation"):
        agent.run("Go.")
    assert sent == []


def test_a_prompt_after_a_typed_answer_does_not_follow_a_tools_message():
    responses = [wire.response("openai", [("add", {}, "c1")]), wire.response("openai", text="Hi.")]
    agent, sent = agent_for("openai", responses, tools=[tool(add, final=True)])
    run = agent.run("Again.", history=agent.run("Go.").messages)
    roles = [each["role"] for each in sent[1]["messages"]]
    assert roles == ["user", "assistant", "tool", "assistant", "user"]
    assert sent[1]["messages"][3]["reasoning_content"] == ""
    assert "OK." not in str(run.messages)


SEARCH = {"google_search": {}}
FLAG = {"includeServerSideToolInvocations": True}
FORCED = {"functionCallingConfig": {"mode": "ANY"}}


@pytest.mark.parametrize(
    ("model", "tools", "settings", "tool_config"),
    [
        ("m", [add], {"tools": [SEARCH]}, FLAG),
        ("m", [add], {"config": {"tools": [types.Tool(code_execution={})]}}, FLAG),
        ("m", [add], {"tools": [SEARCH], "toolConfig": FORCED}, FLAG | FORCED),
        ("m", [add], {"tools": [SEARCH], "tool_config": types.ToolConfig(**FORCED)}, FLAG | FORCED),
        (
            "m",
            [add],
            {"tools": [SEARCH], "tool_config": {"include_server_side_tool_invocations": False}},
            {"includeServerSideToolInvocations": False},
        ),
        ("m", [add], {}, None),
        ("m", [], {"tools": [SEARCH]}, None),
        ("m", [add], {"tools": [{"function_declarations": [{"name": "other"}]}]}, None),
        ("gemini-2.5-flash", [add], {"tools": [SEARCH]}, None),
    ],
)
def test_geminis_own_tools_get_their_flag_beside_functions(model, tools, settings, tool_config):
    client, sent = wire.client("gemini", [wire.response("gemini", text="Hi.")])
    Agent(f"gemini/{model}", tools=tools, client=client, settings=settings).run("Go.")
    assert sent[0].get("toolConfig") == tool_config


def test_vertex_gets_no_flag_for_its_own_tools():
    client, sent = wire.client("gemini", [wire.response("gemini", text="Hi.")], vertexai=True)
    Agent("gemini/m", tools=[add], client=client, settings={"tools": [SEARCH]}).run("Go.")
    assert "toolConfig" not in sent[0]


@pytest.mark.parametrize("streamed", [False, True])
def test_geminis_own_call_is_echoed_and_not_answered(streamed):
    searching = [
        {"toolCall": {"id": "s", "args": {"q": "x"}}, "thoughtSignature": "c2VhbA=="},
        {"toolResponse": {"id": "s", "response": {"found": "y"}}, "thoughtSignature": "c2VhbA=="},
    ]
    turns = [wire.response("gemini", [("add", {}, "c1")]), wire.response("gemini", text="Hi.")]
    turns[0]["candidates"][0]["content"]["parts"][:0] = searching
    responses = [[each] for each in turns] if streamed else turns
    agent, sent = agent_for("gemini", responses, tools=[add], settings={"tools": [SEARCH]})
    assert len(agent.run("Go.", on_text=len if streamed else None).results) == 1
    assert sent[1]["contents"][1]["parts"][:2] == searching


KINDS = ["openai", "anthropic", "gemini", "ollama"]


@pytest.mark.parametrize("asynchronous", [False, True])
@pytest.mark.parametrize(("provider", "kind"), list(itertools.permutations(KINDS, 2)))
def test_a_client_of_another_kind_is_refused_with_both_ways_out(provider, kind, asynchronous):
    client, _ = wire.client(kind, [], asynchronous=asynchronous)
    with pytest.raises(DefinitionError, match=f'Pass client=.*write the model as "{kind}/name"'):
        Agent(f"{provider}/m", client=client)


@pytest.mark.parametrize("client", ["sk-secret", openai.OpenAI, {"api_key": "sk-secret"}])
def test_what_is_no_client_is_refused_and_not_shown(client):
    with pytest.raises(DefinitionError, match=r"Pass client=openai\.OpenAI\(") as caught:
        Agent("openai-responses/m", client=client)
    assert "secret" not in str(caught.value)
