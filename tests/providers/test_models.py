"""What an agent talks to: a "provider/name" with its client, or a `Model`."""

import copy
import pickle

import openai
import pytest

from fntools import Agent, DefinitionError
from fntools.agent._models import SdkModel, same_sdk


def add(a: int, b: int) -> int:
    return a + b


class Recorder:
    provider = "text"

    def __init__(self):
        self.got = []

    def complete(self, system, messages, tools, /, **settings):
        self.got.append(("complete", settings))
        return "Hi."

    def stream(self, system, messages, tools, /, **settings):
        self.got.append(("stream", settings))
        return iter(["H", "i."])


class AsyncRecorder(Recorder):
    async def complete(self, system, messages, tools, /, **settings):
        return super().complete(system, messages, tools, **settings)

    async def stream(self, system, messages, tools, /, **settings):
        for chunk in super().stream(system, messages, tools, **settings):
            yield chunk


@pytest.mark.parametrize("kind", [Recorder, AsyncRecorder])
def test_a_model_gets_the_settings_as_keywords(kind):
    model = kind()
    agent = Agent(model, settings={"seed": 1, "tools": ["own"]})
    assert agent.run("Go.").text == "Hi."
    assert agent.run("Go.", on_text=lambda _: None).text == "Hi."
    sent = {"seed": 1, "tools": ["own"]}
    assert model.got == [("complete", sent), ("stream", sent)]


def test_a_model_gets_the_settings_that_prepare_gives():
    model = Recorder()
    Agent(model, prepare=lambda step: step.replace(settings={"seed": 2})).run("Go.")
    assert model.got == [("complete", {"seed": 2})]


class TakesSeed(Recorder):
    def complete(self, system, messages, tools, seed=0):
        return f"Seed {seed}."


class PlainStream(Recorder):
    def stream(self, system, messages, tools):
        return iter(["Hi."])


def test_a_model_may_name_the_settings_that_it_takes():
    assert Agent(TakesSeed(), settings={"seed": 3}).run("Go.").text == "Seed 3."


@pytest.mark.parametrize(
    ("model", "settings", "message"),
    [
        (TakesSeed(), {"top_k": 1}, "complete got an unexpected keyword argument 'top_k'"),
        (TakesSeed(), {"tools": []}, "complete .*multiple values for argument 'tools'"),
        (PlainStream(), {"seed": 1}, "stream got an unexpected keyword argument 'seed'"),
        (Recorder(), {"stream": True}, "Remove stream"),
    ],
)
def test_a_model_that_cannot_take_the_settings_is_refused(model, settings, message):
    with pytest.raises(DefinitionError, match=message):
        Agent(model, settings=settings)


@pytest.mark.parametrize(
    "clone", [copy.copy, copy.deepcopy, lambda agent: pickle.loads(pickle.dumps(agent))]
)
def test_an_agent_on_a_default_client_can_be_copied_and_pickled(clone):
    agent = clone(Agent("openai/some-model", tools=[add]))
    assert repr(agent) == "<Agent 'agent' on openai, with 1 tool(s)>"


def test_a_copy_shares_the_users_client():
    client = openai.OpenAI(api_key="none")
    assert copy.deepcopy(SdkModel("openai/some-model", client)).client is client


@pytest.mark.parametrize(
    ("other", "is_same"), [("openai/b", True), ("openai-responses/b", True), ("ollama/a", False)]
)
def test_which_models_share_an_sdk(other, is_same):
    assert same_sdk("openai/a", other) is is_same
