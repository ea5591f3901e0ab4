"""A wire format of the user's own."""

import types

import pytest

from fntools import Agent, DefinitionError, Image, Pending, ToolCall, ToolRegistry, providers, tool
from fntools.providers import Format, Reply
from fntools.providers._export import PROVIDER_NAMES
from fntools.providers._lookup import PROVIDERS, prompt_message
from tests.support import PNG


@pytest.fixture(autouse=True)
def forget_the_format():
    yield
    PROVIDERS.pop("acme", None)
    PROVIDER_NAMES.discard("acme")


def add(a: int, b: int) -> int:
    return a + b


def definitions(tools, strict=False):
    return [each.name for each in tools]


def read(response):
    calls = [ToolCall(*each) for each in response.get("calls", ())]
    return Reply(calls, [response], response.get("say", ""))


def messages(results, reply=None):
    return [{"got": each.text} for each in results]


FUNCTIONS = {"definitions": definitions, "read": read, "messages": messages}
RESPONSE = {"calls": [["add", {"a": 2, "b": 3}, "c1"]]}


class Subclass(Format):
    def definitions(self, tools, strict):
        return definitions(tools)

    def read(self, response):
        return read(response)

    def messages(self, results, reply):
        return messages(results)


def as_module():
    module = types.ModuleType("acme")
    vars(module).update(FUNCTIONS)
    return module


@pytest.mark.parametrize("format", [Format(**FUNCTIONS), Subclass(), as_module()])
def test_a_format_defines_and_responds(format):
    providers.register("acme", format)
    tools = ToolRegistry([add])
    assert tools.definitions("acme") == ["add"]
    assert tools.respond(RESPONSE, "acme").messages == [RESPONSE, {"got": "5"}]


def test_a_turn_is_paused_stored_and_resumed():
    providers.register("acme", Format(**FUNCTIONS))
    tools = ToolRegistry([tool(add, requires_confirmation=True)])
    stored = tools.respond(RESPONSE, "acme", pause=True).pending.to_json()
    assert tools.resume(Pending.from_json(stored), [True]).messages == [RESPONSE, {"got": "5"}]


class Model:
    provider = "acme"

    def complete(self, system, messages, tools):
        return {"say": "It is 5."} if "got" in messages[-1] else RESPONSE


def test_an_agent_speaks_it():
    providers.register("acme", Format(**FUNCTIONS, user_message=lambda text: {"ask": text}))
    run = Agent(Model(), tools=[add]).run("Go.")
    assert run.messages == [{"ask": "Go."}, RESPONSE, {"got": "5"}, {"say": "It is 5."}]


def test_a_prompt_may_be_several_texts_but_hold_no_picture():
    providers.register("acme", Format(**FUNCTIONS, user_message=lambda text: {"ask": text}))
    assert prompt_message("acme", ["One.", "Two."]) == {"ask": "One.\n\nTwo."}
    with pytest.raises(DefinitionError, match='"acme" takes no pictures'):
        prompt_message("acme", ["Look:", Image(PNG)])


def test_a_prompt_needs_user_message():
    providers.register("acme", Format(**FUNCTIONS))
    with pytest.raises(DefinitionError, match=r"user_message\(text\)"):
        Agent(Model(), tools=[add]).run("Go.")


@pytest.mark.parametrize("name", ["acme", "openai", "text", "mcp"])
def test_a_taken_name_is_refused(name):
    providers.register("acme", Format(**FUNCTIONS))
    with pytest.raises(DefinitionError, match="exists already"):
        providers.register(name, Format(**FUNCTIONS))


@pytest.mark.parametrize("name", ["", "a/b", "a b", None])
def test_a_name_is_a_word(name):
    with pytest.raises(DefinitionError, match="is a word"):
        providers.register(name, Format(**FUNCTIONS))


async def read_later(response): ...


@pytest.mark.parametrize(
    ("format", "words"),
    [
        (Format(definitions=definitions, messages=messages), r"read\(response\)"),
        (Format(**FUNCTIONS | {"messages": lambda results: []}), r"messages\(results, reply\)"),
        (Format(**FUNCTIONS | {"read": read_later}), "a sync function"),
        (Format(**FUNCTIONS, user_message="user"), r"user_message\(text\)"),
        (Subclass, r"definitions\(tools, strict\)"),
    ],
)
def test_a_function_that_is_missing_or_unfit_is_refused_at_once(format, words):
    with pytest.raises(DefinitionError, match=words):
        providers.register("acme", format)
    with pytest.raises(DefinitionError, match="no provider 'acme'"):
        ToolRegistry([add]).definitions("acme")


@pytest.mark.parametrize("value", [None, [ToolCall("add")], Reply([{"name": "add"}], [], "")])
def test_read_must_give_a_reply(value):
    providers.register("acme", Format(**FUNCTIONS | {"read": lambda response: value}))
    with pytest.raises(DefinitionError, match="must give a Reply"):
        ToolRegistry([add]).respond(RESPONSE, "acme")
