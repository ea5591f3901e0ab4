from dataclasses import dataclass

import anyio
import pytest

from fntools import Agent, Model, ToolCall, ToolRegistry, Usage, tool
from fntools.testing import ScriptedModel
from tests.providers import streams, wire


def add(a: int, b: int) -> int:
    return a + b


@dataclass
class Person:
    name: str
    age: int


@tool(final=True)
def answer(person: Person):
    return person


def replies(provider):
    calling = streams.response(provider, [("add", {"a": 2, "b": 3}, "c1")], "Adding. ")
    return [calling, streams.response(provider, text="It is 5.")]


@pytest.mark.parametrize("provider", [each for each in wire.CUT_OFF if each != "bedrock"])
@pytest.mark.parametrize("asynchronous", [False, True], ids=["sync client", "async client"])
@pytest.mark.parametrize("method", ["run", "arun"])
def test_an_agent_streams_through_each_sdk(provider, asynchronous, method):
    chunks, heard = [streams.chunks(provider, each) for each in replies(provider)], []
    client, sent = wire.client(provider, chunks, asynchronous=asynchronous)
    agent = Agent(f"{provider}/m", tools=[add], client=client)
    if method == "run":
        run = agent.run("2 + 3?", on_text=heard.append)
    else:
        run = anyio.run(lambda: agent.arun("2 + 3?", on_text=heard.append))
    assert heard == streams.pieces("Adding. ") + streams.pieces("It is 5.")
    assert (run.text, run.results[0].value) == ("It is 5.", 5)
    assert run.usage == Usage(60, 14, 0 if provider == "ollama" else 40)
    if provider == "openai":
        assert sent[0]["stream_options"] == {"include_usage": True}


def test_a_model_of_your_own_streams_only_if_someone_listens():
    class Bedrock:
        provider = "bedrock"

        def __init__(self):
            self.replies = iter(replies("bedrock"))

        def complete(self, system, messages, tools):
            return next(self.replies)

        async def stream(self, system, messages, tools):
            for chunk in streams.chunks("bedrock", next(self.replies)):
                yield chunk

    heard = []
    streamed = Agent(Bedrock(), tools=[add]).run("2 + 3?", on_text=heard.append)
    assert streamed.messages == Agent(Bedrock(), tools=[add]).run("2 + 3?").messages
    assert len(heard) == 6


def test_a_model_that_cannot_stream_gives_its_text_whole():
    model, heard = ScriptedModel(["Hello."]), []
    run = Agent(model).run("Hi.", on_text=heard.append)
    assert (isinstance(model, Model), heard, run.usage) == (True, ["Hello."], None)


def test_a_final_call_ends_the_run_once_it_succeeds():
    wrong = ToolCall("answer", {"name": "Ann"})
    right = [ToolCall("answer", {"name": name, "age": 30}) for name in ("Ann", "Bob")]
    model = ScriptedModel([[wrong], [*right, ToolCall("add", {"a": 1, "b": 2})], "Unreached."])
    run = Agent(model, tools=[answer, add], max_turns=2).run("Who?")
    assert (run.value, run.stopped, len(model.requests)) == (Person("Ann", 30), None, 2)
    assert [message["role"] for message in run.messages[-3:]] == ["tool"] * 3


def test_a_turn_without_a_successful_final_call_has_no_value():
    def veto(call, context):
        yield call
        raise ValueError

    reply = wire.response("openai", [("answer", {"name": "Ann", "age": 30}, "c1")])
    turn = ToolRegistry([answer]).around(veto).respond(reply, "openai")
    assert (turn.done, turn.value) == (False, None)
    assert Agent(ScriptedModel(["No."]), tools=[answer]).run("Who?").value is None
