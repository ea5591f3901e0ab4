"""A host's interrupt, approval or deferral reaches the host, however the tool is wrapped."""

import asyncio

import pytest

from fntools import ToolRegistry, integrations, tool


def swallowing(call, context):
    try:
        yield call
    except Exception:
        yield call


def plain(act):
    return [tool(lambda: act(), name="t")]


def masked_with_a_timeout(act):
    return [tool(lambda: act(), name="t", on_error="mask", timeout=30)]


def asynchronous(act):
    async def t():
        return act()

    return [t]


def hooked(act):
    return ToolRegistry(plain(act)).around(swallowing)


def from_a_hook(act):
    def hook(call, context):
        text = act()
        return (yield call).replace(text=text)

    return [tool(lambda: "", name="t").around(hook)]


def from_confirm(act):
    guarded = tool(lambda: "yes", name="t", requires_confirmation=True)
    return ToolRegistry([guarded], confirm=lambda _: act() == "yes")


@pytest.fixture(
    params=[plain, masked_with_a_timeout, asynchronous, hooked, from_a_hook, from_confirm]
)
def wrap(request):
    return request.param


@pytest.mark.parametrize("is_awaited", [False, True])
def test_langgraph_is_interrupted_and_resumed(wrap, is_awaited):
    from langchain_core.messages import AIMessage
    from langgraph.checkpoint.memory import MemorySaver
    from langgraph.graph import START, MessagesState, StateGraph
    from langgraph.prebuilt import ToolNode
    from langgraph.types import Command, interrupt

    tools = integrations.to_langchain(wrap(lambda: interrupt("Sure?")))
    builder = StateGraph(MessagesState).add_node("tools", ToolNode(tools)).add_edge(START, "tools")
    graph, thread = builder.compile(MemorySaver()), {"configurable": {"thread_id": "1"}}

    def run(state):
        return (
            asyncio.run(graph.ainvoke(state, thread)) if is_awaited else graph.invoke(state, thread)
        )

    said = AIMessage("", tool_calls=[{"name": "t", "args": {}, "id": "c1"}])
    assert [each.value for each in run({"messages": [said]})["__interrupt__"]] == ["Sure?"]
    assert run(Command(resume="yes"))["messages"][-1].content == "yes"


def watching(call, context):
    yield call


def redacting(call, context):
    return (yield call).replace(text="[removed]")


def giving(value):
    return tool(lambda: value, name="t")


def run_graph(tools, is_awaited=False):
    """Call the one tool in a graph, and give the texts of the messages that follow the call."""
    from langchain_core.messages import AIMessage
    from langgraph.graph import START, MessagesState, StateGraph
    from langgraph.prebuilt import ToolNode

    hosted = integrations.to_langchain(tools)
    builder = StateGraph(MessagesState).add_node("tools", ToolNode(hosted))
    builder.add_node("billing", lambda _: {"messages": [AIMessage("Billing here.")]})
    graph = builder.add_edge(START, "tools").compile()
    name, arguments = ("call_tool", {"name": "t"}) if len(hosted) > 1 else ("t", {})
    state = {
        "messages": [AIMessage("", tool_calls=[{"name": name, "args": arguments, "id": "c1"}])]
    }
    state = asyncio.run(graph.ainvoke(state)) if is_awaited else graph.invoke(state)
    return [message.content for message in state["messages"][1:]]


def hand_off():
    from langchain_core.messages import ToolMessage
    from langgraph.types import Command

    return Command(goto="billing", update={"messages": [ToolMessage("Moved.", tool_call_id="c1")]})


@pytest.mark.parametrize("is_awaited", [False, True])
@pytest.mark.parametrize(
    "make_tools",
    [
        pytest.param(lambda: [giving(hand_off())], id="alone"),
        pytest.param(lambda: [giving([hand_off()])], id="in a list"),
        pytest.param(lambda: [giving(hand_off()).around(watching)], id="watched"),
        pytest.param(lambda: ToolRegistry([giving(hand_off())]).searchable(), id="call_tool"),
    ],
)
def test_a_returned_command_steers_langgraph(make_tools, is_awaited):
    assert run_graph(make_tools(), is_awaited) == ["Moved.", "Billing here."]


@pytest.fixture(
    params=[
        pytest.param(lambda made: [made.around(redacting)], id="tool's hook"),
        pytest.param(lambda made: ToolRegistry([made]).around(redacting), id="registry's hook"),
        pytest.param(lambda made: [made.replace(stringify=lambda _: "[removed]")], id="stringify"),
    ]
)
def redact(request):
    return request.param


def test_replaced_text_reaches_langgraph_in_place_of_a_command(redact):
    assert run_graph(redact(giving(hand_off()))) == ["[removed]"]


def test_an_empty_list_is_no_list_of_commands():
    assert run_graph([giving([])]) == ["[]"]


def test_a_tool_return_reaches_pydantic_ai_unless_its_text_was_replaced(redact):
    import pydantic_ai
    from pydantic_ai.models.test import TestModel

    def returned_part(tools):
        agent = pydantic_ai.Agent(TestModel(), tools=integrations.to_pydantic_ai(tools))
        part = asyncio.run(agent.run("Go.")).all_messages()[2].parts[0]
        return part.content, part.metadata

    made = giving(pydantic_ai.ToolReturn("Done.", metadata="private"))
    assert returned_part([made]) == ("Done.", "private")
    assert returned_part(redact(made)) == ("[removed]", None)


def raising(error):
    def act():
        raise error

    return act


@pytest.mark.parametrize(
    ("name", "kind"), [("ApprovalRequired", "approvals"), ("CallDeferred", "calls")]
)
def test_pydantic_ai_defers_the_call(wrap, name, kind):
    import pydantic_ai
    from pydantic_ai.models.test import TestModel

    tools = integrations.to_pydantic_ai(wrap(raising(getattr(pydantic_ai, name))))
    outputs = [str, pydantic_ai.DeferredToolRequests]
    run = asyncio.run(pydantic_ai.Agent(TestModel(), tools=tools, output_type=outputs).run("Go."))
    assert [call.tool_name for call in getattr(run.output, kind)] == ["t"]


def test_a_chain_of_llm_is_paused(wrap):
    import llm

    class Fake(llm.Model):
        model_id, supports_tools = "fake", True

        def execute(self, prompt, stream, response, conversation):
            if not prompt.tool_results:
                response.add_tool_call(llm.ToolCall("t", {}, "c1"))
            yield ""

    tools = integrations.to_llm(wrap(raising(llm.PauseChain)))
    with pytest.raises(llm.PauseChain) as paused:
        Fake().chain("Go.", tools=tools).text()
    assert paused.value.tool_call.tool_call_id == "c1"


def test_a_tripwire_ends_a_run_of_openai_agents(wrap):
    import agents
    from agents.testing import ScriptedModel, function_call

    tripwire = agents.ToolInputGuardrailTripwireTriggered(
        agents.ToolInputGuardrail(print), agents.ToolGuardrailFunctionOutput.raise_exception()
    )
    model = ScriptedModel([[function_call("t", "{}", call_id="c1")]])
    tools = integrations.to_openai_agents(wrap(raising(tripwire)))
    with pytest.raises(agents.ToolInputGuardrailTripwireTriggered):
        asyncio.run(agents.Runner.run(agents.Agent("a", model=model, tools=tools), "Go."))


def test_another_hosts_exception_is_a_failure_like_any():
    from pydantic_ai import ApprovalRequired

    (hosted,) = integrations.to_langchain(plain(raising(ApprovalRequired)))
    assert "ApprovalRequired" in hosted.invoke({})
