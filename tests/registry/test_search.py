import json
import pickle
import threading
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal
from typing import Literal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fntools import (
    Agent,
    AgentBuilder,
    DefinitionError,
    Hidden,
    InvalidArguments,
    ToolCall,
    ToolRegistry,
    UnknownTool,
    tool,
)
from fntools.testing import ScriptedModel
from tests.providers import wire
from tests.support import run_script


def getWeatherForecast(city: str):
    """Tell what the coming days are like."""
    return f"Rain in {city}"


def create_issue(title: str, priority: Literal["urgent", "low"] = "low"):
    """Open a ticket on GitHub.

    Args:
        title: A summary of the bug.
    """


def translate(text: str):
    """把文本翻译成英语。Übersetzung."""


@tool(requires_confirmation=True, category="money")
def pay(amount: Decimal, user: Hidden[str]):
    """Send a payment to a company."""
    return f"{user} paid {amount}"


def catalogue(**settings):
    functions = [getWeatherForecast, create_issue, translate, pay]
    return ToolRegistry(functions, **{"context": {"user": "ann"}, "confirm": bool} | settings)


def inner(name, **arguments):
    return {"name": name, "arguments": arguments}


def found(tools, query, front="search_tools"):
    return [each["name"] for each in json.loads(tools.call(front, {"query": query}).text)]


@pytest.mark.parametrize(
    ("query", "names"),
    [
        ("What is the weather?", ["getWeatherForecast"]),
        ("forecasting", ["getWeatherForecast"]),
        ("creating issues", ["create_issue"]),
        ("github", ["create_issue"]),
        ("bugs", ["create_issue"]),
        ("urgent", ["create_issue"]),
        ("companies", ["pay"]),
        ("translation", ["translate"]),
        ("请翻译", ["translate"]),
        ("ubersetzung", ["translate"]),
        ("weather forecast ticket", ["getWeatherForecast", "create_issue"]),
        ("what is the", []),
        ("user", []),
        ("", []),
    ],
)
def test_search_matches_names_descriptions_and_parameters(query, names):
    assert [each.name for each in catalogue().search(query)] == names


def test_an_exact_name_comes_first_and_the_limit_holds():
    tools = ToolRegistry(
        tool(lambda: 1, name=name, description=description)
        for name, description in (("get_all", "Get, get, get."), ("get", ""), ("it", ""))
    )
    assert [each.name for each in tools.search("get", 1) + tools.search("it")] == ["get", "it"]


@given(st.text(st.characters(), max_size=50) | st.sampled_from(['" OR *', "a" * 10**6]))
def test_any_text_is_a_query(query):
    assert set(CATALOGUE.search(query)) <= set(CATALOGUE)


CATALOGUE = catalogue()


def test_a_rank_function_is_given_the_tools_once_and_again_when_they_change():
    given_sizes = []

    def backwards(tools):
        given_sizes.append(len(tools))
        return lambda query: ["unknown", *(each.name for each in reversed(tools))]

    tools = catalogue().searchable(rank=backwards, limit=2)
    assert (given_sizes, found(tools, "x"), found(tools, "y")) == ([4], *[["pay", "translate"]] * 2)
    tools.register(tool(lambda: 1, name="new"))
    assert (found(tools, "x"), given_sizes) == (["new", "pay"], [4, 5])


def test_a_searchable_registry_advertises_its_front_and_still_holds_the_rest():
    tools = catalogue().searchable(keep=["translate"])
    before = tools.definitions("openai")
    tools.register(tool(lambda: 1, name="later"))
    assert (tools.list(), len(tools)) == (["call_tool", "search_tools", "translate"], 3)
    assert ("pay" in tools, tools["pay"], tools.resolve("PAY")) == (True, pay, pay)
    assert (tools.call("later").value, tools.definitions("openai")) == (1, before)
    assert "4 more to search" in repr(tools)
    assert pickle.loads(pickle.dumps(catalogue().searchable())).list() == tools.list()[:2]


def test_search_tools_gives_each_match_whole():
    long = tool(create_issue, description="A ticket. " * 9000)
    result = ToolRegistry([long]).searchable().call("search_tools", {"query": "ticket"})
    whole = {"name": long.name, "description": long.description, "parameters": long.parameters}
    assert json.loads(result.text) == [whole]


@pytest.mark.parametrize("provider", wire.CUT_OFF)
def test_every_provider_takes_the_front_and_is_answered_as_it_called(provider):
    tools = catalogue().searchable()
    assert "call_tool" in json.dumps(tools.definitions(provider, strict=True))
    sent = [("call_tool", inner("getWeatherForecast", city="Oslo"), "c1")]
    turn = tools.respond(wire.response(provider, sent), provider)
    answer = json.dumps(turn.messages[-1])
    assert (turn.results[0].name, "Rain in Oslo" in answer) == ("getWeatherForecast", True)
    assert ("call_tool" if provider in ("gemini", "ollama") else "c1") in answer


def test_hooks_confirm_and_on_result_see_the_inner_call_once(call):
    seen = []

    def hook(call, context):
        seen.append(call.name)
        yield call

    tools = catalogue(
        confirm=lambda request: seen.append(request.name) or True,
        on_result=lambda call, result: seen.append(call.name),
    )
    result = call(tools.searchable().around(hook), "call_tool", inner("pay", amount=5))
    assert (result.value, seen) == ("ann paid 5", ["pay"] * 3)


def test_a_final_tool_ends_the_run_through_call_tool():
    tools = catalogue().map(lambda t: t.replace(final=True)).searchable()
    script = [
        ToolCall("search_tools", {"query": "pay"}),
        ToolCall("call_tool", inner("pay", amount=5)),
    ]
    assert Agent(ScriptedModel(script), tools=tools).run("Pay.").value == "ann paid 5"


def test_the_arguments_reach_the_inner_tool_as_they_were_sent():
    tools, digits = catalogue().searchable(), "0.12345678901234567890123"
    for text in (
        '{"name": "pay", "arguments": {"amount": %s}}',
        "{'name': 'pay', 'arguments': {'amount': %s},}",
    ):
        assert tools.call("call_tool", text % digits).value == f"ann paid {digits}"
    assert tools.call("call_tool", {"name": "pay", "arguments": '{"amount": 1}'}).repairs
    exact = tools.map(lambda t: t.replace(repair=False))
    for sent in ("{'name': 'pay', 'arguments': {'amount': 1}}", inner("pay", Amount=1)):
        assert isinstance(exact.call("call_tool", sent).error, InvalidArguments)


def test_an_unknown_name_gets_a_suggestion_and_a_pointer_but_no_list():
    tools = catalogue().searchable()
    for result in (tools.call("call_tool", inner("translat")), tools.call("translat")):
        assert isinstance(result.error, UnknownTool)
        assert all(words in result.text for words in ('"translate"', "search_tools"))
        assert "create_issue" not in result.text


def test_call_tool_reaches_only_its_own_catalogue():
    other = ToolRegistry([tool(lambda: 1, name="other")]).searchable().prefixed("b")
    tools = ToolRegistry(
        [catalogue().searchable().prefixed("a"), other, tool(lambda: 2, name="top")]
    )
    assert found(tools, "payment other top", "a_search_tools") == ["a_pay"]
    assert "a_call_tool" in tools["a_search_tools"].description
    assert tools.call("a_call_tool", inner("a_pay", amount=1)).value == "ann paid 1"
    for name in ("b_other", "top", "a_call_tool"):
        assert isinstance(tools.call("a_call_tool", inner(name)).error, UnknownTool)


def test_searchable_registries_nest():
    tools = ToolRegistry([catalogue().searchable().prefixed("a")]).searchable().searchable()
    assert (tools.list(), found(tools, "payment")) == (["call_tool", "search_tools"], ["a_pay"])
    assert tools.call("call_tool", inner("a_pay", amount=1)).value == "ann paid 1"


def test_a_filter_cannot_be_bypassed_through_the_front():
    tools = catalogue().searchable().select(where=lambda t: t.category != "money")
    assert (tools.list(), found(tools, "payment")) == (["call_tool", "search_tools"], [])
    assert isinstance(tools.call("call_tool", inner("pay", amount=1)).error, UnknownTool)


def test_outside_their_registry_the_front_tools_give_an_error():
    bare = ToolRegistry([*catalogue().searchable()])
    results = bare.call("search_tools", {"query": "pay"}), bare.call("call_tool", inner("pay"))
    assert all(each.is_error and "searchable()" in each.text for each in results)


@pytest.mark.parametrize(
    ("misuse", "words"),
    [
        (lambda tools: tools.search(None), "string"),
        (lambda tools: tools.search("x", 0), "limit"),
        (lambda tools: tools.search("x", rank="bm25"), "function"),
        (lambda tools: tools.search("x", rank=list), "function from a query"),
        (lambda tools: tools.search("x", rank=lambda found: lambda _: found), "names"),
        (lambda tools: tools.searchable(keep=["pya"]), "no tool"),
        (lambda tools: ToolRegistry([tool(pay, name="call_tool")]).searchable(), "already has"),
    ],
)
def test_misuse_is_a_definition_error(misuse, words):
    with pytest.raises(DefinitionError, match=words):
        misuse(catalogue())


def test_one_catalogue_under_two_prefixes_gives_two_catalogues():
    shared = catalogue().searchable()
    tools = ToolRegistry([shared.prefixed("a"), shared.prefixed("b")])
    assert found(tools, "weather", "a_search_tools") == ["a_getWeatherForecast"]
    assert isinstance(tools.call("a_call_tool", inner("b_translate")).error, UnknownTool)
    assert not tools.call("b_call_tool", inner("b_translate", text="")).is_error


@pytest.mark.parametrize("names", ["pay", None])
def test_a_ranking_must_give_several_names(names):
    with pytest.raises(DefinitionError, match="must give a list of names"):
        catalogue().search("money", rank=lambda tools: lambda query: names)


@pytest.mark.parametrize("order", [1, -1])
def test_a_builder_keeps_a_tool_both_advertised_and_in_its_catalogue(order):
    made = tool(getWeatherForecast)
    builder = AgentBuilder().model(ScriptedModel([]))
    for step in [ToolRegistry([made]).searchable(), [made]][::order]:
        builder = builder.with_tools(step)
    tools = builder.build().tools
    assert made.name in tools.list()
    assert found(tools, "weather") == [made.name]


def test_a_forked_child_does_not_wait_for_its_parents_index(tmp_path):
    script = """
        import os, signal, threading
        from fntools import ToolRegistry, tool

        parent, started = os.getpid(), threading.Event()

        def rank(tools):
            if os.getpid() == parent:
                started.set()
                threading.Event().wait()
            return lambda query: ["give"]

        tools = ToolRegistry([tool(lambda: 1, name="give")]).searchable(rank=rank)
        threading.Thread(target=tools.search, args=("x",), daemon=True).start()
        started.wait()
        if child := os.fork():
            os.waitpid(child, 0)
        else:
            signal.alarm(20)
            print(len(tools.search("x")))
    """
    assert run_script(tmp_path, script) == "1"


def numbered(count):
    return ToolRegistry(tool(lambda: 1, name=f"t{n}", category=f"c{n}") for n in range(count))


def test_one_index_serves_all_selections_of_a_catalogue():
    indexed = []

    def rank(tools):
        indexed.append(len(tools))
        return lambda query: [each.name for each in tools]

    everything = numbered(20).searchable(rank=rank)
    for number in [*range(20), *range(20)]:
        selection = everything.select(category=[f"c{number}", "c0"]).select(names=f"t{number}")
        for_user = ToolRegistry(selection, context={"user": number})
        assert found(for_user, "t0") == [f"t{number}"]
        assert [each.name for each in for_user.search("t")] == [f"t{number}"]
    assert indexed == [20]
    everything.register(tool(lambda: 1, name="new"))
    assert found(everything, "new")[0] == "new"
    assert indexed == [20, 21]


def test_building_one_index_blocks_no_other_search():
    building, searched = threading.Event(), threading.Event()

    def rank(tools):
        if tools[0].description == "Changed.":
            building.set()
            assert searched.wait(20)
        return lambda query: [each.name for each in tools]

    everything = numbered(2).searchable(rank=rank)
    changed = everything.map(lambda each: each.replace(description="Changed."))
    with ThreadPoolExecutor() as pool:
        slow = pool.submit(found, changed, "t")
        assert building.wait(20)
        assert found(everything, "t") == ["t0", "t1"]
        searched.set()
        assert slow.result() == ["t0", "t1"]
