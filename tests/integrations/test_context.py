"""A tool learns its user from the host's own context, and never another run's."""

import asyncio
import concurrent.futures
import contextlib
import logging
import threading

import pytest

from fntools import (
    DefinitionError,
    Hidden,
    ToolCall,
    ToolError,
    ToolRegistry,
    integrations,
    per_call,
    tool,
)
from fntools.agent import Agent
from fntools.testing import ScriptedModel
from tests.integrations.hosts import HOSTS, LangChain, OpenAiAgents, PydanticAi

WHOAMI = [("whoami", {})]


@pytest.fixture(params=HOSTS)
def host(request):
    return HOSTS[request.param]


def whoami(user: Hidden[str]):
    return user


def with_user(host, tools):
    return host.convert(tools, context=lambda own: {"user": host.user_of(own)})


def raising(error):
    def context(_):
        raise error

    return context


def asking_for_the_hosts_context(host):
    from agents import RunContextWrapper
    from langchain_core.runnables import RunnableConfig
    from pydantic_ai import RunContext

    kinds = {LangChain: RunnableConfig, PydanticAi: RunContext[str]}
    kind = kinds.get(type(host), RunContextWrapper[dict])

    def whoami(own: kind):
        return own if isinstance(own, str) else host.user_of(own)

    return tool(whoami)


@pytest.mark.parametrize("is_async", [False, True])
def test_two_users_at_once_each_get_their_own_values(host, is_async):
    meeting = threading.Barrier(2)

    def context(own):
        meeting.wait(20)
        return {"user": host.user_of(own)}

    async def async_context(own):
        return await asyncio.to_thread(context, own)

    tools = host.convert([whoami], context=async_context if is_async else context)
    with concurrent.futures.ThreadPoolExecutor() as pool:
        runs = pool.map(lambda user: host.run(tools, WHOAMI, user), ["ann", "bob"])
        assert [each.texts["c0"] for each in runs] == ["ann", "bob"]


def test_users_never_share_a_cached_result(host):
    asking = asking_for_the_hosts_context(host).replace(cacheable=True)
    for tools in (with_user(host, [tool(whoami, cacheable=True)]), host.convert([asking])):
        users = ["ann", "bob", "ann"]
        assert [host.run(tools, WHOAMI, user).texts["c0"] for user in users] == users


def test_the_values_reach_hooks_call_tool_and_a_sub_agent(host):
    def sign(call, context):
        result = yield call
        return result.replace(text=f"{result.text}, for {context['user']}")

    tools = with_user(host, ToolRegistry([whoami]).around(sign).searchable())
    assert host.run(tools, [("call_tool", {"name": "whoami"})], "ann").texts["c0"] == "ann, for ann"

    seen = []
    inner = Agent(
        ScriptedModel([ToolCall("whoami", {}), "Done."]),
        tools=[whoami],
        on_result=lambda _, result: seen.append(result.text),
    )
    tools = with_user(host, [inner.as_tool("Helps.", name="helper")])
    host.run(tools, [("helper", {"input": "Go."})], "bob")
    assert seen == ["bob"]


def test_bind_wins_then_context_then_the_host_then_the_registry(host):
    def answer(made, **options):
        tools = host.convert(ToolRegistry([made], context={"own": "registry"}), **options)
        return host.run(tools, WHOAMI, "host").texts["c0"]

    made = asking_for_the_hosts_context(host)
    assert answer(made.bind(own="bind"), context=lambda _: {"own": "context"}) == "bind"
    assert answer(made, context=lambda _: {"own": "context"}) == "context"
    assert answer(made, context={"own": "context"}) == "context"
    assert answer(made, context=lambda _: {}) == "host"
    assert answer(made) == "host"


def test_another_hosts_class_is_not_filled_in():
    from pydantic_ai import RunContext

    def whoami(run: RunContext[str]): ...

    with pytest.raises(DefinitionError, match="'run'"):
        integrations.to_openai_agents([whoami])


def test_openai_agents_gives_its_tool_context():
    from agents.tool_context import ToolContext

    def whoami(own: ToolContext):
        return own.tool_call_id

    host = OpenAiAgents()
    assert host.run(host.convert([whoami]), WHOAMI).texts == {"c0": "c0"}


@pytest.mark.parametrize("is_awaited", [False, True])
def test_langgraph_gives_its_tool_runtime_and_no_trace_shows_it(is_awaited):
    from langchain.tools import ToolRuntime
    from langchain_core.callbacks import BaseCallbackHandler

    def whoami(runtime: str, own: ToolRuntime):
        return f"{own.config['configurable']['user']} {own.tool_call_id} {runtime}"

    traced = []

    class Tracer(BaseCallbackHandler):
        def on_tool_start(self, serialized, input_str, *, inputs, **_):
            traced.append(inputs)

    host = LangChain(is_awaited)
    tools = host.convert([whoami])
    tools[0].callbacks = [Tracer()]
    sent = {"runtime": "node", "fntools_runtime": "forged"}
    assert host.run(tools, [("whoami", sent)], "ann").texts["c0"] == "ann c0 node"
    assert traced == [{"runtime": "node"}]
    with pytest.raises(DefinitionError, match="'own'"):
        tools[0].invoke(sent)


@pytest.mark.parametrize(
    ("error", "options", "text"),
    [
        (OSError("s3cret"), {}, '"whoami" failed with OSError.'),
        (OSError("no disk"), {"on_error": OSError}, '"whoami" failed with OSError: no disk'),
        (ToolError("Sign in first."), {}, "Sign in first."),
    ],
)
def test_an_exception_of_the_context_counts_as_the_functions_own(host, error, options, text):
    results = []

    def answering(call, context):
        pytest.fail(f"A hook ran for {context['user']}.")
        yield call

    registry = ToolRegistry(
        [tool(whoami, **options)],
        context={"user": "admin"},
        on_result=lambda _, result: results.append(result),
    )
    tools = host.convert(registry.around(answering), context=raising(error))
    assert host.run(tools, WHOAMI).texts["c0"].removeprefix("Error: ") == text
    assert [each.is_error for each in results] == [True]


def test_an_exception_of_the_context_propagates_where_the_functions_would(host):
    tools = host.convert([tool(whoami, on_error="raise")], context=raising(OSError("no disk")))
    with pytest.raises(Exception, match="no disk"):
        host.run(tools, WHOAMI)


@pytest.mark.parametrize(
    ("made", "words"), [({}, "no value for its hidden parameter 'user'"), ("ann", "gave a str")]
)
def test_a_context_without_the_value_is_a_mistake_at_the_call(host, made, words):
    tools = host.convert([whoami], context=lambda _: made)
    with pytest.raises(DefinitionError, match=words):
        host.run(tools, WHOAMI)


@pytest.mark.parametrize("context", [None, {}, "ann"])
def test_without_a_function_that_mistake_is_found_at_once(host, context):
    with pytest.raises(DefinitionError, match="hidden parameter"):
        host.convert([whoami], context=context)


def test_invalid_arguments_are_refused_as_ever(host):
    ended = host.run(with_user(host, [whoami]), [("whoami", {"user": "bob"})], "ann")
    assert "Invalid arguments" in ended.texts["c0"]


def test_a_resource_is_entered_for_each_call(host):
    log = []

    @contextlib.contextmanager
    def session(user):
        log.append("enter")
        yield user
        log.append("leave")

    tools = host.convert(
        [whoami], context=lambda own: {"user": per_call(lambda: session(host.user_of(own)))}
    )
    assert host.run(tools, WHOAMI * 2, "ann").texts == {"c0": "ann", "c1": "ann"}
    assert log == ["enter", "leave"] * 2


def test_a_result_has_a_duration_and_a_log_record(host, caplog):
    results = []
    registry = ToolRegistry([whoami], on_result=lambda _, result: results.append(result))
    with caplog.at_level(logging.INFO, "fntools.calls"):
        host.run(with_user(host, registry), WHOAMI, "ann")
    (record,) = [each for each in caplog.records if each.name == "fntools.calls"]
    assert (record.tool, record.outcome) == ("whoami", "ok")
    assert record.duration == results[0].duration > 0
