"""A typed answer, and an agent that is made from another."""

import pickle
from dataclasses import dataclass
from typing import Literal

import anthropic
import anyio
import openai
import pytest

from fntools import (
    Agent,
    DefinitionError,
    Pending,
    ToolCall,
    ToolError,
    ToolRegistry,
    TurnLimit,
    tool,
)
from fntools.testing import ScriptedModel


@dataclass
class Verdict:
    spam: bool
    reason: str = ""


@dataclass
class Settings:
    loud: bool = False


ANSWER = ToolCall("answer", {"spam": True})


def look():
    return "seen"


def offered(request):
    return [each["function"]["name"] for each in request["tools"]]


def test_the_answer_tool_ends_the_run_and_passes_no_registrys_hook():
    def deny(call, context):
        raise ToolError("Denied.")
        yield

    model = ScriptedModel([ToolCall("answer", {"spam": "maybe"}), ANSWER])
    agent = Agent(model, tools=ToolRegistry([look]).around(deny), output_type=Verdict)
    run = anyio.run(agent.arun, "Judge.")
    assert run.value == Verdict(True)
    assert run.stopped is None
    assert offered(model.requests[0]) == ["look", "answer"]
    assert agent.tools.list() == ["look"]


@pytest.mark.parametrize("names", [[], ["answer"]])
def test_it_is_offered_whatever_prepare_leaves_out(names):
    model = ScriptedModel([ANSWER])
    agent = Agent(model, "", [look], output_type=Verdict, prepare=lambda s: s.replace(tools=names))
    assert agent.run("Judge.").value == Verdict(True)
    assert offered(model.requests[0]) == ["answer"]


@pytest.mark.parametrize(
    ("output_type", "reply", "value"),
    [
        (Verdict, '{"spam": true}', Verdict(True)),
        (Verdict, '\n```json\n{"spam": true, "reason": "```"}\n```\n', Verdict(True, "```")),
        (Verdict, '```\r\n{"spam": false}\r\n```', Verdict(False)),
        (list[int], "[1, 2]", [1, 2]),
        (int, "42", 42),
        (Literal["a", "b"], '"b"', "b"),
        (Verdict | None, "null", None),
        (Verdict | None, '{"spam": true}', Verdict(True)),
        (dict[str, int], '{"input": 1}', {"input": 1}),
        ({"type": "array", "items": {"type": "string"}}, '["a"]', ["a"]),
    ],
)
def test_a_reply_that_is_wholly_a_valid_answer_counts(output_type, reply, value):
    run = Agent(ScriptedModel([reply]), output_type=output_type).run("Judge.")
    assert run.value == value
    assert run.stopped is None


@dataclass
class Question:
    input: str


@pytest.mark.parametrize(
    ("output_type", "reply"),
    [
        (Verdict, "It is spam."),
        (Verdict, 'Here: {"spam": true}'),
        (Verdict, '```json\n{"spam": true}\n```\n```json\n{"spam": false}\n```'),
        (Verdict, '{"spam": "true"}'),
        (Verdict, '{"spam": true'),
        (Settings, ""),
        (Settings, "null"),
        (Settings, "[]"),
        (Question, '"a record is no string"'),
        (str, "Bare words."),
    ],
)
def test_after_any_other_reply_the_model_is_asked_for_the_call(output_type, reply):
    model = ScriptedModel([reply, reply])
    with pytest.raises(TurnLimit) as caught:
        Agent(model, output_type=output_type, max_turns=2).run("Judge.")
    assert '"answer"' in model.requests[1]["messages"][-1]["content"]
    assert caught.value.run.value is None


def test_a_cut_off_reply_is_no_answer():
    class CutOff(ScriptedModel):
        def complete(self, *request):
            response = super().complete(*request)
            response["choices"][0]["finish_reason"] = "length"
            return response

    run = Agent(CutOff(["12"]), output_type=int).run("Count.")
    assert run.stopped == "length"
    assert run.value is None


def test_it_holds_across_a_pause_in_a_stream_and_as_a_tool():
    pay = tool(look, name="pay", requires_confirmation=True)
    model = ScriptedModel([[ToolCall("pay"), ANSWER], "Spam.", ANSWER])
    agent = Agent(model, tools=[pay], output_type=Verdict)
    stored = agent.run("Judge.", pause=True).pending.to_json()
    with agent.stream(Pending.from_json(stored), [True]) as events:
        list(events)
    assert events.run.value == Verdict(True)
    assert agent.as_tool("Judge.").call("Go.").text == '{"spam":true,"reason":""}'


@pytest.mark.parametrize("options", [{"name": "answer"}, {"final": True}], ids=str)
def test_another_way_to_end_the_run_is_refused(options):
    with pytest.raises(DefinitionError, match="output_type"):
        Agent(ScriptedModel([]), tools=[tool(look, **options)], output_type=Verdict)
    agent = Agent(ScriptedModel([]), output_type=Verdict)
    agent.tools.register(tool(look, **options))
    with pytest.raises(DefinitionError, match="output_type"):
        agent.run("Judge.")


def test_an_agent_with_an_output_type_can_be_pickled():
    agent = Agent(ScriptedModel([ANSWER]), tools=[look], output_type=Verdict)
    assert pickle.loads(pickle.dumps(agent)).run("Judge.").value == Verdict(True)


def test_replace_keeps_all_that_it_is_not_given():
    seen = []
    agent = Agent(
        "openai/m",
        "Be brief.",
        [tool(look, requires_confirmation=True)],
        client=openai.OpenAI(api_key="none", base_url="http://mock.invalid"),
        settings={"seed": 1},
        confirm=lambda _: True,
        on_result=lambda call, result: seen.append(result.text),
        output_type=Verdict,
    )
    model = ScriptedModel([ToolCall("look"), ANSWER])
    assert agent.replace(model=model).run("Judge.").value == Verdict(True)
    assert seen[0] == "seen"
    assert model.requests[0]["system"] == "Be brief."
    assert model.requests[0]["settings"] == {"seed": 1}
    with pytest.raises(DefinitionError, match='did you mean "max_turns"'):
        agent.replace(max_turn=3)


@pytest.mark.parametrize(
    ("changes", "is_kept"),
    [
        ({"name": "other"}, True),
        ({"model": "openai/other"}, True),
        ({"model": "openai-responses/other"}, True),
        ({"model": "anthropic/other"}, False),
        ({"model": "anthropic/other", "client": anthropic.Anthropic(api_key="none")}, False),
        ({"client": None}, False),
    ],
)
def test_replace_keeps_the_client_unless_the_sdk_changes(changes, is_kept):
    local = openai.OpenAI(api_key="none", base_url="http://mock.invalid")
    other = Agent("openai/m", client=local).replace(**changes)
    assert (other._setup.model.client is local) == is_kept


def test_a_script_raises_its_exceptions_and_refuses_other_turns():
    model = ScriptedModel([TimeoutError(), "Hello."])
    with pytest.raises(TimeoutError):
        Agent(model).run("Hi.")
    assert Agent(model).run("Hi.").text == "Hello."
    assert "settings" not in model.requests[0]
    for turn in ({"name": "look"}, None, [1], TimeoutError, b"text"):
        with pytest.raises(DefinitionError, match="A turn of a script"):
            ScriptedModel([turn])


def test_a_list_of_types_is_pointed_to_a_union():
    with pytest.raises(DefinitionError, match=r"A \| B"):
        Agent(ScriptedModel([]), output_type=[Verdict, str])
